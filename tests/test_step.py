import dataclasses
import functools
from itertools import islice
from typing import get_args

import pytest
import torch

from helpers import CPU, base_run, make_step, toy_dataset, train, weights
from ptbench import Constant, Schedule
from ptbench.describe.optimizers import OptimizerName
from ptbench.describe.run import Model, TrainingSet
from ptbench.methods.choices import Stretch
from ptbench.methods.masks import random_masks
from ptbench.models.build import build
from ptbench.training import step as step_module
from ptbench.training.batches import DeviceData, draw_epoch
from ptbench.training.loop import predict, take_steps
from ptbench.training.placement import Placement

OPTIMIZERS = get_args(OptimizerName)
FULL_BATCH = {"batch_size": "full", "data": TrainingSet(fingerprint="", images=301)}


def test_the_step_learns_as_a_plain_loop_does(device):
    run = base_run(epochs=2, lr=0.01)
    step = train(make_step(run, device), 2)
    network, data = build(run.model), DeviceData(toy_dataset(), CPU)
    optimizer = torch.optim.SGD(network.parameters(), 0, 0.9, weight_decay=5e-4, nesterov=True)
    for count, draw in enumerate(data.locate(torch.cat([draw_epoch(run, 0), draw_epoch(run, 1)]))):
        inputs, labels = data.batch(draw)
        optimizer.param_groups[0]["lr"] = run.rate(count)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs.contiguous()), labels).backward()
        optimizer.step()
    tolerance = 1e-4 if device == CPU else 1e-2  # a GPU convolves in TF32
    for name, tensor in step.network.state_dict().items():
        torch.testing.assert_close(tensor.cpu(), network.state_dict()[name], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("changes", [{}, {"precision": "bfloat16"}, FULL_BATCH])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_pruned_weights_are_exactly_zero_at_every_step_while_the_others_move(name, changes, device):
    step = make_step(base_run(optimizer=name, lr=0.01, **changes), device, mask_seed=0)
    masks, before = random_masks(step.network, Stretch(0.5, 1), 0), weights(step)
    steps = step.epoch(0)
    for _ in range(step.run.steps_per_epoch + 1):
        for layer, mask in masks.items():
            assert torch.equal(step.network.get_parameter(layer).cpu() != 0, mask)
        take_steps([islice(steps, 1)], step.placement)
    assert weights(step).dtype == torch.float32
    assert (weights(step) != before)[before != 0].float().mean() > 0.9


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_warming_up_leaves_no_trace(name, device):
    step = make_step(base_run(optimizer=name), device)
    first = build(step.run.model).state_dict()
    for key, tensor in step.state().items():
        assert torch.equal(tensor.cpu(), first[key]) if key in first else not tensor.any()


@dataclasses.dataclass(frozen=True)
class FirstEpochOnly(Schedule):
    def factor(self, step, epochs, steps_per_epoch):
        return float(step < steps_per_epoch)


def test_the_rate_changes_between_epochs(device):
    step = make_step(base_run(schedule=FirstEpochOnly()), device)
    before, after = weights(step), weights(train(step))
    take_steps([step.epoch(1)], step.placement)
    assert not torch.equal(before, after)
    assert torch.equal(weights(step), after)


def test_runs_side_by_side_end_as_they_would_alone(device):
    runs = [base_run(member=member, schedule=Constant(), lr=0.01) for member in range(3)]
    together = [make_step(run, device) for run in runs]
    take_steps([step.epoch(0) for step in together], together[0].placement)
    for run, step in zip(runs, together, strict=True):
        alone = weights(train(make_step(run, device)))
        torch.testing.assert_close(weights(step), alone, rtol=0, atol=0 if device == CPU else 1e-3)


def test_runs_that_share_a_device_divide_its_seconds(monkeypatch):
    monkeypatch.setattr("time.perf_counter", iter([10.0, 22.0]).__next__)
    assert take_steps([iter([None])] * 3, Placement(device=CPU, workers=2)) == 2


@pytest.mark.parametrize("batching", [{}, FULL_BATCH])
@pytest.mark.parametrize("name", ["wrn_10_1", "lenet_s"])
def test_augmentation_forward_and_backward_read_nothing_back(name, batching, monkeypatch):
    """Any read by the host fails on the meta device. That includes an optimizer's check of its rate, when made."""
    monkeypatch.setattr(step_module, "make_optimizer", lambda _, parameters, *rest: torch.optim.SGD(parameters))
    run = base_run(model=Model(name=name, image_shape=(16, 16, 3), classes=3), **batching)
    step = make_step(run, torch.device("meta"), mask_seed=0, warm=False)
    step.backward()
    step.mask_gradients()
    assert all(parameter.grad.is_meta for parameter in step.network.parameters())


@pytest.mark.parametrize("name", ["wrn_10_1", "lenet_s"])
def test_an_architecture_compiles_to_one_graph_once(name, monkeypatch, request):
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    step_module._compiled_loss.cache_clear()
    request.addfinalizer(step_module._compiled_loss.cache_clear)
    run = base_run(model=Model(name=name, image_shape=(16, 16, 3), classes=3))
    for mask_seed, optimizer in [(None, "nesterov"), *enumerate(OPTIMIZERS)]:
        step = train(make_step(run.replace(optimizer=optimizer), mask_seed=mask_seed, compiled={run.model}))
        predict(step.network, step.data, "float32", toy_dataset(side=16).scored)
        assert len(graphs) == 1


def test_compiled_code_tells_a_model_with_dropout_from_one_without(monkeypatch, request):
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    step_module._compiled_loss.cache_clear()
    request.addfinalizer(step_module._compiled_loss.cache_clear)
    for dropout in (0, 0.5, 0.2):
        run = base_run(model=Model(name="lenet_s", image_shape=(16, 16, 3), classes=3, dropout=dropout), lr=0.01)
        assert torch.equal(weights(train(make_step(run, compiled={run.model}))), weights(train(make_step(run))))


def test_dropout_depends_on_the_run_and_the_epoch_alone(device):
    run = base_run(model=dataclasses.replace(base_run().model, dropout=0.5), lr=1e-30, augment=False, batch_size=100)

    def loss(run, epoch):
        step = make_step(run, device)
        step.load(make_step(base_run(), device).state())
        take_steps([step.epoch(epoch)], step.placement)
        return float(step.loss_sum)

    first = loss(run, 0)
    assert loss(run, 0) == pytest.approx(first, abs=1e-5)
    assert all(abs(other - first) > 1e-4 for other in (loss(run, 1), loss(run.replace(seed=1), 0)))


@pytest.mark.gpu
@pytest.mark.parametrize("batching", [{}, FULL_BATCH])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_no_optimizer_waits_for_the_gpu(name, batching, request):
    step = make_step(base_run(optimizer=name, lr=0.01, **batching), torch.device("cuda:0"), mask_seed=0)
    steps = step.epoch(0)
    torch.cuda.synchronize()
    request.addfinalizer(lambda: torch.cuda.set_sync_debug_mode("default"))
    torch.cuda.set_sync_debug_mode("error")
    assert len(list(steps)) == step.run.steps_per_epoch
    assert step.graph is not None


@pytest.mark.gpu
def test_a_compiled_and_captured_step_learns_under_its_mask():
    run = base_run(precision="bfloat16")
    step = train(make_step(run, torch.device("cuda:0"), mask_seed=0, compiled={run.model}), run.epochs)
    assert step.graph is not None
    assert (
        predict(step.network, step.data, "float32", toy_dataset().scored).argmax(1) == toy_dataset().scored.labels
    ).mean() > 0.9
    assert all(not weight[mask == 0].any() for weight, mask in step.masked)


def test_every_image_is_scored_and_scoring_changes_nothing(device):
    step = train(make_step(base_run(), device))
    before = {name: tensor.clone() for name, tensor in step.state().items()}
    assert predict(step.network, step.data, "float32", toy_dataset().scored).shape == (131, 3)
    assert all(torch.equal(tensor, before[name]) for name, tensor in step.state().items())
