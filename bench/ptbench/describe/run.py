"""A run, its checkpoints, and the start through which one run descends from others."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from ptbench import own_code
from ptbench.describe.keys import PROTOCOL, derive_seed, digest
from ptbench.describe.optimizers import OptimizerName
from ptbench.describe.schedules import Schedule

if TYPE_CHECKING:
    from torch import Tensor, nn

Precision = Literal["float32", "bfloat16"]
Widths = Literal["inner", "all"]

CHUNK = 256
"""The most images in one pass of a full batch. BatchNorm normalises each pass, so this is part of the protocol."""


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Training data by its content, so that neither its name nor its folder enters a key."""

    fingerprint: str
    images: int


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """How a compact network's shape follows from the full one's. An inner width joins one layer to one other."""

    sparsity: float
    widths: Widths

    def kept_of(self, width: int) -> int:
        """Rounded down, so that complementary children fit side by side."""
        return max(math.floor(round((1 - self.sparsity) * width, 6)), 1)


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    image_shape: tuple[int, int, int]  # height, width, channels
    classes: int
    dropout: float = 0.0
    narrowing: Narrowing | None = None
    code: str = field(init=False, default="")  # the fingerprint of a user's own model

    def __post_init__(self) -> None:
        if self.is_own:
            object.__setattr__(self, "code", own_code.fingerprint(self.name))

    @property
    def is_own(self) -> bool:
        return own_code.is_target(self.name)


@dataclass(frozen=True, kw_only=True)
class Run:
    """Everything that decides a network's weights. Equal runs are trained once.

    A run of no epochs is its start's weights, with BatchNorm's statistics recomputed on the training images.
    """

    data: TrainingSet
    model: Model
    optimizer: OptimizerName
    lr: float
    weight_decay: float
    schedule: Schedule
    epochs: int
    batch_size: int | Literal["full"]
    augment: bool
    precision: Precision
    seed: int
    member: int = 0
    start: Start | None = None
    bag: float = 1  # the share of the training images that this member sees, drawn once without replacement
    beta1: float | None = None  # None is the optimizer's usual value
    beta2: float | None = None
    eps: float | None = None
    twin: int = 0  # 1 or 2 in a pair of runs that each leave out one image, and differ in nothing else

    def replace(self, **changes: Any) -> Run:
        return dataclasses.replace(self, **changes)

    def at(self, epoch: int) -> Checkpoint:
        """The network after this many epochs."""
        if self.epochs < (0 if self.start else 1):
            raise ValueError(f"one of its runs is left with {self.epochs} epochs; allowed: 1 or more")
        if not min(1, self.epochs) <= epoch <= self.epochs:
            raise ValueError(f"there is no epoch {epoch} in this run; allowed: 1 to {self.epochs}")
        return Checkpoint(self, epoch)

    def end(self) -> Checkpoint:
        return self.at(self.epochs)

    @cached_property
    def key(self) -> str:
        return digest([PROTOCOL, self])

    def is_outdated(self) -> bool:
        """Whether this process sees other code of the user's than the one that made the run."""
        return self.replace(model=dataclasses.replace(self.model)).key != self.key

    @property
    def parents(self) -> tuple[Checkpoint, ...]:
        return self.start.parents if self.start else ()

    @property
    def images(self) -> int:
        return round(self.bag * (self.data.images - bool(self.twin)))

    @property
    def steps_per_epoch(self) -> int:
        """An epoch drops its last partial batch, so that every step has one shape."""
        return min(self.images, 1) if self.batch_size == "full" else self.images // self.batch_size

    @property
    def images_per_epoch(self) -> int:
        return self.images if self.batch_size == "full" else self.steps_per_epoch * self.batch_size

    @property
    def passes_per_step(self) -> int:
        """A full batch accumulates its gradient over several forward and backward passes."""
        return -(-self.images // CHUNK) if self.batch_size == "full" else 1

    @property
    def images_per_pass(self) -> int:
        return -(-self.images // self.passes_per_step) if self.batch_size == "full" else self.batch_size

    @property
    def epoch_cost(self) -> float:
        """What an epoch is charged: its FLOPs, where those of the full network on all the images are 1."""
        if not self.model.narrowing:
            return self.bag
        from ptbench.models.size import measure  # reading a suite must not import torch

        full = dataclasses.replace(self.model, narrowing=None)
        return self.bag * measure(self.model).train_flops / measure(full).train_flops

    @property
    def inherited_epochs(self) -> int:
        """How long the first weights had already been trained."""
        return max((parent.run.inherited_epochs + parent.epoch for parent in self.parents), default=0)

    def rate(self, step: int) -> float:
        return self.lr * self.schedule.factor(step, self.epochs, self.steps_per_epoch)

    def last_rate(self) -> float:
        return self.rate(self.epochs * self.steps_per_epoch - 1)

    def seed_for(self, purpose: str, epoch: int = 0) -> int:
        """Epochs count on from the parent's, so that a child does not replay its parent's batches."""
        return derive_seed(self.seed, self.member, purpose, self.inherited_epochs + epoch)


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    epoch: int


@dataclass(frozen=True, kw_only=True)
class Start(ABC):
    """Turns parent checkpoints into a run's first weights and masks. Subclass this as a frozen dataclass."""

    parents: tuple[Checkpoint, ...]

    @abstractmethod
    def prepare(self, model: nn.Module, weights: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        """Load first weights into `model`, given the parents', and return boolean masks by parameter name.

        Where a mask is False, the trainer holds the weight at zero.
        """


def lineage(checkpoints: Iterable[Checkpoint]) -> dict[Run, int]:
    """The union of the training that checkpoints descend from: the epochs of each run, parents first."""
    epochs: dict[Run, int] = {}

    def visit(checkpoint: Checkpoint) -> None:
        if checkpoint.run not in epochs:
            for parent in checkpoint.run.parents:
                visit(parent)
        epochs[checkpoint.run] = max(epochs.get(checkpoint.run, 0), checkpoint.epoch)

    for checkpoint in checkpoints:
        visit(checkpoint)
    return epochs


def charged_epochs(checkpoints: Iterable[Checkpoint]) -> float:
    """What it costs to make these checkpoints from nothing, whatever is stored or shared with other methods."""
    return round(sum(epochs * run.epoch_cost for run, epochs in lineage(checkpoints).items()), 9)
