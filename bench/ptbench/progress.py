"""Showing the current runs and the time left: live on a terminal, and as plain lines anywhere else."""

import time
from collections.abc import Mapping
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from ptbench.durations import format_duration
from ptbench.flops import epoch_flops
from ptbench.jobs import Job

QUIET_SECONDS = 30


class Display:
    def __init__(self, epochs: Mapping[Job, int], console: Console | None = None) -> None:
        """`epochs` has the epochs that each job has still to train."""
        self.console = console or Console()
        self.live = self.console.is_interactive
        self.left = dict(epochs)
        self.runs = len(epochs)
        self.flops = self.flops_left = sum(count * epoch_flops(job.run) for job, count in epochs.items())
        self.flops_done = 0
        self.first_step: float | None = None
        self.last_line = time.monotonic()
        self.bars = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True)),
            BarColumn(12),
            TextColumn("{task.fields[state]}"),
            console=self.console,
            transient=True,
            expand=True,
            refresh_per_second=2,
        )
        self.overall = self.bars.add_task(f"0 of {self.runs} runs", total=self.flops, state="starting")
        self.current: dict[Job, TaskID] = {}

    def __enter__(self) -> Self:
        if self.live:
            self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.live:
            self.bars.stop()

    def say(self, text: str) -> None:
        self.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.last_line = time.monotonic()

    def started(self, job: Job) -> None:
        if job not in self.current:
            self.current[job] = self.bars.add_task(job.title, total=job.epochs, state="starting")

    def reached(self, job: Job, epochs: int) -> None:
        self.first_step = self.first_step or time.monotonic()
        self._count(job, min(max(job.epochs - epochs, 0), self.left[job]), trained=True)
        state = f"epoch {epochs + 1} of {max(job.epochs, epochs + 1)}"
        self.bars.update(self.current[job], completed=epochs, state=state)
        if not self.live and time.monotonic() - self.last_line > QUIET_SECONDS:
            self.say(f"{job.title}: {state}; {self._time_left()}")

    def ended(self, job: Job, trouble: str | None = None) -> None:
        self._count(job, 0, trained=job in self.current and not trouble)
        del self.left[job]
        if job in self.current:
            self.bars.remove_task(self.current.pop(job))
        count = f"{self.runs - len(self.left)} of {self.runs}"
        self.bars.update(self.overall, description=f"{count} runs")
        if trouble:
            self.say(f"[{count}] {job.title}: {trouble}")
        elif not self.live:
            self.say(f"[{count}] {job.title}: done" + (f"; {self._time_left()}" if self.left else ""))

    def _count(self, job: Job, left: int, trained: bool) -> None:
        flops = (self.left[job] - left) * epoch_flops(job.run)
        self.left[job] = left
        self.flops_left -= flops
        self.flops_done += flops if trained else 0
        self.bars.update(self.overall, completed=self.flops - self.flops_left, state=self._time_left())

    def _time_left(self) -> str:
        if self.first_step is None or not self.flops_done:
            return "time left unknown"
        return f"about {format_duration((time.monotonic() - self.first_step) * self.flops_left / self.flops_done)} left"
