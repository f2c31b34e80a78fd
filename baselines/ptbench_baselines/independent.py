from typing import Literal

from pydantic import PositiveInt

from ptbench import Checkpoint, Method, Run, split_epochs


class Independent(Method):
    """Networks trained apart from different first weights; they share the budget unless member_epochs is set."""

    members: PositiveInt = 4
    member_epochs: PositiveInt | Literal["full"] | None = None

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        if self.member_epochs is None:
            lengths = split_epochs(base.epochs, self.members)
        else:
            lengths = [base.epochs if self.member_epochs == "full" else self.member_epochs] * self.members
        return [base.replace(member=member, epochs=epochs).end() for member, epochs in enumerate(lengths)]
