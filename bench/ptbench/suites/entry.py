"""The settings of one row."""

from dataclasses import dataclass, replace
from functools import cached_property

from ptbench import own_code
from ptbench.describe.keys import PROTOCOL, digest
from ptbench.methods.base import Method
from ptbench.suites.schema import Sample, Train


@dataclass(frozen=True, kw_only=True)
class Entry:
    table: str  # the NAME of [methods.NAME]
    label: str  # that name, with the point of a sweep
    typed_label: str  # the same with each value as it was written: lr=1 for lr=1.0
    kind: str
    method: Method
    train: Train
    sample: Sample
    dataset: str
    model: str
    budget: int
    seed: int  # negative in a trial, so that a tuned row's seeds are fresh

    @cached_property
    def config(self) -> str:
        """Stands for the settings as written. Unlike a run's key, it is known without the data or the device."""
        model = [self.model, self.model_code] if self.model_code else self.model
        return digest([PROTOCOL, self.method, self.train, self.sample, self.dataset, model, self.budget, self.seed])

    @property
    def model_code(self) -> str:
        return own_code.fingerprint(self.model) if own_code.is_target(self.model) else ""

    @property
    def label_config(self) -> str:
        """Stands for what a label means, whatever the data set, model, budget and seed."""
        return f"v{PROTOCOL}-{digest([self.method, self.train, self.sample])}"

    @property
    def is_trial(self) -> bool:
        return self.seed < 0

    @cached_property
    def search(self) -> "Entry | None":
        """If the rate is to be tuned, the entry of seed 0, which stands for all the seeds that share that rate."""
        return replace(self, seed=0) if self.train.lr == "tune" else None

    def trials(self, rate: float) -> list["Entry"]:
        train = self.train.model_copy(update={"lr": rate, "twins": False})
        return [replace(self, train=train, seed=-number) for number in range(1, self.train.trial_seeds + 1)]

    @property
    def title(self) -> str:
        which = f"trial of {self.train.rate:g}" if self.is_trial else f"seed {self.seed}"
        return f"{self.dataset} {self.model} {self.label}, budget {self.budget}, {which}"
