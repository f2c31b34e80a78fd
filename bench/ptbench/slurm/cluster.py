"""Asking Slurm for resources, and about its queue. Nothing here needs its accounting."""

import math
import os
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from ptbench.durations import parse_time_limit
from ptbench.errors import BadInput
from ptbench.slurm.tasks import Task

USUAL_TIME, LEAST_MINUTES = "4h", 3
WARNING_SECONDS = 60  # before a task's time ends, it is told to requeue itself
MOST_TIMEOUTS = 100
CORES = 4
LARGEST_ARRAY = 1000  # Slurm's usual MaxArraySize is 1001
OUR_OPTIONS = ("partition", "time", "job_name", "array", "dependency", "signal", "output", "nodes", "ntasks")


class Cluster:
    def __init__(self, device: str, partition: str | None, time: str | None, options: Sequence[str]) -> None:
        """`options` are sbatch's, each as KEY=VALUE or KEY."""
        self.minutes = math.ceil(parse_time_limit(time or USUAL_TIME, "--task-time") / 60)
        if self.minutes < LEAST_MINUTES or (time or "").strip()[-1:].isdigit():  # Slurm's own numbers are minutes
            raise BadInput(f"--task-time {time}: allowed: {LEAST_MINUTES}m or more, with its unit, such as 12h or 2d")
        if device not in ("auto", "cpu", "cuda"):
            raise BadInput(f"--device {device}: Slurm chooses the GPU; allowed with --slurm: auto, cpu, cuda")
        given: dict[str, Any] = {}
        for text in options:
            key, _, value = text.lstrip("-").partition("=")
            if (key := key.strip().replace("-", "_")) in OUR_OPTIONS:
                raise BadInput(f"--sbatch {text}: ptbench sets that itself; see --partition and --task-time")
            given[key] = value.strip() or True
        nodes = _nodes(partition)
        asks_for_gpus = any(key.startswith(("gres", "gpus")) for key in given)
        has_gpus = asks_for_gpus or any("gpu" in resources for _, _, resources in nodes)
        self.device = ("cuda" if has_gpus else "cpu") if device == "auto" else device
        self.partition = partition or nodes[0][0].removesuffix("*")
        usual: dict[str, Any] = {"cpus_per_task": min(CORES, *(int(cores.rstrip("+")) for _, cores, _ in nodes))}
        usual |= {"gres": "gpu:1"} if self.device == "cuda" and not asks_for_gpus else {}
        self.options = usual | {"requeue": True, "ntasks": 1} | given

    def submit(self, name: str, stages: Sequence[list[Task]], logs: Path) -> dict[str, Path]:
        """Each stage starts when the one before has ended. Returns the tasks' logs by title."""
        executor = submitit.SlurmExecutor(logs / "%j", max_num_timeout=MOST_TIMEOUTS)
        executor.update_parameters(job_name=name, partition=self.partition, time=self.minutes, wckey=None)
        executor.update_parameters(signal_delay_s=WARNING_SECONDS, stderr_to_stdout=True)
        executor.update_parameters(additional_parameters=self.options)
        jobs: dict[str, submitit.Job[None]] = {}
        # Submitted from inside a job, a task would inherit that job's resources.
        of_cluster = {key: value for key, value in os.environ.items() if key.startswith(("SLURM_CONF", "SBATCH_"))}
        try:
            with submitit.helpers.clean_env() if "SLURM_JOB_ID" in os.environ else nullcontext():
                os.environ.update(of_cluster)
                for tasks in stages:
                    earlier = sorted({job.job_id.partition("_")[0] for job in jobs.values()})
                    executor.update_parameters(dependency=":".join(["afterany", *earlier]) if earlier else None)
                    for array in (tasks[at : at + LARGEST_ARRAY] for at in range(0, len(tasks), LARGEST_ARRAY)):
                        jobs |= zip((task.title for task in array), executor.submit_array(array), strict=True)
        except FailedJobError as error:
            _ask("scancel", "--me", f"--name={name}")
            raise BadInput(f"Slurm refused the tasks: {' '.join(str(error).split())}") from error
        return {title: job.paths.stdout for title, job in jobs.items()}


def queued(name: str) -> Counter[str]:
    """The tasks that have not ended, by state. Raises OSError if Slurm does not answer."""
    lines = _ask("squeue", "--me", "--noheader", "--array", f"--name={name}", "--format=%T|%r")
    states = (line.split("|", 1) for line in lines)
    return Counter(state.lower() + f" ({reason})" * (reason != "None") for state, reason in states)


def _nodes(partition: str | None) -> list[list[str]]:
    """The partition, cores and resources of each kind of node. Slurm marks its default partition with a star."""
    every = [line.split("|") for line in _ask("sinfo", "--all", "--noheader", "--format=%P|%c|%G")]
    wanted = partition.split(",") if partition else [name[:-1] for name, _, _ in every if name.endswith("*")]
    if not (nodes := [each for each in every if each[0].removesuffix("*") in wanted]):
        names = ", ".join(dict.fromkeys(name.removesuffix("*") for name, _, _ in every))
        raise BadInput(f"--partition: this cluster has no {partition or 'default partition'}; allowed: {names}")
    return nodes


def _ask(*command: str) -> list[str]:
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise BadInput(f"--slurm: there is no {command[0]} here; run this on the cluster's login node") from error
    if answer.returncode:
        raise OSError(f"{command[0]} failed: {' '.join(answer.stderr.split())}")
    return answer.stdout.splitlines()
