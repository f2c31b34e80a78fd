from pydantic import PositiveInt

from ptbench import Checkpoint, Method, Run


class Checkpoints(Method):
    """The last epochs of the single model's run, which cost no training beyond it."""

    members: PositiveInt = 4

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        if self.members > base.epochs:
            raise ValueError(f"members = {self.members} is more than there are epochs; allowed: 1 to {base.epochs}")
        return [base.at(base.epochs - back) for back in reversed(range(self.members))]
