"""A suite bound to a machine and to folders: what is left to do, and doing it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ptbench.data.source import load
from ptbench.plan import Job, Row, keep_for_other_slices, make_jobs, make_rows
from ptbench.progress import Display
from ptbench.results.collect import collect, is_stored, lacks_columns
from ptbench.results.folder import ResultsFolder, entry_id
from ptbench.store import Need, Store
from ptbench.suites.suite import Suite
from ptbench.training.placement import native_precision, place
from ptbench.training.scheduler import Scheduler


class Experiment:
    """Making one checks all the input, and neither trains nor writes results."""

    def __init__(
        self,
        suite: Suite,
        device: torch.device,
        data: Path,
        results: Path,
        only: Sequence[str] = (),
        fresh_store: Path | None = None,
    ) -> None:
        self.suite, self.fresh = suite, fresh_store is not None
        precision = native_precision(device)
        self.rows = make_rows(suite, suite.select(only), data, precision)
        self.jobs = make_jobs(self.rows)
        self.placement = place(device, self.jobs, len(suite.entries))
        self.store = Store(fresh_store or results / "runs")
        fingerprints = {row.entry.dataset: load(row.source).fingerprint for row in self.rows}
        self.folder = ResultsFolder(results / suite.name, suite, fingerprints)

        written = self.folder.current()
        self.rows_in_folder = len(written)
        self.written = {} if self.fresh else written
        self.open_rows = [row for row in self.rows if self._is_open(row)]
        self.open_jobs = make_jobs(self.open_rows) if self.written else self.jobs
        self.pending = self.store.pending(self.open_jobs)
        self.epochs_left = self._epochs(self.pending)
        self.failures, self.step_seconds = 0, 0.0
        if only and Need.TRAINING in self.pending.values():
            keep_for_other_slices(self.pending, suite, self.rows, data, precision)

    def _is_open(self, row: Row) -> bool:
        """A written row is opened again only to gain columns from its own stored runs, and never to be trained."""
        if (written := self.written.get(entry_id(row.entry))) is None:
            return True
        if not lacks_columns(row, written.summary) or not is_stored(row, written.summary, self.store):
            return False
        return Need.TRAINING not in self.store.pending(make_jobs([row])).values()

    def is_stuck(self) -> bool:
        """Whether there were epochs to train, and none of the pending work has reached the store since."""
        return any(self.epochs_left.values()) and self._epochs(self.store.pending(self.open_jobs)) == self.epochs_left

    def _epochs(self, needs: dict[Job, Need]) -> dict[Job, int]:
        left = {job: job.epochs if need is Need.TRAINING else 0 for job, need in needs.items()}
        for job in left:
            if left[job] and (record := self.store.resumable(job)):
                left[job] = max(job.epochs - len(record.seconds), 0)
        return left

    def train(self, deadline: float = math.inf) -> None:
        with Display(self.epochs_left) as display:
            scheduler = Scheduler(self.pending, self.store, self.placement, display)
            try:
                scheduler.run(deadline)
            finally:
                self.failures, self.step_seconds = len(scheduler.failed), scheduler.step_seconds

    def write_results(self, deadline: float = math.inf) -> int:
        """Write every row that the store completes, and return how many of the chosen rows remain open.

        Corrupted images are many, so after the deadline a row is written without them, and stays open.
        """
        unscored = {
            job.run for job in self.pending if job.corruptions and self.store.need(job, False) is Need.EVALUATION
        }
        opened = {entry_id(row.entry) for row in self.open_rows}
        results, still_open = [], 0
        for row in self.rows:
            written = self.written.get(entry_id(row.entry))
            if written and written.curve and entry_id(row.entry) not in opened:
                continue
            put_off = bool(row.corrupted) and (
                time.monotonic() > deadline or any(member.run in unscored for member in row.members)
            )
            if result := collect(replace(row, corrupted=None) if put_off else row, self.store):
                results.append(result)
            still_open += put_off or not (result or written)
        self.rows_in_folder = self.folder.add(results)
        return still_open

    def rows_without_corrupted(self) -> int:
        """How many written rows lack the scores on corrupted images that were asked of them."""
        asked = {entry_id(row.entry): row for row in self.rows if row.corrupted}
        written = self.folder.current() if asked else {}
        return sum(lacks_columns(row, written[name].summary) for name, row in asked.items() if name in written)
