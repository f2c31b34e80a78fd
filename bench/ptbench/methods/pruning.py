"""Starts that prune a parent at random. Reading a suite must not import torch, so they import it when used."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ptbench.describe.run import Narrowing, Start

if TYPE_CHECKING:
    from torch import Tensor, nn

    from ptbench.methods.choices import Choice

Granularity = Literal["connection", "neuron"]
Scope = Literal["layer", "global"]
Rescale = Literal["none", "mean", "variance"]

# A sum over the share p of its terms has p times the mean and p times the variance.
RESCALE_POWERS: dict[Rescale, float] = {"none": 0, "mean": 1, "variance": 0.5}


@dataclass(frozen=True, kw_only=True)
class Pruning(Start):
    """Masks a parent's weights or neurons, or with `narrowing` copies some of its channels into a narrower network."""

    seed: int
    granularity: Granularity = "connection"
    scope: Scope = "layer"
    narrowing: Narrowing | None = None
    rescale: Rescale = "none"

    @abstractmethod
    def kept(self, convolution: bool = False) -> Choice:
        """What the child keeps of a layer."""

    def prepare(self, model: nn.Module, weights: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        from ptbench.methods.compact import cut_out
        from ptbench.methods.masks import random_masks

        if self.narrowing:
            masks, narrow = {}, replace(self.parents[0].run.model, narrowing=self.narrowing)
            shares = cut_out(model, narrow, weights[0], self.kept(), self.seed)
        else:
            model.load_state_dict(weights[0])
            masks = random_masks(model, self.kept(), self.seed, self.granularity, self.scope, self.kept(True))
            shares = {name: int(mask.count_nonzero()) / mask.numel() for name, mask in masks.items()}
        for name, share in shares.items():
            model.get_parameter(name).detach().div_(share ** RESCALE_POWERS[self.rescale] or 1)
        return masks


@dataclass(frozen=True, kw_only=True)
class ToSparsity(Pruning):
    sparsity: float
    conv_sparsity: float | None = None

    def sparsity_of(self, convolution: bool) -> float:
        return self.conv_sparsity if convolution and self.conv_sparsity is not None else self.sparsity


@dataclass(frozen=True, kw_only=True)
class RandomPruning(ToSparsity):
    """A random mask, or that mask's complement."""

    complement: bool = False

    def kept(self, convolution: bool = False) -> Choice:
        from ptbench.methods.choices import Stretch

        sparsity = self.sparsity_of(convolution)
        return Stretch(0, sparsity) if self.complement else Stretch(sparsity, 1)


@dataclass(frozen=True, kw_only=True)
class Balanced(ToSparsity):
    """One of several masks that keep every weight equally often between them, within one."""

    part: int
    parts: int

    def kept(self, convolution: bool = False) -> Choice:
        from ptbench.methods.choices import Deal

        return Deal(1 - self.sparsity_of(convolution), self.part, self.parts)


@dataclass(frozen=True, kw_only=True)
class Partition(Pruning):
    """One of several masks that keep every weight exactly once between them."""

    part: int
    parts: int

    def kept(self, convolution: bool = False) -> Choice:
        from ptbench.methods.choices import Stretch

        return Stretch(self.part / self.parts, (self.part + 1) / self.parts)
