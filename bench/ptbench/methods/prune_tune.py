"""Prune and tune (Whitaker and Whitley 2022)."""

import math
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ptbench.describe.keys import derive_seed
from ptbench.describe.run import Checkpoint, Model, Narrowing, Run, Widths
from ptbench.describe.schedules import SCHEDULES
from ptbench.methods.base import Method
from ptbench.methods.pruning import Balanced, Granularity, Partition, Pruning, RandomPruning, Rescale, Scope

BAG = 0.9

Masks = Literal["anti_random", "random", "partition", "balanced"]
Tuning = Literal["one_cycle", "constant", "cosine", "linear_decay"]


class PruneTune(Method):
    """Clones of one parent, each pruned with its own mask and tuned briefly; the parent is not a member."""

    members: PositiveInt = 6
    child_epochs: PositiveInt | None = None
    parent_epochs: PositiveInt | None = None
    masks: Masks = "anti_random"
    sparsity: float = Field(default=0.5, ge=0, lt=1)
    conv_sparsity: float | None = Field(default=None, ge=0, lt=1)
    granularity: Literal[Granularity, "channel"] = "connection"
    widths: Widths = "inner"
    scope: Scope = "layer"
    rescale: Rescale = "none"
    bagging: bool = False
    tuning: Tuning = "one_cycle"
    tuning_lr: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_partition_implies_its_sparsity(cls, table: dict[str, Any]) -> dict[str, Any]:
        members = table.get("members", cls.model_fields["members"].default)
        implied = table.get("masks") == "partition" and isinstance(members, int) and members > 0
        return {"sparsity": 1 - 1 / members} | table if implied else table

    @model_validator(mode="after")
    def _masks_are_possible(self) -> Self:
        if self.masks == "partition" and not math.isclose(self.sparsity, 1 - 1 / self.members, abs_tol=0.005):
            raise ValueError(
                f"sparsity = {self.sparsity}, but a partition leaves each of {self.members} children an equal part; "
                f"allowed: {1 - 1 / self.members:.3g}, or leave sparsity out"
            )
        if self.masks == "anti_random" and self.members % 2:
            raise ValueError(
                f"members = {self.members} is odd, but anti_random masks come in pairs; "
                'allowed: an even number, or masks = "balanced" or "random"'
            )
        if self.masks == "anti_random" and self.sparsity != 0.5:
            raise ValueError(
                f"sparsity = {self.sparsity}, but anti_random masks split the weights in half; "
                'allowed: 0.5, or masks = "balanced" or "random"'
            )
        return self

    @model_validator(mode="after")
    def _choices_agree(self) -> Self:
        compact = self.granularity == "channel"
        if compact and self.scope == "global":
            raise ValueError('scope = "global" would give compact children different shapes; allowed: "layer"')
        if self.widths != "inner" and not compact:
            raise ValueError('widths says which channels are removed; allowed with: granularity = "channel"')
        if self.conv_sparsity is not None and (
            compact or self.scope == "global" or self.masks not in ("balanced", "random")
        ):
            raise ValueError(
                'conv_sparsity is allowed with: masks = "balanced" or "random", scope = "layer", '
                'and granularity = "connection" or "neuron"'
            )
        return self

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        model = self._child_model(base.model)
        cost = base.replace(model=model, bag=1).epoch_cost
        child_epochs = self.child_epochs or self.usual_child_epochs(base.epochs, cost)
        parent_epochs = self.parent_epochs or math.floor(round(base.epochs - self.members * child_epochs * cost, 9))
        if parent_epochs < 1:
            raise ValueError(
                f"members = {self.members} with child_epochs = {child_epochs} leaves the parent none of the "
                f"{base.epochs} epochs; allowed: members x child_epochs up to {int((base.epochs - 1) / cost)}, "
                "or set parent_epochs"
            )
        parent = base.replace(epochs=parent_epochs)
        lr = self.tuning_lr or (parent.last_rate() if self.tuning == "constant" else base.lr)
        child = base.replace(
            model=model, epochs=child_epochs, schedule=SCHEDULES[self.tuning], lr=lr, bag=BAG if self.bagging else 1
        )
        starts = [self._pruning(parent, member, model.narrowing) for member in range(self.members)]
        return [child.replace(member=member, start=start).end() for member, start in enumerate(starts)]

    def usual_child_epochs(self, budget: int, cost: float) -> int:
        """`cost` is that of a child's epoch, in epochs of the parent."""
        return round(max(budget // 20, 1) / cost)  # the paper's 10 of 200

    def _child_model(self, full: Model) -> Model:
        if self.granularity != "channel" or not self.sparsity:
            return full
        from ptbench.methods.compact import check_compact  # reading a suite must not import torch

        sparsity = 1 - 1 / self.members if self.masks == "partition" else self.sparsity
        model = replace(full, narrowing=Narrowing(sparsity=sparsity, widths=self.widths))
        try:
            check_compact(model)
        except ValueError as error:
            raise ValueError(
                f'{full.name} cannot have compact children: {error}; allowed: granularity = "connection" or "neuron"'
            ) from error
        return model

    def _pruning(self, parent: Run, member: int, narrowing: Narrowing | None) -> Pruning:
        common: dict[str, Any] = {"parents": (parent.end(),)}
        prunes = bool(self.sparsity or self.conv_sparsity)
        if prunes:  # unpruned children are the same runs, whatever would have been pruned
            common |= {"narrowing": narrowing} if narrowing else {"granularity": self.granularity, "scope": self.scope}
            common |= {"rescale": self.rescale}
        if self.masks == "partition":
            return Partition(part=member, parts=self.members, seed=derive_seed(parent.seed, 0, "mask"), **common)
        common |= {"sparsity": self.sparsity}
        if self.conv_sparsity != self.sparsity:
            common |= {"conv_sparsity": self.conv_sparsity}
        if self.masks == "balanced" and prunes:
            return Balanced(part=member, parts=self.members, seed=derive_seed(parent.seed, 0, "mask"), **common)
        complement = self.masks == "anti_random" and member % 2 == 1
        seed = derive_seed(parent.seed, member - 1 if complement else member, "mask")
        return RandomPruning(seed=seed, complement=complement, **common)
