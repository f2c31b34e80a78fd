from pydantic import PositiveInt

from ptbench import Checkpoint, CosineCycles, Method, Run


class Snapshot(Method):
    """One run with a restarting cosine rate; each cycle's end is a member (Huang et al. 2017)."""

    members: PositiveInt = 5

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        schedule = CosineCycles(self.members)
        run = base.replace(schedule=schedule)
        return [run.at(end) for end in schedule.cycle_ends(run.epochs)]
