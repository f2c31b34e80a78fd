"""What a command asks for, in a form that another process can be given. Importing this does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ptbench.startup import lasting
from ptbench.suites.suite import Suite, load_suite

if TYPE_CHECKING:
    from ptbench.experiment import Experiment


@dataclass(frozen=True)
class Request:
    suite: str | None  # None until one has been chosen for the machine
    data: Path
    results: Path
    device: str = "auto"
    only: Sequence[str] = ()
    overrides: Sequence[str] = ()
    name: str | None = None

    def load_suite(self) -> Suite:
        return load_suite(self.suite or "", self.overrides, self.name, self.data)

    @lasting()
    def prepare(self, fresh_store: Path | None = None) -> "Experiment":
        suite = self.load_suite()  # a mistake shows before torch loads
        from ptbench.experiment import Experiment
        from ptbench.training.placement import find_device

        return Experiment(suite, find_device(self.device), self.data, self.results, self.only, fresh_store)
