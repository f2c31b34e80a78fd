"""What a method is."""

from abc import ABC, abstractmethod

from pydantic import BaseModel, ConfigDict

from ptbench.describe.run import Checkpoint, Run


class Settings(BaseModel):
    """Values from a suite file: immutable, and checked without any conversion between types."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Method(Settings, ABC):
    """A method describes training and never performs it. Its fields are the keys of its table in a suite."""

    @abstractmethod
    def checkpoints(self, base: Run) -> list[Checkpoint]:
        """Return the members. `base` is the single model's run, whose `epochs` is the budget.

        Raise ValueError, naming the key and its allowed values, if the settings do not fit the budget.
        """
