"""A suite's results folder, where the rows of separate commands add up."""

import math
from collections.abc import Mapping
from pathlib import Path

from ptbench.results.csv_files import ROW_NAME, SUMMARY_COLUMNS, Line, Result, is_number
from ptbench.results.row_files import RowId, append_new, line_id, lock, read_rows, write_rows
from ptbench.suites.entry import Entry
from ptbench.suites.suite import Suite


def entry_id(entry: Entry) -> RowId:
    return entry.dataset, entry.model, entry.label, str(entry.budget), str(entry.seed), entry.config


class ResultsFolder:
    def __init__(self, path: Path, suite: Suite, fingerprints: Mapping[str, str]) -> None:
        """`fingerprints` has the data sets that this command loaded."""
        self.path, self.suite, self.fingerprints = path, suite, fingerprints
        self.rates: Mapping[RowId, float] = {}  # what this command's searches chose
        self.outdated: list[Line] = []  # the rows that were not current at the last reading

    def current(self) -> dict[RowId, Result]:
        """The written rows whose configuration and data are still the suite's."""
        wanted = {entry_id(entry): entry for entry in self.suite.entries}
        rows, self.outdated = {}, []
        for row in read_rows(self.path, self.suite.labels):
            entry = wanted.get(line_id(row.summary))
            if entry and has_data(row.summary, self.fingerprints) and self._has_chosen_rate(entry, row.summary):
                rows[line_id(row.summary)] = row
            else:
                self.outdated.append(row.summary)
        return rows

    def add(self, results: list[Result]) -> int:
        """Write these rows in among the current ones, in the suite's order, and return how many there are now."""
        with lock(self.path):
            rows = self.current() | {line_id(result.summary): result for result in results}
            append_new(self.path / "superseded.csv", SUMMARY_COLUMNS, self.outdated)
            ordered = [rows[each] for each in map(entry_id, self.suite.entries) if each in rows]
            unfinished = [_unfinished(entry) for entry in self.suite.entries if entry_id(entry) not in rows]
            write_rows(self.path, self._with_suite(ordered), unfinished)
        return len(ordered)

    def _with_suite(self, rows: list[Result]) -> list[Result]:
        """With what a report needs to know of the suite."""
        suite = self.suite
        configs = {label: entry.label_config for label, entry in {each.label: each for each in suite.entries}.items()}
        about = {"reference": suite.reference, "suite_rows": len(suite.entries), "note": suite.note}
        about["suite_command"] = suite.command
        return [
            row._replace(summary=row.summary | about | {"label_config": configs[row.summary["method"]]}) for row in rows
        ]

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
