"""From a suite's entries to rows of members."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ptbench.data.corrupted import Corrupted, is_supplied, survey
from ptbench.data.source import Source, load
from ptbench.describe.optimizers import unusual_constants
from ptbench.describe.run import Checkpoint, Model, Precision, Run, TrainingSet, lineage
from ptbench.describe.schedules import SCHEDULES
from ptbench.errors import BadInput
from ptbench.models.build import check_known
from ptbench.models.size import measure, trains_on_one_image
from ptbench.suites.entry import Entry
from ptbench.suites.limit import check_size
from ptbench.suites.suite import Suite


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A tuned rate, and what finding it took."""

    lr: float
    trials: int
    epochs: float
    at_edge: bool  # of a grid that could be extended no further


Chosen = Callable[[Entry], Choice | None]


@dataclass(frozen=True, kw_only=True)
class Row:
    entry: Entry
    source: Source
    members: list[Checkpoint]
    corrupted: Corrupted | None
    training_curves: bool
    choice: Choice | None

    @property
    def is_waiting(self) -> bool:
        """Whether its rate has yet to be tuned. Until then, its members only stand in for the real ones."""
        return self.entry.search is not None and self.choice is None

    @property
    def twins(self) -> list[Run]:
        """The row's own run, and the one that it is compared with. That is a measurement, and is not charged."""
        run = self.members[0].run
        return [run, run.replace(twin=2)] if self.entry.train.twins else []


def source_of(entry: Entry, data: Path) -> Source:
    source = Source(folder=data, name=entry.dataset, **dict(entry.sample))
    return replace(source, trial=True, test_size=None) if entry.is_trial else source


def make_rows(
    suite: Suite, entries: Iterable[Entry], data: Path, auto_precision: Precision, chosen: Chosen = lambda _: None
) -> list[Row]:
    """Load the data and ask each method for its members. Whatever is wrong with a suite shows by now."""
    rows, asked = [], 0
    for entry in entries:
        source, choice = source_of(entry, data), chosen(entry)
        with blaming(suite.origin):
            base = base_run(entry, source, auto_precision)
        with blaming(f"{suite.origin}: methods.{entry.table}"):
            members = entry.method.checkpoints(base.replace(lr=choice.lr) if choice else base)
            if not (isinstance(members, list | tuple) and members and all(isinstance(m, Checkpoint) for m in members)):
                raise ValueError("checkpoints() has to return a list of members, such as [run.end(), run.at(3)]")
            check_size(asked := asked + len(members))
            if entry.train.twins and (len(members) > 1 or members[0].run.start or members[0].run.bag < 1):
                raise ValueError("twins = true needs one network from one run; allowed with: single, dropout")
            for run in lineage(members):
                _check_batch_size(run, source)
                assert run.key  # raises now if a user's part cannot be keyed
        rows.append(
            Row(
                entry=entry,
                source=source,
                members=members,
                corrupted=survey(source) if suite.corrupted and is_supplied(source) else None,
                training_curves=suite.training_curves or entry.train.twins,
                choice=choice,
            )
        )
    return rows


def _check_batch_size(run: Run, source: Source) -> None:
    if run.steps_per_epoch == 0:
        raise ValueError(
            f"batch_size = {run.batch_size} is more than the training images of {source.name}"
            f"{' that are left for a trial' * source.trial}; "
            f'allowed: 1 to {run.images}, or "full"'
        )
    if run.images_per_pass == 1 and not trains_on_one_image(run.model):
        raise ValueError(
            f"batch_size = {run.batch_size} leaves a BatchNorm layer of {run.model.name} one value to normalise; "
            "allowed: 2 or more, or a LeNet or a wrn_D_K"
        )


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadInput(f"{place}: {error}") from error


def model_for(name: str, source: Source) -> Model:
    dataset = load(source)
    _, height, width, channels = dataset.train.pixels.shape
    model = Model(name=name, image_shape=(height, width, channels), classes=dataset.classes)
    try:
        check_known(model)
    except ValueError as error:
        raise ValueError(f"models: {error}") from error
    try:
        measure(model)
    except ValueError as error:
        raise ValueError(f"models: {model.name} cannot take {source.name} ({height} x {width}): {error}") from error
    return model


def whole_epoch_flops(model: str, source: Source) -> int:
    """Of all the training images, so the same for every batch size."""
    return measure(model_for(model, source)).train_flops * len(load(source).train)


def base_run(entry: Entry, source: Source, auto_precision: Precision) -> Run:
    dataset, train = load(source), entry.train
    return Run(
        data=TrainingSet(fingerprint=dataset.train.fingerprint, images=len(dataset.train)),
        model=model_for(entry.model, source),
        optimizer=train.optimizer,
        lr=train.rate,
        weight_decay=train.weight_decay,
        schedule=SCHEDULES[train.schedule],
        epochs=entry.budget,
        batch_size=train.batch_size,
        augment=train.augment,
        precision=auto_precision if train.precision == "auto" else train.precision,
        seed=entry.seed,
        twin=int(train.twins),
    ).replace(**unusual_constants(train))
