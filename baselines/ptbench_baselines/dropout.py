from dataclasses import replace

from pydantic import Field

from ptbench import Checkpoint, Method, Run


class Dropout(Method):
    """One network, trained with dropout and scored without it (Srivastava et al. 2014)."""

    dropout: float = Field(default=0.3, ge=0, lt=1)

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        return [base.replace(model=replace(base.model, dropout=self.dropout)).end()]
