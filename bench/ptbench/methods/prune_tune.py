"""Prune and tune (Whitaker and Whitley 2022)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ptbench.describe.keys import derive_seed
from ptbench.describe.run import Checkpoint, Run, Start
from ptbench.describe.schedules import SCHEDULES
from ptbench.methods.base import Method

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class RandomPruning(Start):
    """The parent's weights under a random mask, or under that mask's complement."""

    sparsity: float
    seed: int
    complement: bool = False

    def prepare(self, model: nn.Module, weights: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        from ptbench.methods.masks import random_masks  # reading a suite must not import torch

        model.load_state_dict(weights[0])
        masks = random_masks(model, self.sparsity, self.seed)
        return {name: ~mask for name, mask in masks.items()} if self.complement else masks


class PruneTune(Method):
    """Clones of one parent, each pruned with its own mask and tuned briefly; the parent is not a member."""

    members: PositiveInt = 6
    child_epochs: PositiveInt | None = None
    parent_epochs: PositiveInt | None = None
    masks: Literal["anti_random", "random"] = "anti_random"
    sparsity: float = Field(default=0.5, ge=0, lt=1)
    tuning: Literal["one_cycle", "constant"] = "one_cycle"
    tuning_lr: PositiveFloat | None = None

    @model_validator(mode="after")
    def _pairs_are_possible(self) -> Self:
        if self.masks == "anti_random" and self.members % 2:
            raise ValueError(
                f"members = {self.members} is odd, but anti_random masks come in pairs; "
                'allowed: an even number, or masks = "random"'
            )
        if self.masks == "anti_random" and self.sparsity != 0.5:
            raise ValueError(
                f"sparsity = {self.sparsity}, but anti_random masks split the weights in half; "
                'allowed: 0.5, or masks = "random"'
            )
        return self

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        child_epochs = self.child_epochs or max(base.epochs // 20, 1)  # the paper's 10 of 200
        parent_epochs = self.parent_epochs or base.epochs - self.members * child_epochs
        if parent_epochs < 1:
            raise ValueError(
                f"members = {self.members} with child_epochs = {child_epochs} leaves the parent none of the "
                f"{base.epochs} epochs; allowed: members x child_epochs below {base.epochs}, or set parent_epochs"
            )
        parent = base.replace(epochs=parent_epochs)
        lr = self.tuning_lr or (parent.last_rate() if self.tuning == "constant" else base.lr)
        child = base.replace(epochs=child_epochs, schedule=SCHEDULES[self.tuning], lr=lr)
        return [
            child.replace(member=member, start=self._pruning(parent, member)).end() for member in range(self.members)
        ]

    def _pruning(self, parent: Run, member: int) -> RandomPruning:
        complement = self.masks == "anti_random" and member % 2 == 1
        seed = derive_seed(parent.seed, member - 1 if complement else member, "mask")
        return RandomPruning(parents=(parent.end(),), sparsity=self.sparsity, seed=seed, complement=complement)
