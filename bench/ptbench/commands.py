"""What `ptbench run` and `ptbench plan` do and say."""

import functools
import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from rich.filesize import decimal

from ptbench.data import corrupted
from ptbench.data.source import load
from ptbench.durations import format_duration
from ptbench.errors import Damaged, DataUnavailable, Exit
from ptbench.experiment import Experiment
from ptbench.flops import train_flops
from ptbench.jobs import Job
from ptbench.notes import notes
from ptbench.plan import Row
from ptbench.results import row_files
from ptbench.startup import lasting
from ptbench.store.runs import Need
from ptbench.training.estimate import estimate_bytes, estimate_seconds, work_epochs
from ptbench.training.placement import hardware

STANDARD_SECONDS = 3600

# What a time limit leaves for the report, and for combining the members' logits.
REPORT_SECONDS = 4.0
SECONDS_PER_LOGIT = 1e-7
LAST_FIGURE_SECONDS = 1.0  # of the report's, to finish a figure and write the pages


def choose(prepare: Callable[[str], Experiment], device: torch.device) -> Experiment:
    """The largest built-in suite that suits this machine, for a command that names none."""
    try:
        reason = "training is on the CPU"
        if device.type != "cpu":
            standard = prepare("standard")
            seconds = _whole_suite_seconds(standard)
            if seconds <= STANDARD_SECONDS:
                print(f"Chose the suite standard: this GPU should finish it in {format_duration(seconds)} or less.")
                return standard
            reason = "this GPU cannot finish standard within an hour"
        quick = prepare("quick")
        print(f"Chose the suite quick, because {reason}.")
        return quick
    except DataUnavailable as error:
        print(f"{error}\nChose the suite demo, which needs no download.")
        return prepare("demo")


def _whole_suite_seconds(experiment: Experiment) -> float:
    try:
        return estimate_seconds({job: work_epochs(job, job.epochs) for job in experiment.jobs}, experiment.placement)
    except torch.OutOfMemoryError:
        return math.inf


def describe_work(experiment: Experiment) -> None:
    needs = [*experiment.pending.values(), *[Need.TRAINING] * len(experiment.waiting_jobs)]
    print(
        f"{experiment.suite.name}: {len(experiment.rows)} rows from {len(experiment.jobs)} distinct runs, "
        f"on {hardware(experiment.placement.device)}\n"
        f"Runs to train: {needs.count(Need.TRAINING)} ({sum(_epochs_left(experiment).values())} epochs); "
        f"to evaluate from stored weights: {needs.count(Need.EVALUATION)}; "
        f"already done: {len(experiment.jobs) - len(needs)}"
    )
    for note in dict.fromkeys(notes(experiment)):
        print(note)


def _epochs_left(experiment: Experiment) -> dict[Job, int]:
    return experiment.epochs_left | {job: job.epochs for job in experiment.waiting_jobs}


def describe_time(experiment: Experiment, seconds: float) -> None:
    if experiment.step_seconds:
        print(f"Took {format_duration(seconds)}, {experiment.step_seconds / seconds:.0%} of it in training steps.")


def plan(experiment: Experiment) -> None:
    describe_work(experiment)
    epochs = sum(job.epochs * job.run.epoch_cost for job in experiment.jobs)
    flops = sum(train_flops(job.run, job.epochs) for job in experiment.jobs)
    print(f"Full cost, with shared runs counted once: {round(epochs, 1):,.12g} epochs, {flops:.2e} FLOPs")
    training = [job for job, need in experiment.pending.items() if need is Need.TRAINING]
    if again := [job for job in training if experiment.store.record(job.run)]:
        print(f"{len(again)} of the runs to train are stored, but weights that are needed now are missing.")
    training += experiment.waiting_jobs
    images = _corrupted_images(experiment)
    if training or images:
        work = {job: work_epochs(job, count, images[job]) for job, count in _epochs_left(experiment).items()}
        logit_bytes = sum(4 * count * job.run.model.classes for job, count in images.items())
        print(f"Estimated time: {format_duration(estimate_seconds(work, experiment.placement))}")
        print(f"Estimated disk: {decimal(sum(map(estimate_bytes, training)) + logit_bytes)}")


