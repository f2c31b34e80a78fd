"""Handing jobs to worker processes until all are done or the time is up."""

import dataclasses
import math
import multiprocessing
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Self

import torch
from filelock import BaseFileLock, Timeout

from ptbench.jobs import Job
from ptbench.progress import Display
from ptbench.startup import start_worker
from ptbench.store.runs import Need, Store
from ptbench.training import interrupts, worker
from ptbench.training.placement import Placement
from ptbench.training.step import FastPathFailed


class _Worker:
    def __init__(self, store: Store, placement: Placement) -> None:
        context = multiprocessing.get_context("spawn")
        self.placement = placement
        self.jobs: dict[str, Job] = {}
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=start_worker, args=(other_end,))
        self.process.start()
        other_end.close()
        self.send((store, placement))

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # a dead worker is noticed when it is next heard
            self.connection.send(message)

    def accepts(self, job: Job) -> bool:
        """Runs side by side divide their seconds equally, which is fair only if their epochs are the same work."""
        alike = all(job.workload == each.workload for each in self.jobs.values())
        return alike and len(self.jobs) < self.placement.lanes_for(job.run.model)

    def stop(self) -> None:
        """Safe at any moment, since every file is replaced in one step."""
        self.process.kill()
        self.process.join()
        self.connection.close()


class Scheduler:
    """A context, in which workers stay from one round of jobs to the next."""

    display: Display

    def __init__(self, store: Store, placement: Placement) -> None:
        self.store, self.placement = store, placement
        self.waiting: list[Job] = []
        self.unfinished: set[Job] = set()
        self.failed: set[Job] = set()
        self.retried: set[Job] = set()  # each gets a process to itself
        self.step_seconds = 0.0
        self.workers: list[_Worker] = []
        self.locks: dict[Job, BaseFileLock] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for each in list(self.workers):
            self._retire(each)

    def run(
        self,
        jobs: Iterable[Job],
        display: Display,
        deadline: float = math.inf,
        meanwhile: Callable[[], None] | None = None,
    ) -> None:
        """`deadline` is a reading of `time.monotonic`. An epoch that is under way at that moment is given up.

        `meanwhile` is called often, at moments when the workers have all the work that they can take.
        """
        self.display, self.waiting = display, list(jobs)
        self.unfinished = set(self.waiting)
        while self.unfinished and time.monotonic() < deadline:
            self._dispatch()
            if meanwhile:
                meanwhile()
            timeout = min(max(deadline - time.monotonic(), 0), 0.5) if self.unfinished else 0
            ready = wait([each.connection for each in self.workers], timeout)
            for each in [each for each in self.workers if each.connection in ready]:
                self._hear(each)

    def _dispatch(self) -> None:
        for job in list(self.waiting):
            if len(self.locks) == len(self.placement.devices) * self.placement.workers * self.placement.lanes:
                return
            if any(parent in self.unfinished for parent in job.parents):
                continue
            if any(parent in self.failed for parent in job.parents):
                self.waiting.remove(job)
                self._close(job, "its parent failed")
                continue
            if (taker := self._taker(job)) is None:
                continue
            try:
                lock = self.store.lock(job.run)
                lock.acquire()
            except Timeout:
                continue  # another command is training it
            except OSError as error:
                self.waiting.remove(job)
                self._close(job, str(error))
                continue
            self.waiting.remove(job)
            self.locks[job] = lock
            if self.store.need(job) is Need.NOTHING:
                self._close(job)
                continue
            if not isinstance(taker, _Worker):
                with interrupts.held_back():  # until the worker is listed, and so will be stopped
                    self.workers.append(taker := _Worker(self.store, dataclasses.replace(self.placement, device=taker)))
            taker.jobs[job.run.key] = job
            taker.send(job)
            self.display.started(job)

    def _taker(self, job: Job) -> _Worker | torch.device | None:
        """An idle worker, or else a device with room for a new one, or else the least busy worker with a free lane."""
        if idle := next((each for each in self.workers if not each.jobs), None):
            return idle
        taken = Counter(each.placement.device for each in self.workers)
        if free := [device for device in self.placement.devices if taken[device] < self.placement.workers]:
            return free[0]
        willing = [each for each in self.workers if each.accepts(job) and not self.retried & {job, *each.jobs.values()}]
        return min(willing, key=lambda each: len(each.jobs), default=None)

    def _hear(self, sender: _Worker) -> None:
        try:
            message = sender.connection.recv()
        except (EOFError, ConnectionError):
            sender.process.join()
            message = worker.Crashed(f"its process ended with status {sender.process.exitcode}", killed=True)
        match message:
            case worker.Reached(key, epochs):
                self.display.reached(sender.jobs[key], epochs)
            case worker.Stepped(seconds):
                self.step_seconds += seconds / len(self.placement.devices)
            case worker.Finished(key):
                self._close(sender.jobs.pop(key))
            case worker.Crashed(reason, killed):
                jobs = self._retire(sender)
                for job in jobs:
                    # Of runs side by side, only one may be at fault, or they may only have been too much together.
                    if (killed or len(jobs) > 1) and job not in self.retried:
                        self.display.say(f"{job.title}: trying again alone, after: {reason.splitlines()[0]}")
                        self.retried.add(job)
                        self.waiting.insert(0, job)
                    else:
                        self._close(job, reason)
            case FastPathFailed():
                self.waiting[:0] = self._retire(sender)
                self._slow_down(message)

    def _slow_down(self, failure: FastPathFailed) -> None:
        if failure.stage == "compiling":
            slower, how = dataclasses.replace(self.placement, compiled=frozenset()), "uncompiled"
        else:
            slower, how = dataclasses.replace(self.placement, capture=False), "without a CUDA graph"
        if slower != self.placement:
            self.display.say(f"{failure.stage.capitalize()} failed, so training goes on {how} ({failure.reason})")
        self.placement = slower

    def _retire(self, leaver: _Worker) -> list[Job]:
        """Stop a worker and return the jobs that it had."""
        leaver.stop()
        self.workers.remove(leaver)
        for job in leaver.jobs.values():
            self.locks.pop(job).release()
        return list(leaver.jobs.values())

    def _close(self, job: Job, failure: str | None = None) -> None:
        if lock := self.locks.pop(job, None):
            lock.release()
        self.unfinished.remove(job)
        if failure is not None:
            self.failed.add(job)
            self.display.ended(job, f"failed: {failure}")
        elif (record := self.store.record(job.run)) is None:
            self.display.ended(job, "skipped, as its parent diverged")
        elif record.diverged:
            self.display.ended(job, f"diverged in epoch {len(record.seconds) + 1}")
        else:
            self.display.ended(job)
