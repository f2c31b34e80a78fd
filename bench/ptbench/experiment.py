"""A suite bound to a machine and to folders: what is left to do, and doing it."""

import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from ptbench.data.source import load
from ptbench.describe.run import Run
from ptbench.errors import Damaged
from ptbench.jobs import Job, keep_for_other_slices, make_jobs
from ptbench.plan import Row, make_rows, source_of
from ptbench.progress import Display
from ptbench.results.collect import collect, is_stored, lacks_columns, lacks_corrupted
from ptbench.results.csv_files import Result
from ptbench.results.folder import ResultsFolder, entry_id
from ptbench.results.row_files import RowId
from ptbench.results.trials import TrialsFile
from ptbench.store.runs import Need, Store
from ptbench.suites.suite import Suite
from ptbench.training.memory import workers_that_fit
from ptbench.training.placement import each_device, native_precision, place
from ptbench.training.scheduler import Scheduler
from ptbench.tuning.grid import FIRST_POWERS
from ptbench.tuning.tuner import Tuner

# Finished rows are written as training goes on, but no more often than this, and in a hundredth of the time at most.
SECONDS_BETWEEN_WRITING = 60.0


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
        self.suite, self.fresh, self.sliced = suite, fresh_store is not None, bool(only)
        precision, entries = native_precision(device), suite.select(only)
        self.store = Store(fresh_store or results / "runs")
        sources = {source_of(entry, data) for entry in {each.dataset: each for each in entries}.values()}
        most_workers = workers_that_fit(sources, each_device(device))
        self.tuner = Tuner(suite, entries, data, precision)
        self.rows_of = partial(make_rows, suite, data=data, auto_precision=precision, chosen=self.tuner.choice)
        self.rows = self.rows_of(entries)
        self.jobs = make_jobs([*self.tuner.first_rows, *self.rows])
        first_trials = len(FIRST_POWERS) * sum(entry.seed == 0 for entry in suite.entries if entry.search)
        self.placement = place(device, self.jobs, len(suite.entries) + first_trials, most_workers)
        fingerprints = {row.entry.dataset: load(row.source).fingerprint for row in self.rows}
        self.folder = ResultsFolder(results / suite.name, suite, fingerprints)
        self.trials = TrialsFile(self.folder.path, suite, self.tuner.fingerprints)
        written_trials = self.trials.current()
        self.tuner.remember([] if self.fresh else written_trials)
        self.failures, self.step_seconds = 0, 0.0
        self._collected: dict[RowId, Result] = {}
        self.plan()
        self._at_first = self.open_jobs, self.epochs_left

    def plan(self) -> None:
        """Find what is left to do. Once trials have been trained, that is more trials or the rows that waited."""
        if self.tuner.searches:
            self.tuner.advance(self.store)
            self.rows = self.rows_of(row.entry for row in self.rows)
            self.jobs = make_jobs([*self.tuner.rows(), *self.rows])
            self.folder.rates = self.tuner.rates()
        written = self.folder.current()
        self.rows_in_folder = len(written)
        self.written = {} if self.fresh else written
        self.open_rows = [row for row in self.rows if self._is_open(row)]
        waiting = [row for row in self.open_rows if row.is_waiting]
        self.open_searches = list({search: None for row in waiting if (search := self.tuner.of(row.entry))})
        ready = [row for search in self.open_searches for row in search.open_rows]
        ready += [row for row in self.open_rows if not row.is_waiting]
        self.open_jobs = make_jobs(ready) if self.written or self.tuner.searches else self.jobs
        self.pending = self.store.pending(self.open_jobs)
        self.epochs_left = self._epochs(self.pending)
        self.waiting_jobs = make_jobs(waiting)
        if self.sliced and Need.TRAINING in self.pending.values():
            keep_for_other_slices(self.pending, self.suite, self.rows, self.rows_of)

    def _is_open(self, row: Row) -> bool:
        """A written row is opened again only to gain columns from its own stored runs, and never to be trained."""
        if (written := self.written.get(entry_id(row.entry))) is None:
            return True
        if row.is_waiting or not lacks_columns(row, written) or not is_stored(row, written.summary, self.store):
            return False
        return Need.TRAINING not in self.store.pending(make_jobs([row])).values()

    def is_stuck(self) -> bool:
        """Whether there were epochs to train, and none of the pending work has reached the store since."""
        jobs, epochs = self._at_first
        return any(epochs.values()) and self._epochs(self.store.pending(jobs)) == epochs

    def _epochs(self, needs: dict[Job, Need]) -> dict[Job, int]:
        left = {job: job.epochs if need is Need.TRAINING else 0 for job, need in needs.items()}
        for job in left:
            if left[job] and (record := self.store.resumable(job)):
                left[job] = max(job.epochs - len(record.seconds), 0)
        return left

    def set_aside_damaged(self) -> list[Damaged]:
        """Look through the runs of the open rows. What is damaged there is missing from then on."""
        self.plan()
        if found := [each for job in self.open_jobs for each in self.store.set_aside_damaged(job.run)]:
            self.plan()
        return found

    def train(self, deadline: float = math.inf, trials_only: bool = False) -> None:
        """Trials come first, so that each run of the rows knows all that is asked of it before it is trained."""
        with Scheduler(self.store, self.placement) as scheduler:
            try:
                while time.monotonic() < deadline and (trials := self._next_trials(scheduler.failed)):
                    rates = len(self.open_searches)
                    self._round(scheduler, trials, deadline, f"Tuning {rates} rate{'s' * (rates > 1)}")
                    self.plan()
                    self.trials.add(self.tuner.lines())
                jobs = [job for job in self.pending if not job.source.trial and not trials_only]
                self._round(scheduler, jobs, deadline, "Training the rows" if self.tuner.searches else "")
            finally:
                self.failures = len(scheduler.failed)
                self.step_seconds += scheduler.step_seconds

    def _next_trials(self, failed: set[Job]) -> list[Job]:
        """One that failed is not tried again, and its search stays open."""
        given_up = {job.run.key for job in failed}
        return [job for job in self.pending if job.source.trial and job.run.key not in given_up]

    def _round(self, scheduler: Scheduler, jobs: list[Job], deadline: float, title: str) -> None:
        due = time.monotonic() + SECONDS_BETWEEN_WRITING

        def write_when_due() -> None:
            nonlocal due
            if due < (started := time.monotonic()) < deadline - SECONDS_BETWEEN_WRITING:
                with suppress(OSError):  # the last writing says why
                    self._write_rows(deadline, busy={job.run for job in scheduler.unfinished})
                due = started + max(SECONDS_BETWEEN_WRITING, 100 * (time.monotonic() - started))

        with Display({job: self.epochs_left[job] for job in jobs}) as display:
            if title and jobs and time.monotonic() < deadline:
                display.say(f"{title}: {len(jobs)} run{'s' * (len(jobs) > 1)}")
            scheduler.run(jobs, display, deadline, write_when_due)

    def write_results(self, deadline: float = math.inf) -> int:
        """Write every row that the store completes, and return how many of the chosen rows remain open.

        Corrupted images are many, so after the deadline a row is written without them, and stays open.
        """
        if self.open_searches:
            self.plan()  # for the trials of a round that was interrupted
        self.trials.add(self.tuner.lines())
        return self._write_rows(deadline)

    def _write_rows(self, deadline: float, busy: Collection[Run] = ()) -> int:
        """Rows with a member in a `busy` run are left for later."""
        unscored = {
            job.run for job in self.pending if job.corruptions and self.store.need(job, False) is Need.EVALUATION
        }
        opened = {entry_id(row.entry) for row in self.open_rows}
        for_now, still_open = [], 0
        for row in self.rows:
            written = self.written.get(entry_id(row.entry))
            if entry_id(row.entry) in self._collected or (
                written and written.curve and entry_id(row.entry) not in opened
            ):
                continue
            if row.is_waiting or any(member.run in busy for member in row.members):
                still_open += not written
                continue
            put_off = bool(row.corrupted) and (
                time.monotonic() > deadline or any(member.run in unscored for member in row.members)
            )
            result = None
            with suppress(Damaged):
                result = collect(replace(row, corrupted=None) if put_off else row, self.store)
            if result and put_off:
                for_now.append(result)
            elif result:
                self._collected[entry_id(row.entry)] = result
            still_open += put_off or not (result or written)
        self.rows_in_folder = self.folder.add([*self._collected.values(), *for_now])
        return still_open

    def rows_without_corrupted(self) -> list[Row]:
        """The written rows that lack the scores on corrupted images that were asked of them."""
        asked = {entry_id(row.entry): row for row in self.rows if row.corrupted}
        written = self.folder.current() if asked else {}
        return [row for name, row in asked.items() if name in written and lacks_corrupted(row, written[name].summary)]
