"""The rules by which rows, paired by seed, pass or fail."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ptbench.results.csv_files import Line

COSTS = ("epochs", "updates", "train_flops", "inference_flops")

# A spreadsheet saves a large number with six digits, and no change of a model or a budget is as small as the seventh.
FLOPS_PRECISION = 1e-5


class Pair(NamedTuple):
    """A row of the results that are checked against, and the same row now, if there is one."""

    before: Line
    after: Line | None


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    accuracy: float  # points
    nll: float  # nats
    two_sided: bool = False  # whether a gain fails too


class Finding(NamedTuple):
    rows: list[Line]  # of one data set, model, method and budget
    what: str
    before: str = ""
    after: str = ""
    change: str = ""


def find(pairs: Sequence[Pair], tolerance: Tolerance) -> list[Finding]:
    """Everything that fails the check."""
    # One short row's seconds can recur by chance, so the rows that name no execution are judged all together.
    unmarked_are_copies = all(
        (before["runs"], before["train_seconds"]) == (after["runs"], after["train_seconds"])
        for before, after in pairs
        if after and not _marked(before, after)
    )
    groups: dict[tuple[object, ...], list[Pair]] = defaultdict(list)
    for pair in pairs:
        groups[tuple(pair.before[key] for key in ("dataset", "model", "budget", "method"))].append(pair)
    findings = []
    for seeds in groups.values():
        faults: dict[str, list[Line]] = defaultdict(list)
        for pair in seeds:
            if fault := _fault(pair, unmarked_are_copies):
                faults[fault].append(pair.before)
        findings += [Finding(rows, fault) for fault, rows in faults.items()]
        present = [(before, after) for before, after in seeds if after and before["data"] == after["data"]]
        findings += _costs(present)
        findings += _scores([(before, after) for before, after in present if before["ok"] and after["ok"]], tolerance)
    return findings


def _marked(before: Line, after: Line) -> bool:
    return bool(before["execution"] and after["execution"])


def _fault(pair: Pair, unmarked_are_copies: bool) -> str | None:
    """What fails a row whatever its figures are."""
    before, after = pair
    if after is None:
        return "missing"
    if before["data"] != after["data"]:
        return "other images"
    if not after["ok"]:
        return "diverged" if before["ok"] else None
    copied = before["execution"] == after["execution"] if _marked(before, after) else unmarked_are_copies
    return "same execution" if copied else None


def _costs(seeds: list[tuple[Line, Line]]) -> Iterator[Finding]:
    for column in COSTS:
        changes: dict[tuple[float, float], list[Line]] = defaultdict(list)
        for before, after in seeds:
            if not math.isclose(before[column], after[column], rel_tol=FLOPS_PRECISION if "flops" in column else 0):
                changes[before[column], after[column]].append(before)
        form = ".6g" if "flops" in column else ".12g"
        for (old, new), rows in changes.items():
            yield Finding(rows, column, f"{old:{form}}", f"{new:{form}}", f"{new - old:+{form}}")


def _scores(seeds: list[tuple[Line, Line]], tolerance: Tolerance) -> Iterator[Finding]:
    """The mean of the differences between equal seeds."""
    if not seeds:
        return
    for column, allowed, worse, form in (("accuracy", tolerance.accuracy, -1, ".2f"), ("nll", tolerance.nll, 1, ".3f")):
        old, new = fmean(before[column] for before, _ in seeds), fmean(after[column] for _, after in seeds)
        change = round(new - old, 9)  # or a change of just the tolerance could exceed it
        if not (abs(change) if tolerance.two_sided else worse * change) <= allowed:
            yield Finding([before for before, _ in seeds], column, f"{old:{form}}", f"{new:{form}}", f"{change:+.3g}")
