"""The CSV files, as lines of text cells, so that a kept line is written back as it was read."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ptbench.errors import BadInput
from ptbench.files import replacing

Line = dict[str, Any]

ROW_NAME = ("dataset", "model", "method", "budget", "seed")
CURVE_COLUMNS = (*ROW_NAME, "optimizer", "epochs", "members", "accuracy", "nll", "ece", "config")
TRIAL_COLUMNS = (
    *("dataset", "model", "method", "optimizer", "budget", "lr", "seed", "chosen", "accuracy", "nll", "ece", "status"),
    *("epochs", "train_seconds", "train_images", "scored_images", "config", "data", "runs"),
)
SUMMARY_COLUMNS = (
    *("dataset", "model", "method", "kind", "optimizer", "budget", "seed", "members", "epochs"),
    *("updates", "train_flops", "inference_flops", "train_seconds", "accuracy", "nll", "ece"),
    *("precision", "hardware", "status", "evaluate_on", "train_images", "scored_images"),
    *("lr", "schedule", "weight_decay", "batch_size", "augment"),
    *("workers", "versions", "config", "data", "runs", "reference", "suite_rows", "note"),
)

# A spreadsheet would take a label that begins like this for a formula, so it is written after an apostrophe.
TEXT_COLUMNS = ("dataset", "method", "reference", "note")
GUARDED_STARTS = ("=", "+", "-", "@", "'")


class Result(NamedTuple):
    summary: Line
    curve: list[Line]


def read_lines(path: Path, columns: Iterable[str]) -> list[Line]:
    """The lines of a file that must have these columns, or none if there is no file."""
    if not path.exists():
        return []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            lines = [line for line in reader if any(str(cell or "").strip() for cell in line.values())]
            missing = [column for column in columns if column not in (reader.fieldnames or ())]
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{path}: cannot be read as CSV in UTF-8: {error}") from error
    if missing:
        raise BadInput(
            f"{path}: the first line must name the columns, separated by commas; it lacks {', '.join(missing)}"
        )
    for number, line in enumerate(lines, 1):
        if None in line or None in line.values():
            raise BadInput(f"{path}: row {number} does not have one cell for each column")
        for column in TEXT_COLUMNS:
            if line.get(column, "").startswith("'") and line[column][1:].startswith(GUARDED_STARTS):
                line[column] = line[column][1:]
    return lines


def is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def write_lines(path: Path, columns: Iterable[str], lines: list[Line]) -> None:
    """Columns that the lines have beyond the given ones follow those."""
    names = dict.fromkeys([*columns, *(column for line in lines for column in line)])
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(names), lineterminator="\n")
        writer.writeheader()
        for line in lines:
            guarded = [column for column in TEXT_COLUMNS if line.get(column, "").startswith(GUARDED_STARTS)]
            writer.writerow(line | {column: f"'{line[column]}" for column in guarded})