def _corrupted_images(experiment: Experiment) -> Counter[Job]:
    """How many each job has yet to score."""
    images: Counter[Job] = Counter()
    for job in _epochs_left(experiment):
        if job.corruptions:
            sets = len(job.members) * len(job.corruptions)
            if experiment.pending.get(job) is Need.EVALUATION and (record := experiment.store.record(job.run)):
                sets = sum(name in job.corruptions for _, name in experiment.store.unscored(job, record))
            images[job] = sets * len(corrupted.survey(job.source).labels)
    return images


def run(experiment: Experiment, reports: Path, limit: float = math.inf) -> Exit:
    """`limit` is the reading of `time.monotonic` by which the command has to end."""
    _renderer()  # its import belongs to the start, and not to the time that is left for the report
    status = train(experiment, limit)
    report(experiment, reports, limit)
    return status


def train(experiment: Experiment, limit: float = math.inf) -> Exit:
    """Train what is missing and write the rows."""
    describe_work(experiment)
    still_open, damaged = _attempt(experiment, limit)
    if damaged:
        print(*damaged, "What was damaged is set aside, and made again.", sep="\n")
        still_open, _ = _attempt(experiment, limit)
    if still_open:
        trouble = f"{experiment.failures} of the runs failed" if experiment.failures else "Stopped early"
        print(f"\n{trouble}: {len(experiment.rows) - still_open} of {len(experiment.rows)} rows are finished.", end=" ")
        print("--fresh keeps no runs, so it cannot resume." if experiment.fresh else "Run again to continue.")
        if limit < math.inf and not experiment.failures and experiment.is_stuck():
            print("No epoch was saved: the time limit has to cover start-up and one whole epoch.")
    elif lacking := len(experiment.rows_without_corrupted()):
        print(f"{lacking} of the rows have no scores on these corrupted images, since their weights are not stored.")
    if experiment.failures:
        return Exit.FAILED
    return Exit.UNFINISHED if still_open else Exit.COMPLETE


def _attempt(experiment: Experiment, limit: float) -> tuple[int, list[Damaged]]:
    """Train and write the rows. Returns how many are still open, and the damaged files that stood in their way."""
    deadline, stopped = limit - _closing_seconds(experiment, limit), True
    with suppress(KeyboardInterrupt):
        experiment.train(deadline)
        stopped = time.monotonic() >= deadline
    still_open = experiment.write_results(limit - REPORT_SECONDS)
    return still_open, experiment.set_aside_damaged() if still_open and not stopped else []


def tune(experiment: Experiment) -> Exit:
    """Train and write the trials, and leave the rows to later commands."""
    experiment.train(trials_only=True)
    return Exit.FAILED if experiment.open_searches else Exit.COMPLETE


def report(experiment: Experiment, reports: Path, limit: float) -> None:
    if experiment.rows_in_folder:
        print(f"Results: {experiment.folder.path}")
        with row_files.lock(experiment.folder.path):  # so that the last report of several commands has all their rows
            _renderer()([experiment.folder.path], reports / experiment.suite.name, deadline=limit - LAST_FIGURE_SECONDS)


@functools.cache
@lasting()
def _renderer() -> Callable[..., None]:
    from ptbench.report.render import render  # slow to import, and of no use to a plan

    return render


def _closing_seconds(experiment: Experiment, limit: float) -> float:
    logits = sum(len(row.members) * _images(row) * load(row.source).classes for row in experiment.open_rows)
    # Only rows that are trained in the time get combined, which is far quicker than training them.
    return REPORT_SECONDS + min(logits * SECONDS_PER_LOGIT, max(limit - time.monotonic(), 0) / 10)


def _images(row: Row) -> int:
    return len(load(row.source).scored) + len(load(row.source).seen) + (row.corrupted.images if row.corrupted else 0)
