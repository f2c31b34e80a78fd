"""trials.csv. Like a row, a written trial stays for as long as its settings and data are the suite's."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ptbench.errors import BadInput
from ptbench.results.csv_files import TRIAL_COLUMNS, Line, is_number, write_lines
from ptbench.results.folder import entry_id, has_data
from ptbench.results.row_files import RowId, append_new, line_id, lock, read_relabelled
from ptbench.suites.suite import Suite


def search_id(trial: Line) -> RowId:
    """That of the row of seed 0 whose rate the trial is for."""
    return line_id(trial | {"seed": 0})


def _further(ours: list[Line], written: list[Line]) -> list[Line]:
    return ours if len(ours) >= len(written) or any(line["chosen"] for line in ours) else written


class TrialsFile:
    def __init__(self, folder: Path, suite: Suite, fingerprints: Mapping[str, str]) -> None:
        """`fingerprints` are those of the trials' images, for the data sets that this command tunes on."""
        self.path, self.fingerprints, self.labels = folder / "trials.csv", fingerprints, suite.labels
        self.wanted = {entry_id(entry.search): None for entry in suite.entries if entry.search}

    def current(self) -> list[Line]:
        return [line for line in self._read() if self._is_current(line)]

    def add(self, searches: Mapping[RowId, list[Line]]) -> None:
        """Replace the trials of these searches."""
        if not searches and not self.path.exists():
            return
        with lock(self.path.parent):
            lines, others = self._read(), defaultdict(list)
            outdated = [line for line in lines if not self._is_current(line)]
            append_new(self.path.with_name("superseded_trials.csv"), TRIAL_COLUMNS, outdated)
            for line in filter(self._is_current, lines):
                others[search_id(line)].append(line)
            # Another command may have got further with one of them.
            ordered = [line for name in self.wanted for line in _further(searches.get(name, []), others[name])]
            write_lines(self.path, TRIAL_COLUMNS, ordered)

    def _is_current(self, line: Line) -> bool:
        return search_id(line) in self.wanted and has_data(line, self.fingerprints)

    def _read(self) -> list[Line]:
        lines = read_relabelled(self.path, TRIAL_COLUMNS, self.labels)
        for number, line in enumerate(lines, 1):
            for column in ("lr", "seed", "epochs", *["accuracy", "nll"] * (line["status"] != "diverged")):
                if not is_number(line[column]) or (column == "lr" and float(line[column]) <= 0):
                    raise BadInput(f"{self.path}: row {number} has no number in {column}; write it like 12.5")
        return lines
