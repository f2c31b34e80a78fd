"""The searches of one command: their trials, written, stored or still to train, and the rates that they chose."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from ptbench.data.source import load
from ptbench.describe.run import Precision
from ptbench.errors import Damaged
from ptbench.plan import Choice, Row, make_rows, source_of
from ptbench.results.collect import collect_trial
from ptbench.results.csv_files import Line
from ptbench.results.folder import entry_id
from ptbench.results.row_files import RowId
from ptbench.results.trials import search_id
from ptbench.store.runs import Store
from ptbench.suites.entry import Entry
from ptbench.suites.suite import Suite
from ptbench.tuning.grid import DIVERGED, FIRST_POWERS, Outcome, guessing_accuracy, search


class Search:
    """For the rate of one data set, model, method and budget. Making one checks that its trials can be trained."""

    def __init__(self, entry: Entry, suite: Suite, data: Path, precision: Precision) -> None:
        self.entry, self.data = entry, data
        self.make_rows = partial(make_rows, suite, data=data, auto_precision=precision)
        self.rows: dict[int, list[Row]] = {}  # by power, one for each of the trials' seeds
        self.lines: dict[tuple[int, int], Line] = {}  # of the finished trials, by power and seed
        self.first_rows = [row for power in FIRST_POWERS for row in self._rows(power)]
        self.dataset = load(self.first_rows[0].source)
        self.open_rows: list[Row] = []
        self.choice: Choice | None = None

    def remember(self, line: Line) -> None:
        """Take a written trial as finished, whether or not its runs are stored."""
        self.lines[round(math.log2(float(line["lr"]) / self.entry.train.rate)), round(float(line["seed"]))] = line

    def advance(self, store: Store) -> None:
        """Take in the trials that the store completes, and settle which are open or which rate has won."""
        labels = self.dataset.scored.labels
        grid = search(partial(self._outcome, store), guessing_accuracy(int(np.bincount(labels).max()), len(labels)))
        trials = [(power, row) for power in grid.powers for row in self._rows(power)]
        self.open_rows = [row for power, row in trials if (power, row.entry.seed) not in self.lines]
        for (power, _), line in self.lines.items():
            line["chosen"] = power == grid.winner
        if grid.winner is not None:
            self.choice = Choice(
                lr=self._rate(grid.winner),
                trials=len(trials),
                epochs=round(sum(float(self.lines[power, row.entry.seed]["epochs"]) for power, row in trials), 6),
                at_edge=grid.winner in (grid.powers[0], grid.powers[-1]),
            )

    def written(self) -> list[Line]:
        return [line for _, line in sorted(self.lines.items())]

    def _rate(self, power: int) -> float:
        return math.ldexp(self.entry.train.rate, power)

    def _rows(self, power: int) -> list[Row]:
        if power not in self.rows:
            self.rows[power] = self.make_rows(self.entry.trials(self._rate(power)))
        return self.rows[power]

    def _outcome(self, store: Store, power: int) -> Outcome | None:
        """The mean over the trials' seeds. A rate at which any of them diverges is as bad as can be."""
        names = {(power, row.entry.seed): row for row in self._rows(power)}
        for name, row in names.items():
            with suppress(Damaged):
                if name not in self.lines and (line := collect_trial(row, store)):
                    share = len(self.dataset.train) / len(load(source_of(self.entry, self.data)).train)
                    self.lines[name] = line | {"epochs": round(share * line["epochs"], 6), "config": self.entry.config}
        if not names.keys() <= self.lines.keys():
            return None
        lines = [self.lines[name] for name in names]
        if any(line["status"] == "diverged" for line in lines):
            return DIVERGED
        return Outcome(*(round(fmean(float(line[score]) for line in lines), 6) for score in Outcome._fields))


class Tuner:
    def __init__(self, suite: Suite, entries: Iterable[Entry], data: Path, precision: Precision) -> None:
        tuned = {entry_id(entry.search): entry.search for entry in entries if entry.search}
        self.searches = {name: Search(entry, suite, data, precision) for name, entry in tuned.items()}
        self.first_rows = [row for each in self.searches.values() for row in each.first_rows]
        self.fingerprints = {each.entry.dataset: each.dataset.fingerprint for each in self.searches.values()}

    def remember(self, lines: Iterable[Line]) -> None:
        for line in lines:
            if search_id(line) in self.searches:
                self.searches[search_id(line)].remember(line)

    def advance(self, store: Store) -> None:
        for each in self.searches.values():
            if each.choice is None:
                each.advance(store)

    def of(self, entry: Entry) -> Search | None:
        return self.searches.get(entry_id(entry.search)) if entry.search else None

    def choice(self, entry: Entry) -> Choice | None:
        return each.choice if (each := self.of(entry)) else None

    def rows(self) -> list[Row]:
        """Every trial so far, finished or not."""
        return [row for each in self.searches.values() for rows in each.rows.values() for row in rows]

    def rates(self) -> dict[RowId, float]:
        return {name: each.choice.lr for name, each in self.searches.items() if each.choice}

    def lines(self) -> dict[RowId, list[Line]]:
        return {name: each.written() for name, each in self.searches.items() if each.lines}
