"""A suite's results folder, where the rows of separate commands add up."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from ptbench.results.csv_files import (
    CURVE_COLUMNS,
    PREDICTION_COLUMNS,
    ROW_NAME,
    SUMMARY_COLUMNS,
    UNFINISHED_COLUMNS,
    Line,
    Result,
    is_number,
    read_lines,
    write_lines,
)
from ptbench.suites.suite import Entry, Suite

RowId = tuple[str, ...]


def entry_id(entry: Entry) -> RowId:
    return entry.dataset, entry.model, entry.label, str(entry.budget), str(entry.seed), entry.config


def line_id(line: Line) -> RowId:
    return tuple(str(line[column]) for column in (*ROW_NAME, "config"))


class ResultsFolder:
    def __init__(self, path: Path, suite: Suite, fingerprints: Mapping[str, str]) -> None:
        """`fingerprints` has the data sets that this command loaded."""
        self.path, self.suite, self.fingerprints = path, suite, fingerprints
        self.rates: Mapping[RowId, float] = {}  # what this command's searches chose

    def current(self) -> dict[RowId, Result]:
        """The written rows whose configuration and data are still the suite's."""
        return self._read()[0]

    def add(self, results: list[Result]) -> int:
        """Write these rows in among the current ones, in the suite's order, and return how many there are now."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / "results.lock"):
            rows, outdated = self._read()
            if outdated:
                superseded = self.path / "superseded.csv"
                write_lines(superseded, SUMMARY_COLUMNS, read_lines(superseded, ()) + outdated)
            rows |= {line_id(result.summary): result for result in results}
            ordered = [rows[each] for each in map(entry_id, self.suite.entries) if each in rows]
            predictions = [row.predictions for row in ordered if row.predictions]
            self._write_if_any("predictions.csv", PREDICTION_COLUMNS, predictions)
            write_lines(self.path / "curves.csv", CURVE_COLUMNS, [point for row in ordered for point in row.curve])
            write_lines(self.path / "summary.csv", SUMMARY_COLUMNS, self._with_suite(ordered))
            unfinished = [_unfinished(entry) for entry in self.suite.entries if entry_id(entry) not in rows]
            self._write_if_any("unfinished.csv", UNFINISHED_COLUMNS, unfinished)
        return len(ordered)

    def _with_suite(self, rows: list[Result]) -> list[Line]:
        """Their lines of summary.csv, with what a report needs to know of the suite."""
        suite = self.suite
        configs = {label: entry.label_config for label, entry in {each.label: each for each in suite.entries}.items()}
        about = {"reference": suite.reference, "suite_rows": len(suite.entries), "note": suite.note}
        about["suite_command"] = suite.command
        return [row.summary | about | {"label_config": configs[row.summary["method"]]} for row in rows]

    def _write_if_any(self, name: str, columns: Sequence[str], lines: list[Line]) -> None:
        if lines:
            write_lines(self.path / name, columns, lines)
        else:
            (self.path / name).unlink(missing_ok=True)

    def _read(self) -> tuple[dict[RowId, Result], list[Line]]:
        wanted = {entry_id(entry): entry for entry in self.suite.entries}
        rows: dict[RowId, Result] = {}
        outdated = []
        for line in read_lines(self.path / "summary.csv", SUMMARY_COLUMNS):
            entry = wanted.get(line_id(line))
            if entry and has_data(line, self.fingerprints) and self._has_chosen_rate(entry, line):
                rows[line_id(line)] = Result(line, [], {})
            else:
                outdated.append(line)
        for point in read_lines(self.path / "curves.csv", CURVE_COLUMNS):
            if line_id(point) in rows:
                rows[line_id(point)].curve.append(point)
        for line in read_lines(self.path / "predictions.csv", PREDICTION_COLUMNS):
            if line_id(line) in rows:
                rows[line_id(line)].predictions.update(line)
        return rows, outdated

    def _has_chosen_rate(self, entry: Entry, line: Line) -> bool:
        """Tuning again may choose otherwise, and the seeds of one row must share their rate."""
        rate = self.rates.get(entry_id(entry.search)) if entry.search else None
        # Rates lie a factor of two apart, and a spreadsheet may have rounded this one.
        return rate is None or (is_number(line["lr"]) and math.isclose(float(line["lr"]), rate, rel_tol=0.1))


def _unfinished(entry: Entry) -> Line:
    return dict(zip(ROW_NAME, entry_id(entry), strict=False)) | {"kind": entry.kind, "optimizer": entry.train.optimizer}


def has_data(line: Line, fingerprints: Mapping[str, str]) -> bool:
    """A line of a data set that this command did not load is taken on trust."""
    return bool(fingerprints.get(line["dataset"], line["data"]) == line["data"])
