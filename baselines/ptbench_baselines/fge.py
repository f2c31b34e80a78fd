from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field, PositiveFloat, PositiveInt

from ptbench import Checkpoint, Method, Run, Schedule, Start

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class Triangles(Schedule):
    """Linearly from the base rate to `low` times it, and back, in each cycle."""

    cycle_epochs: int
    low: float

    def factor(self, step: int, epochs: int, steps_per_epoch: int) -> float:
        phase = (step + 1) / (self.cycle_epochs * steps_per_epoch) % 1  # the step before a member is the lowest
        return self.low + (1 - self.low) * abs(1 - 2 * phase)


@dataclass(frozen=True, kw_only=True)
class Continuing(Start):
    def prepare(self, model: nn.Module, weights: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        model.load_state_dict(weights[0])
        return {}


class FGE(Method):
    """A trained network goes on in short triangular cycles; each low point is a member (Garipov et al. 2018)."""

    members: PositiveInt | None = None
    cycle_epochs: int = Field(default=4, gt=0, multiple_of=2)
    high_lr: PositiveFloat | None = None
    low_lr: PositiveFloat | None = None
    also_from: float | None = Field(default=None, gt=0, lt=1)

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        branches, cycle = 2 if self.also_from else 1, self.cycle_epochs
        fitting = (22 * base.epochs // 100 // branches + cycle // 2) // cycle  # in 22% of the budget, as 44 of 200
        cycles, odd = divmod(self.members or max(branches * fitting, 2), branches)
        if odd:
            raise ValueError(
                f"members = {self.members}, but also_from makes two equal branches; allowed: an even number"
            )
        lows = range(cycle // 2, cycles * cycle, cycle)
        parent = base.replace(epochs=base.epochs - branches * lows[-1])
        if parent.epochs < branches:
            raise ValueError(
                f"members = {cycles * branches} with cycle_epochs = {cycle} needs {branches * (lows[-1] + 1)} epochs, "
                f"and the budget is {base.epochs}; allowed: fewer members, shorter cycles or more epochs"
            )
        starts = [parent.epochs]
        if self.also_from:
            starts.insert(0, min(max(round(self.also_from * parent.epochs), 1), parent.epochs - 1))
        high = self.high_lr or base.lr / 2
        schedule = Triangles(cycle, self.low_lr / high if self.low_lr else 0.01)
        branch = base.replace(epochs=lows[-1], lr=high, schedule=schedule)
        runs = [branch.replace(start=Continuing(parents=(parent.at(start),))) for start in starts]
        return [run.at(low) for run in runs for low in lows]
