"""The training step. It reads and writes only tensors that stay in place, so a CUDA graph can replay all of it."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from ptbench.describe.run import Precision, Run
from ptbench.models.build import on_device
from ptbench.training.batches import NO_LABEL, DeviceData, draw_epoch
from ptbench.training.optimizers import can_be_captured, make_optimizer
from ptbench.training.placement import Placement, synchronize

Stage = Literal["compiling", "capturing"]


class FastPathFailed(Exception):
    """Compiling or capturing failed. The process may be left in a bad state, so training goes on in a new one."""

    def __init__(self, stage: Stage, reason: str) -> None:
        super().__init__(stage, reason)
        self.stage, self.reason = stage, reason


def autocast(device: torch.device, precision: Precision) -> AbstractContextManager[Any]:
    # Autocast's cache of converted weights would outlive a capture.
    return (
        torch.autocast(device.type, torch.bfloat16, cache_enabled=False) if precision == "bfloat16" else nullcontext()
    )


def _loss(network: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(network(inputs), labels)


@functools.cache
def _compiled_loss() -> Callable[[nn.Module, Tensor, Tensor], Tensor]:
    """Weights are inputs of the compiled code, so it serves every network of one architecture."""
    return torch.compile(_loss, dynamic=False, fullgraph=True)


class Step:
    """One run's network and optimizer on the device. Call `warm_up`, and then `epoch` for each epoch."""

    def __init__(
        self,
        run: Run,
        network: nn.Module,
        masks: dict[str, Tensor],
        data: DeviceData,
        placement: Placement,
        stream: torch.cuda.Stream | None = None,
    ) -> None:
        device = placement.device
        self.run, self.data, self.placement, self.stream = run, data, placement, stream
        self.network = on_device(network, device)
        self.masked: list[tuple[Tensor, Tensor]] = []
        for name, mask in masks.items():
            weight = self.network.get_parameter(name)
            self.masked.append((weight, torch.empty_like(weight).copy_(mask)))
            weight.detach().masked_fill_(~mask.to(device), 0)
        self.rate = torch.zeros((), device=device)
        self.optimizer = make_optimizer(run, self.network.parameters(), self.rate)
        # Twins have to differ by their one image alone, and the compiler picks kernels by timing them.
        self.loss = _compiled_loss() if run.model in placement.compiled and not run.twin else _loss
        # A whole epoch's batches and rates, one for each pass, and the place in them.
        self.draws = data.locate(draw_epoch(run, 0))
        self.rates = torch.zeros(len(self.draws), device=device)
        self.position = torch.zeros(1, dtype=torch.int64, device=device)
        self.loss_sum = torch.zeros((), device=device)
        self.graph: torch.cuda.CUDAGraph | None = None

    def backward(self) -> None:
        if self.placement.device.type == "cuda":
            torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = bool(self.run.twin), not self.run.twin
        inputs, labels = self.data.batch(self.draws.index_select(0, self.position)[0])
        with autocast(self.placement.device, self.run.precision):
            loss = self.loss(self.network, inputs, labels)
        if self.run.passes_per_step == 1:
            self.optimizer.zero_grad()
        else:
            loss = loss * (labels != NO_LABEL).sum() / self.run.images
        loss.backward()
        self.loss_sum += loss.detach()

    def mask_gradients(self) -> None:
        """A zero weight with a zero gradient gets no decay and no momentum, so every optimizer leaves it at zero."""
        for weight, mask in self.masked:
            if weight.grad is not None:
                weight.grad.mul_(mask)

    def check_masks(self) -> None:
        """Weights that grow back tend to improve the figures, so nobody would look for a fault."""
        if any((weight.detach().abs() * (1 - mask) > 0).any() for weight, mask in self.masked):
            raise RuntimeError("pruned weights are no longer zero")

    def _update(self) -> None:
        self.mask_gradients()
        self.optimizer.step()

    def _pass(self) -> None:
        """All that a graph replays. An update that it cannot hold is left to the caller."""
        self.backward()
        self.rate.copy_(self.rates.index_select(0, self.position)[0])
        if can_be_captured(self.run):
            self._update()
        self.position += 1

    def warm_up(self) -> None:
        """Create the optimizer's state, compile and capture, and then undo the steps that this took."""
        first_weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
        synchronize(self.placement.device)
        with self._on_stream(), _fallible("compiling") if self.loss is not _loss else nullcontext():
            for _ in range(3 if self.placement.capture else 1):
                self.position.zero_()
                self._pass()
                if not can_be_captured(self.run):
                    self._update()
        if self.placement.capture:
            # A graph makes gradients of its own, unless it is to add to the ones that are there.
            self.optimizer.zero_grad(set_to_none=self.run.passes_per_step == 1)
            self.graph = torch.cuda.CUDAGraph()
            with _fallible("capturing"), torch.cuda.graph(self.graph, stream=self.stream):
                self._pass()
        synchronize(self.placement.device)
        self.load({name: first_weights.get(name, torch.zeros(())) for name in self.state()})

    def state(self) -> dict[str, Tensor]:
        """The live tensors of the network and the optimizer."""
        state: dict[str, Tensor] = dict(self.network.state_dict())
        for name, parameter in self.network.named_parameters():
            state |= {f"optimizer/{name}/{part}": each for part, each in self.optimizer.state[parameter].items()}
        return state

    def load(self, state: dict[str, Tensor]) -> None:
        """Copy in place: a graph holds the addresses, and a fused optimizer needs its parameters' strides."""
        for name, tensor in self.state().items():
            tensor.copy_(state[name])

    def epoch(self, epoch: int) -> Iterator[None]:
        """Set up an epoch, counted from 0, and return an iterator whose every item takes one step.

        The steps go to this run's stream, so synchronise the device before the first and after the last.
        """
        steps = self.run.steps_per_epoch
        self.draws.copy_(self.data.locate(draw_epoch(self.run, epoch)))
        self.rates.copy_(torch.tensor([self.run.rate(epoch * steps + step) for step in range(steps)]))
        self.position.zero_()
        self.loss_sum.zero_()
        self.network.train()
        self._seed_dropout(epoch)
        return self._steps()

    def statistics(self) -> Iterator[None]:
        """Recompute BatchNorm's statistics on an epoch's batches, as the one item of the iterator."""
        self._seed_dropout(0)
        with autocast(self.placement.device, self.run.precision):
            update_bn(map(self.data.batch, self.draws), self.network)
        yield

    def _seed_dropout(self, epoch: int) -> None:
        """Dropout draws from the device's global generator. Seeding that for each epoch makes resuming exact."""
        device, seed = self.placement.device, self.run.seed_for("dropout", epoch)
        (torch.default_generator if device.type == "cpu" else torch.get_device_module(device)).manual_seed(seed)

    def _steps(self) -> Iterator[None]:
        one_pass, passes = self._pass if self.graph is None else self.graph.replay, self.run.passes_per_step
        for _ in range(self.run.steps_per_epoch):
            with self._on_stream():
                if passes > 1:
                    self.optimizer.zero_grad(set_to_none=False)
                for _ in range(passes):
                    one_pass()
                if not can_be_captured(self.run):
                    self._update()
            yield

    def _on_stream(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.stream is None else torch.cuda.stream(self.stream)

    def close(self) -> None:
        """Free the graph now, before its stream is given to another."""
        if self.graph is not None:
            self.graph.reset()


@contextmanager
def _fallible(stage: Stage) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        raise FastPathFailed(stage, f"{type(error).__name__}: {first_line}") from error
