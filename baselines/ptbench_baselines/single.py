from ptbench import Checkpoint, Method, Run


class Single(Method):
    """One network, trained for the whole budget."""

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        return [base.end()]
