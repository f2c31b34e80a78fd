"""Starts that prune a parent at random."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ptbench.describe.run import Start

if TYPE_CHECKING:
    from torch import Tensor, nn

Granularity = Literal["connection", "neuron"]
Scope = Literal["layer", "global"]


@dataclass(frozen=True, kw_only=True)
class Pruning(Start):
    """The seed shuffles the weights or neurons, and a child keeps one stretch of that order."""

    seed: int
    granularity: Granularity = "connection"
    scope: Scope = "layer"

    @abstractmethod
    def kept(self) -> tuple[float, float]:
        """Where the stretch begins and ends, between 0 and 1."""

    def prepare(self, model: nn.Module, weights: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        from ptbench.methods.masks import random_masks  # reading a suite must not import torch

        model.load_state_dict(weights[0])
        return random_masks(model, self.kept(), self.seed, self.granularity, self.scope)


@dataclass(frozen=True, kw_only=True)
class RandomPruning(Pruning):
    """A random mask, or that mask's complement."""

    sparsity: float
    complement: bool = False

    def kept(self) -> tuple[float, float]:
        return (0, self.sparsity) if self.complement else (self.sparsity, 1)


@dataclass(frozen=True, kw_only=True)
class Partition(Pruning):
    """One of several masks that keep every weight exactly once between them."""

    part: int
    parts: int

    def kept(self) -> tuple[float, float]:
        return self.part / self.parts, (self.part + 1) / self.parts
