"""The CSV files, as lines of text cells, so that a kept line is written back as it was read."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ptbench.errors import BadInput
from ptbench.files import write_whole

Line = dict[str, Any]

ROW_NAME = ("dataset", "model", "method", "budget", "seed")
CURVE_COLUMNS = (*ROW_NAME, "optimizer", "epochs", "members", "accuracy", "nll", "ece", "config")
PREDICTION_COLUMNS = (*ROW_NAME, "config", "bin_images", "bin_correct", "bin_confidence", "resampled")
UNFINISHED_COLUMNS = (*ROW_NAME, "kind", "optimizer")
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

RESAMPLES = 500  # numbers in a cell of `resampled`; their standard deviation is then good to 3%

# A spreadsheet would take a label that begins like this for a formula, so it is written after an apostrophe.
TEXT_COLUMNS = ("dataset", "method", "reference", "note")
GUARDED_STARTS = ("=", "+", "-", "@", "'")

SEPARATORS = ",;\t"
DECIMAL = re.compile(r"-?\d+([.,])\d+([eE][-+]?\d+)?")


class Result(NamedTuple):
    summary: Line
    curve: list[Line]
    predictions: Line  # empty if there are none


def read_lines(path: Path, columns: Iterable[str]) -> list[Line]:
    """The lines of a file that must have these columns, or none if there is no file."""
    if not path.exists():
        return []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            separator = max(SEPARATORS, key=file.readline().count)  # a spreadsheet's depends on its language
            file.seek(0)
            header, *rows = [row for row in csv.reader(file, delimiter=separator) if any(map(str.strip, row))] or [[]]
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{path}: cannot be read as CSV in UTF-8: {error}") from error
    header = [name.strip() for name in header]
    if missing := [column for column in columns if column not in header]:
        raise BadInput(f"{path}: the first line must name the columns; it lacks {', '.join(missing)}")
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise BadInput(f"{path}: more than one column is named {repeated[0]}; remove or rename the others")
    lines = []
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise BadInput(f"{path}: row {number} does not have one cell for each column")
        lines.append(line := dict(zip(header, row, strict=True)))
        for column in TEXT_COLUMNS:
            if line.get(column, "").startswith("'") and line[column][1:].startswith(GUARDED_STARTS):
                line[column] = line[column][1:]
    if separator != ",":
        _replace_decimal_commas(lines, path)
    return lines


def _replace_decimal_commas(lines: list[Line], path: Path) -> None:
    """Unless the file has decimal points too, for then 1,250 may be either of two numbers."""
    examples: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        for column, cell in line.items():
            if column not in TEXT_COLUMNS and (match := DECIMAL.fullmatch(cell)):
                examples.setdefault(match[1], f"row {number} has {cell} in {column}")
                line[column] = cell.replace(",", ".")
    if len(examples) > 1:
        raise BadInput(
            f"{path}: {' and '.join(examples.values())}; use one decimal mark, and no separator of thousands"
        )


def is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def write_lines(path: Path, columns: Iterable[str], lines: list[Line]) -> None:
    write_whole(path, as_csv(columns, lines))


def as_csv(columns: Iterable[str], lines: list[Line]) -> bytes:
    """Columns that the lines have beyond the given ones follow those."""
    names, text = dict.fromkeys([*columns, *(column for line in lines for column in line)]), io.StringIO()
    writer = csv.DictWriter(text, list(names), lineterminator="\n")
    writer.writeheader()
    for line in lines:
        guarded = [column for column in TEXT_COLUMNS if line.get(column, "").startswith(GUARDED_STARTS)]
        writer.writerow(line | {column: f"'{line[column]}" for column in guarded})
    return text.getvalue().encode()
