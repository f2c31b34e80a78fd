"""Dividing what is left of a suite into tasks that share no run, and what one task does."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from submitit.helpers import Checkpointable

from ptbench import commands
from ptbench.data.source import load
from ptbench.errors import BadInput, Exit, plain_errors
from ptbench.plan import Row
from ptbench.request import Request
from ptbench.suites.files import assignment


@dataclass(frozen=True, kw_only=True)
class Task(Checkpointable):
    """A slice of the command. All its progress is in the store, so submitit requeues it just as it is."""

    title: str
    request: Request
    rows: frozenset[str]  # as they were when it was submitted
    trials_only: bool

    def __call__(self) -> None:
        # Not every cluster hides the cores that a job was not given.
        os.environ.setdefault("LOKY_MAX_CPU_COUNT", os.environ.get("SLURM_CPUS_ON_NODE", "1"))
        print(f"Task: {self.title}")
        with plain_errors():
            experiment = self.request.prepare()
            if not self.rows <= identify(experiment.rows):
                raise BadInput("the suite, its code or its data has changed since this task was submitted")
            status = commands.tune(experiment) if self.trials_only else commands.train(experiment)
        if status != Exit.COMPLETE:
            sys.exit(status)


def identify(rows: Iterable[Row]) -> frozenset[str]:
    return frozenset(f"{row.entry.config}-{load(row.source).fingerprint}" for row in rows)


def divide(rows: Iterable[Row], request: Request, trials_only: bool) -> list[Task]:
    """One for each data set, model and seed. The seeds of a row share their trials."""
    slices: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.entry.seed):
        seed = () if trials_only else (f"seed={row.entry.seed}",)
        slices[f"dataset={row.entry.dataset}", f"model={row.entry.model}", *seed].append(row)
    others = [text for text in request.only if assignment(text, "--only")[0] in ("method", "budget")]
    return [
        Task(
            title=" ".join([*only, *["(trials)"] * trials_only]),
            request=replace(request, only=[*only, *others]),
            rows=identify(of_slice),
            trials_only=trials_only,
        )
        for only, of_slice in slices.items()
    ]
