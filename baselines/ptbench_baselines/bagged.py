from pydantic import Field, PositiveInt

from ptbench import Checkpoint, Run
from ptbench_baselines.independent import Independent


class Bagged(Independent):
    """Independent networks, each trained on its own random share of the training images."""

    members: PositiveInt = 8
    bag: float = Field(default=0.9, gt=0, le=1)

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        return super().checkpoints(base.replace(bag=self.bag))
