"""The most accurate form of prune and tune that the suites in bench/recipe found."""

import math
from typing import Literal

from pydantic import PositiveInt

from ptbench.describe.run import Widths
from ptbench.methods.prune_tune import Masks, PruneTune, Tuning


class Compact(PruneTune):
    """A brief parent, then four children of half its width, which share the rest of the budget."""

    members: PositiveInt = 4
    masks: Masks = "balanced"
    granularity: Literal["channel"] = "channel"
    widths: Widths = "all"
    tuning: Tuning = "linear_decay"

    def usual_child_epochs(self, budget: int, cost: float) -> int:
        parent = self.parent_epochs or max(round(budget / 5), 1)
        return max(math.floor((budget - parent) / (self.members * cost)), 1)
