"""What `ptbench run --slurm` does and says. It trains nothing itself, and the tasks do not need it to stay."""

import re
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ptbench import commands
from ptbench.describe.keys import digest
from ptbench.errors import Exit
from ptbench.experiment import Experiment
from ptbench.notes import notes
from ptbench.plan import Row
from ptbench.report.wording import counted
from ptbench.request import Request
from ptbench.results.folder import entry_id
from ptbench.slurm.cluster import Cluster, queued
from ptbench.slurm.tasks import divide, identify

LONGEST_PAUSE = 60.0  # seconds between questions to the queue


def run(request: Request, reports: Path, cluster: Cluster, limit: float) -> Exit:
    here, there = replace(request, device="cpu"), replace(request, device=cluster.device)
    experiment = here.prepare()  # checks the input, and downloads what a node without a network could not
    for note in dict.fromkeys(notes(experiment)):
        print(note)
    folder, logs = experiment.folder.path.resolve(), {}
    plan = digest([str(folder), sorted(identify(experiment.rows))])
    name = f"ptbench-{re.sub(r'[^A-Za-z0-9]+', '-', experiment.suite.name)[:30]}-{plan[:8]}"
    if queued(name):
        print(f"The tasks of this command are in the queue already, as {name}.")
    elif rows := [*experiment.open_rows, *experiment.rows_without_corrupted()]:
        trials = divide([row for row in rows if row.is_waiting], there, trials_only=True)
        tasks = divide(rows, there, trials_only=False)
        logs = cluster.submit(name, [trials, tasks], folder / "slurm")
        print(
            f"Submitted {counted(len(tasks), 'task')}{f', after {len(trials)} for tuning,' * bool(trials)} as {name}, "
            f"to train on {'GPUs' if cluster.device == 'cuda' else 'CPUs'} in the partition {cluster.partition}.\n"
            f"Logs: {experiment.folder.path / 'slurm'}"
        )
    if not _wait(name, experiment, limit):
        cancel = shlex.join(["scancel", "--me", f"--name={name}"])
        print(f"\nThe tasks go on. Run this again to follow them and get the report, or stop them with: {cancel}")
        return Exit.UNFINISHED

    experiment = here.prepare()
    experiment.rows_in_folder = experiment.folder.add([])
    commands.report(experiment, reports, limit)
    failed = divide(_unwritten(experiment), there, trials_only=False)
    for task in failed:
        print(f"Failed or cancelled: {task.title}. See {logs.get(task.title, folder / 'slurm')}")
    return Exit.FAILED if failed else Exit.COMPLETE


def _wait(name: str, experiment: Experiment, limit: float) -> bool:
    """Whether all the tasks have ended. The queue says only that; what they achieved is read from the results."""
    started, said = time.monotonic(), ""
    with suppress(KeyboardInterrupt):
        while (now := time.monotonic()) < limit:
            try:
                if not (states := queued(name)):
                    return True
                tasks = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
                rows = len(experiment.rows)
                line = f"{rows - len(_unwritten(experiment))} of {rows} rows are finished. Tasks: {tasks}"
            except OSError as error:  # a busy or restarting controller has not lost the tasks
                line = f"Still waiting, though {error}"
            if line != said:
                print(said := line)
            time.sleep(min(2 + (now - started) / 50, LONGEST_PAUSE, limit - now))
    return False


def _unwritten(experiment: Experiment) -> list[Row]:
    written = experiment.folder.current()
    return [row for row in experiment.rows if entry_id(row.entry) not in written]
