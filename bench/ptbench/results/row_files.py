"""The files that hold a folder's rows between them, read and written together."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from filelock import BaseFileLock, FileLock

from ptbench.files import replacing
from ptbench.results.csv_files import (
    CURVE_COLUMNS,
    PREDICTION_COLUMNS,
    ROW_NAME,
    SUMMARY_COLUMNS,
    UNFINISHED_COLUMNS,
    Line,
    Result,
    as_csv,
    read_lines,
    write_lines,
)

RowId = tuple[str, ...]


def line_id(line: Line) -> RowId:
    return tuple(str(line[column]) for column in (*ROW_NAME, "config"))


def lock(folder: Path) -> BaseFileLock:
    """To be held from reading any of a suite's files until they are written."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / "results.lock")


def read_relabelled(path: Path, columns: Sequence[str], labels: Mapping[str, str]) -> list[Line]:
    lines = read_lines(path, columns)
    for line in lines:
        line["method"] = labels.get(line["method"], line["method"])
    return lines


def read_rows(folder: Path, labels: Mapping[str, str]) -> list[Result]:
    """`labels` replaces one spelling of a label with another."""
    rows = [Result(line, [], {}) for line in read_relabelled(folder / "summary.csv", SUMMARY_COLUMNS, labels)]
    by_id = {line_id(row.summary): row for row in rows}
    for point in read_relabelled(folder / "curves.csv", CURVE_COLUMNS, labels):
        if row := by_id.get(line_id(point)):
            row.curve.append(point)
    for line in read_relabelled(folder / "predictions.csv", PREDICTION_COLUMNS, labels):
        if row := by_id.get(line_id(line)):
            row.predictions.update(line)
    return rows


def write_rows(folder: Path, rows: Sequence[Result], unfinished: list[Line]) -> None:
    """No file is replaced until all are written, so a full disk leaves them as they were. summary.csv goes last."""
    files = {
        "summary.csv": (SUMMARY_COLUMNS, [row.summary for row in rows]),
        "curves.csv": (CURVE_COLUMNS, [point for row in rows for point in row.curve]),
        "predictions.csv": (PREDICTION_COLUMNS, [row.predictions for row in rows if row.predictions]),
        "unfinished.csv": (UNFINISHED_COLUMNS, unfinished),
    }
    absent = [name for name in ("predictions.csv", "unfinished.csv") if not files[name][1]]
    with ExitStack() as stack:
        for name, (columns, lines) in files.items():
            if name not in absent:
                stack.enter_context(replacing(folder / name)).write_bytes(as_csv(columns, lines))
    for name in absent:
        (folder / name).unlink(missing_ok=True)


def append_new(path: Path, columns: Sequence[str], lines: list[Line]) -> None:
    """Add those of the lines that the file does not have yet."""
    if lines:
        distinct = {frozenset(filter(all, each.items())): each for each in [*read_lines(path, ()), *lines]}
        write_lines(path, columns, list(distinct.values()))
