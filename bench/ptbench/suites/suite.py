"""A checked suite: one entry for each row of its results."""

import itertools
import json
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ptbench.describe.keys import PROTOCOL, digest
from ptbench.describe.optimizers import CONSTANTS, USUAL_CONSTANTS
from ptbench.errors import BadInput, unknown
from ptbench.methods.base import Method
from ptbench.methods.registry import resolve
from ptbench.suites import files
from ptbench.suites.schema import Grid, Outline, Sample, Train, as_list, check_keys, validate
from ptbench.suites.slices import Names, select

RESERVED_NAMES = ("runs", "recorded")


@dataclass(frozen=True, kw_only=True)
class Entry:
    table: str  # the NAME of [methods.NAME]
    label: str  # that name, with the point of a sweep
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
        return digest(
            [PROTOCOL, self.method, self.train, self.sample, self.dataset, self.model, self.budget, self.seed]
        )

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


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str  # of its output folders
    origin: str  # how messages refer to it
    command: str  # that runs all of it from its own folder, whose path may name its author
    reference: str
    note: str
    corrupted: bool  # whether to score on corrupted images too, where they are supplied
    training_curves: bool  # whether points of progress are scored on training images too
    entries: list[Entry]

    def select(self, only: Sequence[str]) -> list[Entry]:
        """Apply `--only`."""
        return select(self.entries, _names, only, self.origin)


def _names(entry: Entry) -> Names:
    return Names([entry.dataset], [entry.model], [entry.table, entry.label], [str(entry.budget)], [str(entry.seed)])


def load_suite(suite: str, overrides: Sequence[str] = (), name: str | None = None) -> Suite:
    """Read and check a built-in suite or a TOML file."""
    path = files.locate(suite)
    table = files.override(files.read(path), overrides)
    origin = " ".join([suite, *(f"--set {text}" for text in overrides)])
    if suite not in files.BUILT_IN and str(path.resolve().parent) not in sys.path:
        sys.path.insert(0, str(path.resolve().parent))  # for kind = "module:Class"
    try:
        check_keys(table, [*Grid.model_fields, *Sample.model_fields, *Outline.model_fields, "extends"], "")
        if "extends" in table:
            raise ValueError("extends: allowed in a suite file only")
        outline, sample = validate(Outline, table), validate(Sample, table)
        check_keys(outline.train, list(Train.model_fields), "train.")
        entries = [entry for method in outline.methods for entry in _entries(method, table, outline, sample)]
        _check_constants(outline, entries)
        labels = dict.fromkeys(entry.label for entry in entries)
        if outline.reference is not None and outline.reference not in labels:
            raise ValueError(f"reference: {unknown('method', outline.reference, labels)}")
        if len({(e.dataset, e.model, e.label, e.budget, e.seed) for e in entries}) < len(entries):
            raise ValueError("methods: two rows have one label; remove the repeated value of a sweep, or rename one")
    except ValueError as error:
        raise BadInput(f"{origin}: {error}") from error
    options = [word for text in overrides for word in ("--set", text)] + (["--name", name] if name else [])
    return Suite(
        name=_folder_name(path, overrides, name),
        origin=origin,
        command=shlex.join(["ptbench", "run", Path(suite).name, *options]),
        reference=outline.reference or ("single" if "single" in labels else ""),
        note=outline.note,
        corrupted=outline.corrupted,
        training_curves=outline.training_curves,
        entries=entries,
    )


def _entries(name: str, top: files.Table, outline: Outline, sample: Sample) -> Iterator[Entry]:
    own = outline.methods[name]
    kind = str(own.get("kind", name))
    try:
        method_class = resolve(kind)
    except ValueError as error:
        raise ValueError(f"methods.{name}.kind: {error}") from error
    shadowed = [key for key in CONSTANTS if key in method_class.model_fields]  # a method may have an eps of its own
    if both := [key for key in shadowed if key in outline.train]:
        raise ValueError(f"train.{both[0]}: {kind} has a field of that name; set it in each method's table instead")
    check_keys(own, ["kind", *method_class.model_fields, *Train.model_fields, *Grid.model_fields], f"methods.{name}.")

    def place(key: str) -> str:
        if key not in own and key in outline.train:
            return f"train.{key}"
        return key if key not in own and key in Grid.model_fields else f"methods.{name}.{key}".rstrip(".")

    grid = validate(Grid, top | own, place)
    settings = {key: value for key, value in (outline.train | own).items() if key not in Grid.model_fields}
    swept = [key for key, value in settings.items() if isinstance(value, list)]
    for key in swept:
        if not settings[key]:
            raise ValueError(f"{place(key)}: the list is empty; allowed: a value, or a list of values to sweep")
    for values in itertools.product(*map(as_list, settings.values())):
        point = dict(zip(settings, values, strict=True))
        method = validate(method_class, point, place)
        train = validate(Train, point | dict.fromkeys(shadowed), place)
        label = f"{name}[{','.join(f'{key}={_text(point[key])}' for key in swept)}]" if swept else name
        for dataset, model, budget, seed in itertools.product(
            grid.datasets, grid.models, grid.epochs, range(grid.seeds)
        ):
            yield Entry(
                table=name,
                label=label,
                kind=kind,
                method=method,
                train=train,
                sample=sample,
                dataset=dataset,
                model=model,
                budget=budget,
                seed=seed,
            )


def _check_constants(outline: Outline, entries: list[Entry]) -> None:
    """An optimizer passes over a constant that it lacks, so one that reaches no optimizer would change nothing."""
    tables = {"train": outline.train} | {f"methods.{name}": own for name, own in outline.methods.items()}
    for (place, table), key in itertools.product(tables.items(), CONSTANTS):
        meant = [each for each in entries if place in ("train", f"methods.{each.table}")] if key in table else []
        reached = {each.train.optimizer: None for each in meant if key not in type(each.method).model_fields}
        having = [name for name, usual in USUAL_CONSTANTS.items() if key in usual]
        if reached and reached.keys().isdisjoint(having):
            raise ValueError(
                f"{place}.{key}: there is no {key} in {' or '.join(reached)}; allowed with: {', '.join(having)}"
            )


def _text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _folder_name(path: Path, overrides: Sequence[str], name: str | None) -> str:
    """Another configuration never gets the suite's own folder."""
    if name is None and overrides:
        readable = re.sub(r"[^\w.=+-]+", "_", "+".join(overrides))[:60]
        name = f"{path.stem}+{readable}-{digest(list(overrides))[:6]}"
    elif name is None:
        name = path.stem
    elif overrides and name == path.stem:
        raise BadInput(f"--name {name}: that is the folder of the suite without --set; choose another name")
    if name in ("", ".", "..", *RESERVED_NAMES) or Path(name).name != name:
        raise BadInput(f"'{name}' cannot name the output folders; give --name a plain name other than runs or recorded")
    return name
