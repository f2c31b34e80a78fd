"""A suite's results folder, where the rows of separate commands add up."""

from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from ptbench.results.csv_files import CURVE_COLUMNS, ROW_NAME, SUMMARY_COLUMNS, Line, Result, read_lines, write_lines
from ptbench.suites.suite import Entry, Suite

RowId = tuple[str, ...]


def entry_id(entry: Entry) -> RowId:
    return entry.dataset, entry.model, entry.label, str(entry.budget), str(entry.seed), entry.config


def _line_id(line: Line) -> RowId:
    return tuple(str(line[column]) for column in (*ROW_NAME, "config"))


class ResultsFolder:
    def __init__(self, path: Path, suite: Suite, fingerprints: Mapping[str, str]) -> None:
        """`fingerprints` has the data sets that this command loaded. Rows of the others are taken on trust."""
        self.path, self.suite, self.fingerprints = path, suite, fingerprints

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
            rows |= {_line_id(result.summary): result for result in results}
            ordered = [rows[each] for each in map(entry_id, self.suite.entries) if each in rows]
            about = {"reference": self.suite.reference, "suite_rows": len(self.suite.entries), "note": self.suite.note}
            write_lines(self.path / "curves.csv", CURVE_COLUMNS, [point for row in ordered for point in row.curve])
            write_lines(self.path / "summary.csv", SUMMARY_COLUMNS, [row.summary | about for row in ordered])
        return len(ordered)

    def _read(self) -> tuple[dict[RowId, Result], list[Line]]:
        wanted = set(map(entry_id, self.suite.entries))
        rows: dict[RowId, Result] = {}
        outdated = []
        for line in read_lines(self.path / "summary.csv", SUMMARY_COLUMNS):
            if _line_id(line) in wanted and self.fingerprints.get(line["dataset"], line["data"]) == line["data"]:
                rows[_line_id(line)] = Result(line, [])
            else:
                outdated.append(line)
        for point in read_lines(self.path / "curves.csv", CURVE_COLUMNS):
            if _line_id(point) in rows:
                rows[_line_id(point)].curve.append(point)
        return rows, outdated
