"""From a suite's entries to rows of members, and to the jobs that train each distinct run once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ptbench.data.corrupted import Corrupted, is_supplied, survey
from ptbench.data.source import Source, load
from ptbench.describe.optimizers import unusual_constants
from ptbench.describe.run import Checkpoint, Model, Precision, Run, TrainingSet, lineage
from ptbench.describe.schedules import SCHEDULES
from ptbench.errors import BadInput
from ptbench.models.build import check_known
from ptbench.models.size import measure, trains_on_one_image
from ptbench.suites.suite import Entry, Suite

PROGRESS_POINTS = 20


@dataclass(frozen=True, kw_only=True)
class Row:
    entry: Entry
    source: Source
    members: list[Checkpoint]
    corrupted: Corrupted | None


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
    watched: bool = False  # whether some row shows its progress
    parents: list["Job"] = field(default_factory=list)

    @property
    def checkpoints(self) -> set[int]:
        return self.members | self.branches

    @property
    def epochs(self) -> int:
        return max(self.checkpoints)

    @property
    def workload(self) -> tuple[object, ...]:
        """Equal for jobs whose epochs are the same work."""
        return self.run.model, self.run.images, self.run.batch_size, self.run.precision, self.run.epochs > 0

    @property
    def progress_epochs(self) -> range:
        stride = -(-self.run.epochs // PROGRESS_POINTS) or 1
        return range(self.run.epochs, 0, -stride) if self.watched else range(0)


def pass_flops(run: Run) -> int:
    return measure(run.model).train_flops * run.images_per_pass


def epoch_flops(run: Run) -> int:
    return measure(run.model).train_flops * run.images_per_epoch


def train_flops(run: Run, epochs: int) -> int:
    """A run of no epochs takes one forward pass, if it has statistics to recompute."""
    size = measure(run.model)
    return epochs * epoch_flops(run) or size.has_statistics * size.inference_flops * run.images_per_epoch


def make_rows(suite: Suite, entries: Iterable[Entry], data: Path, auto_precision: Precision) -> list[Row]:
    """Load the data and ask each method for its members. Whatever is wrong with a suite shows by now."""
    rows = []
    for entry in entries:
        source = Source(folder=data, name=entry.dataset, **dict(entry.sample))
        with _blaming(suite.origin):
            base = base_run(entry, source, auto_precision)
        with _blaming(f"{suite.origin}: methods.{entry.table}"):
            members = entry.method.checkpoints(base)
            if not members:
                raise ValueError("the method returned no members")
            for run in lineage(members):
                _check_batch_size(run, source)
                assert run.key  # raises now if a user's part cannot be keyed
        corrupted = survey(source) if suite.corrupted and is_supplied(source) else None
        rows.append(Row(entry=entry, source=source, members=members, corrupted=corrupted))
    return rows


def _check_batch_size(run: Run, source: Source) -> None:
    if run.steps_per_epoch == 0:
        raise ValueError(
            f"batch_size = {run.batch_size} is more than the training images of {source.name}; "
            f'allowed: 1 to {run.images}, or "full"'
        )
    if run.images_per_pass == 1 and not trains_on_one_image(run.model):
        raise ValueError(
            f"batch_size = {run.batch_size} leaves a BatchNorm layer of {run.model.name} one value to normalise; "
            "allowed: 2 or more, or a LeNet or a wrn_D_K"
        )


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadInput(f"{place}: {error}") from error


def base_run(entry: Entry, source: Source, auto_precision: Precision) -> Run:
    dataset, train = load(source), entry.train
    _, height, width, channels = dataset.train.pixels.shape
    model = Model(name=entry.model, image_shape=(height, width, channels), classes=dataset.classes)
    check_known(model.name)
    try:
        measure(model)
    except ValueError as error:
        raise ValueError(f"models: {model.name} cannot take {source.name} ({height} x {width}): {error}") from error
    return Run(
        data=TrainingSet(fingerprint=dataset.train.fingerprint, images=len(dataset.train)),
        model=model,
        optimizer=train.optimizer,
        lr=train.rate,
        weight_decay=train.weight_decay,
        schedule=SCHEDULES[train.schedule],
        epochs=entry.budget,
        batch_size=train.batch_size,
        augment=train.augment,
        precision=auto_precision if train.precision == "auto" else train.precision,
        seed=entry.seed,
    ).replace(**unusual_constants(train))


def make_jobs(rows: Iterable[Row]) -> list[Job]:
    """Parents come before children, and one seed before the next, so that a stopped suite has whole comparisons."""
    jobs: dict[tuple[Source, str], Job] = {}
    for row in sorted(rows, key=lambda row: row.entry.seed):
        runs = lineage(row.members)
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
        for run in lineage(row.members[:1]):
            jobs[row.source, run.key].watched = True
    return list(jobs.values())


def keep_for_other_slices(jobs: Iterable[Job], suite: Suite, rows: list[Row], data: Path, precision: Precision) -> None:
    """Have a slice's jobs keep the weights that the rest of the suite wants of them, so that none is trained twice."""
    chosen, settings = {id(row.entry) for row in rows}, {_setting(row.entry) for row in rows}
    others: list[Row] = []
    for entry in suite.entries:
        if id(entry) not in chosen and _setting(entry) in settings:
            with suppress(BadInput):  # that is for its own slice to report
                others += make_rows(suite, [entry], data, precision)
    wanted = {job.run.key: job.checkpoints for job in make_jobs(others)}
    for job in jobs:
        job.spare = {epoch for epoch in wanted.get(job.run.key, ()) if epoch < job.epochs}


def _setting(entry: Entry) -> tuple[str, str, int]:
    return entry.dataset, entry.model, entry.seed
