"""A checked suite: one entry for each row of its results."""

import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ptbench import own_code
from ptbench.data.names import supplied_names
from ptbench.describe.keys import digest
from ptbench.describe.optimizers import CONSTANTS, USUAL_CONSTANTS
from ptbench.errors import BadInput, unknown
from ptbench.spelling import respell
from ptbench.suites import files
from ptbench.suites.entry import Entry
from ptbench.suites.limit import check_size, count_runs
from ptbench.suites.schema import TOP_KEYS, Outline, Sample, Train, check_keys, respelt, validate
from ptbench.suites.slices import Names, select
from ptbench.suites.sweep import MethodTable

RESERVED_NAMES = ("runs", "recorded")


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str  # of its output folders
    origin: str  # how messages refer to it
    command: str  # that runs all of it from its own folder, whose path may name its author
    in_flops: bool  # whether the budgets were stated in FLOPs
    reference: str
    note: str
    corrupted: bool  # whether to score on corrupted images too, where they are supplied
    training_curves: bool  # whether points of progress are scored on training images too
    entries: list[Entry]
    labels: dict[str, str]  # each label, by itself and as it was typed

    def select(self, only: Sequence[str]) -> list[Entry]:
        """Apply `--only`."""
        return select(self.entries, _names, only, self.origin)


def _names(entry: Entry) -> Names:
    methods = [entry.table, entry.label, entry.typed_label]
    return Names([entry.dataset], [entry.model], methods, [str(entry.budget)], [str(entry.seed)])


def load_suite(suite: str, overrides: Sequence[str] = (), name: str | None = None, data: Path = Path("data")) -> Suite:
    """Read and check a built-in suite or a TOML file. The images in `data` are read only for a budget in FLOPs."""
    path = files.locate(suite)
    table = files.override(files.read(path), overrides)
    origin = " ".join([suite, *(f"--set {text}" for text in overrides)])
    if suite not in files.BUILT_IN:
        own_code.search_first(path.resolve().parent)
    if any(":" in text for text in overrides):
        own_code.search_last(Path.cwd())
    try:
        check_keys(table, TOP_KEYS, "")
        if "extends" in table:
            raise ValueError("extends: allowed in a suite file only")
        outline, sample = validate(Outline, table), validate(Sample, respelt(Sample, table))
        check_keys(outline.train, list(Train.model_fields), "train.")
        if outline.flops and "epochs" in table:
            raise ValueError("flops: the suite has epochs too; allowed: one of them")
        own_data = supplied_names(data)
        tables = [MethodTable(method, table, outline, own_data) for method in outline.methods]
        check_size(sum(count_runs(each.method_class, each.settings, each.grid, len(each.budgets)) for each in tables))
        entries = [entry for each in tables for entry in each.entries(sample, partial(_epoch_flops, data))]
        _check_constants(outline, entries)
        labels = {typed: each.label for each in entries for typed in (each.label, each.typed_label)}
        reference = "single" if outline.reference is None else respell(outline.reference, labels)
        if outline.reference is not None and reference not in labels:
            raise ValueError(f"reference: {unknown('method', reference, labels)}")
        if len({(e.dataset, e.model, e.label, e.budget, e.seed) for e in entries}) < len(entries):
            raise ValueError("methods: two rows have one label; remove the repeated value of a sweep, or rename one")
    except ValueError as error:
        raise BadInput(f"{origin}: {error}") from error
    options = [word for text in overrides for word in ("--set", text)] + (["--name", name] if name else [])
    return Suite(
        name=_folder_name(path, overrides, name),
        origin=origin,
        command=shlex.join(["ptbench", "run", Path(suite).name, *options]),
        in_flops=bool(outline.flops),
        reference=labels.get(reference, ""),
        note=outline.note,
        corrupted=outline.corrupted,
        training_curves=outline.training_curves,
        entries=entries,
        labels=labels,
    )


def _epoch_flops(data: Path, dataset: str, model: str, sample: Sample) -> int:
    from ptbench.data.source import Source  # any other suite is read without importing torch
    from ptbench.plan import whole_epoch_flops

    return whole_epoch_flops(model, Source(folder=data, name=dataset, **dict(sample)))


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
