"""From rows to the jobs that train each distinct run once."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from ptbench.data.arrays import Images
from ptbench.data.source import Source, load
from ptbench.describe.run import Run, lineage
from ptbench.errors import BadInput
from ptbench.plan import Row
from ptbench.suites.entry import Entry
from ptbench.suites.suite import Suite

PROGRESS_POINTS = 20

# The names of sets of images to score, beside the corruptions'.
SCORED, SEEN = "scored", "seen"


@dataclass(eq=False, kw_only=True)
class Job:
    """All that a plan asks of one run."""

    run: Run
    source: Source
    title: str
    members: set[int] = field(default_factory=set)  # epochs whose logits are wanted
    branches: set[int] = field(default_factory=set)  # epochs that other runs start from
    spare: set[int] = field(default_factory=set)  # epochs to keep in passing, for rows outside the slice
    corruptions: dict[str, str] = field(default_factory=dict)  # fingerprints by name
    compared: set[int] = field(default_factory=set)  # epochs whose weights are compared with a twin's
    watched: set[str] = field(default_factory=set)  # the images on which some row shows its progress
    parents: list["Job"] = field(default_factory=list)

    @property
    def checkpoints(self) -> set[int]:
        return self.members | self.branches | self.compared

    @property
    def images(self) -> dict[str, Images]:
        """What its members are scored on, beside the corruptions."""
        dataset = load(self.source)
        return {SCORED: dataset.scored} | ({} if self.source.trial else {SEEN: dataset.seen})

    @property
    def epochs(self) -> int:
        return max(self.checkpoints)

    @property
    def workload(self) -> tuple[object, ...]:
        """Equal for jobs whose epochs are the same work."""
        return self.run.model, self.run.images, self.run.batch_size, self.run.precision, self.run.epochs > 0

    @property
    def progress_epochs(self) -> range:
        stride = 1 if self.compared else -(-self.run.epochs // PROGRESS_POINTS) or 1
        return range(self.run.epochs, 0, -stride) if self.watched else range(0)


def make_jobs(rows: Iterable[Row]) -> list[Job]:
    """Parents come before children, and one seed before the next, so that a stopped suite has whole comparisons."""
    jobs: dict[tuple[Source, str], Job] = {}
    for row in sorted(rows, key=lambda row: row.entry.seed):
        runs = lineage([*row.members, *(twin.at(row.members[0].epoch) for twin in row.twins)])
        for number, run in enumerate(runs, 1):
            if (row.source, run.key) in jobs:
                continue
            title = row.entry.title + (f", run {number} of {len(runs)}" if len(runs) > 1 else "")
            job = jobs[row.source, run.key] = Job(run=run, source=row.source, title=title)
            job.corruptions = row.corrupted.fingerprints if row.corrupted else {}
            for parent in run.parents:
                job.parents.append(jobs[row.source, parent.run.key])
                job.parents[-1].branches.add(parent.epoch)
        for member in row.members:
            jobs[row.source, member.run.key].members.add(member.epoch)
        for run in row.twins:
            jobs[row.source, run.key].compared.update(range(1, row.members[0].epoch + 1))
        for run in () if row.source.trial else lineage(row.members[:1]):
            jobs[row.source, run.key].watched |= {SCORED, SEEN} if row.training_curves else {SCORED}
    return list(jobs.values())


def keep_for_other_slices(
    jobs: Iterable[Job], suite: Suite, rows: list[Row], rows_of: Callable[[list[Entry]], list[Row]]
) -> None:
    """Have a slice's jobs keep the weights that the rest of the suite wants of them, so that none is trained twice."""
    chosen, settings = {id(row.entry) for row in rows}, {_setting(row.entry) for row in rows}
    others: list[Row] = []
    for entry in suite.entries:
        if id(entry) not in chosen and _setting(entry) in settings:
            with suppress(BadInput):  # that is for its own slice to report
                others += rows_of([entry])
    wanted = {job.run.key: job.checkpoints for job in make_jobs(others)}
    for job in jobs:
        job.spare = {epoch for epoch in wanted.get(job.run.key, ()) if epoch < job.epochs}


def _setting(entry: Entry) -> tuple[str, str, int]:
    return entry.dataset, entry.model, entry.seed
