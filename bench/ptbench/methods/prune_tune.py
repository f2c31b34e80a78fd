"""Prune and tune (Whitaker and Whitley 2022)."""

import math
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ptbench.describe.keys import derive_seed
from ptbench.describe.run import Checkpoint, Run
from ptbench.describe.schedules import SCHEDULES
from ptbench.methods.base import Method
from ptbench.methods.pruning import Granularity, Partition, Pruning, RandomPruning, Scope

BAG = 0.9


class PruneTune(Method):
    """Clones of one parent, each pruned with its own mask and tuned briefly; the parent is not a member."""

    members: PositiveInt = 6
    child_epochs: PositiveInt | None = None
    parent_epochs: PositiveInt | None = None
    masks: Literal["anti_random", "random", "partition"] = "anti_random"
    sparsity: float = Field(default=0.5, ge=0, lt=1)
    granularity: Granularity = "connection"
    scope: Scope = "layer"
    bagging: bool = False
    tuning: Literal["one_cycle", "constant"] = "one_cycle"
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
        child = base.replace(
            epochs=child_epochs, schedule=SCHEDULES[self.tuning], lr=lr, bag=BAG if self.bagging else 1
        )
        return [
            child.replace(member=member, start=self._pruning(parent, member)).end() for member in range(self.members)
        ]

    def _pruning(self, parent: Run, member: int) -> Pruning:
        common: dict[str, Any] = {"parents": (parent.end(),)}
        if self.sparsity:  # unpruned children are the same runs, whatever would have been pruned
            common |= {"granularity": self.granularity, "scope": self.scope}
        if self.masks == "partition":
            return Partition(part=member, parts=self.members, seed=derive_seed(parent.seed, 0, "mask"), **common)
        complement = self.masks == "anti_random" and member % 2 == 1
        seed = derive_seed(parent.seed, member - 1 if complement else member, "mask")
        return RandomPruning(sparsity=self.sparsity, seed=seed, complement=complement, **common)
