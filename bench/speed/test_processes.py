"""Each command as a whole process, on a small suite and on a sweep of 10,000 runs; and peak memory.

Starting a process has little in common with training, so these have no ratio to the plain loop.
"""

import itertools
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch

from filler import SHAPES, filled, write_results
from ptbench.data.source import load
from ptbench.experiment import Experiment
from ptbench.suites.suite import load_suite
from workloads import write_data, write_suite

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(ROOT / "bench"), str(ROOT / "baselines"), os.environ.get("PYTHONPATH", "")]),
    **{f"PTBENCH_{name.upper()}": name for name in ("data", "results", "reports")},
}

SWEEP = f"""
seeds = 20
epochs = 200
[methods.single]
lr = {[step / 100 for step in range(1, 11)]}
weight_decay = {[step / 10_000 for step in range(10)]}
[methods.prune_tune]
members = 80
child_epochs = 1
masks = "random"
sparsity = [0.1, 0.3, 0.5, 0.7, 0.9]
"""

pytestmark = pytest.mark.benchmark(group="whole commands")


def start(folder, device, command):
    arguments = [*command.split(), *[f"--device={device}"] * command.startswith(("plan", "run"))]
    return subprocess.Popen([sys.executable, "-m", "ptbench", *arguments], cwd=folder, env=ENVIRONMENT)


def fill(experiment, execution):
    """Write every row with filler for figures, as training the sweep would take years."""
    experiment.folder.add(
        [
            filled(
                **{key: getattr(row.entry, key) for key in ("dataset", "model", "kind", "budget", "seed", "config")},
                method=row.entry.label,
                execution=execution,
                data=load(row.source).fingerprint,
            )
            for row in experiment.rows
        ]
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, device):
    folder = tmp_path_factory.mktemp("commands")
    for results in ("results", "other"):
        assert start(folder, device, f"run regression --results {results}").wait() == 0
    (folder / "recorded").symlink_to(ROOT / "results" / "recorded")
    write_data(folder, 50_000, 10_000)
    for name in ("cifar10", "cifar100"):
        (folder / "data" / f"{name}.npz").symlink_to("noise.npz")
    sweep = load_suite(str(write_suite(folder, "wrn_28_10", SWEEP)))
    for results in ("results", "other"):
        experiment = Experiment(sweep, device, folder / "data", folder / results)
        assert len(experiment.jobs) >= 10_000
        fill(experiment, execution=results)
    shutil.copytree(folder / "results/suite", folder / "many/suite")
    for job in experiment.jobs:
        (run := folder / "many/runs" / job.run.key).mkdir(parents=True)
        for name in ("run.json", "masks.bits", "epoch1-0.safetensors", "epoch1-0-0.npy", "epoch1-0-1.npy"):
            (run / name).write_bytes(bytes(1000))
    return folder


COMMANDS = {
    "help": "--help",
    "list": "list",
    "plan-small": "plan regression --results empty",
    "plan-large": "plan suite.toml --results empty",
    "plan-paper": "plan paper-ablations --results empty",
    "plan-tuned": "plan optimizers --results empty",
    "rerun-small": "run regression",
    "rerun-large": "run suite.toml",
    "store-small": "store",
    "store-large": "store --results many",
    "check-small": "check results/regression --against other/regression --accuracy-tolerance 100 --nll-tolerance 9",
    "check-large": "check results/suite --against other/suite --accuracy-tolerance 100 --nll-tolerance 9",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_command(name, benchmark, device, folder):
    assert benchmark.pedantic(lambda: start(folder, device, COMMANDS[name]).wait(), rounds=3) == 0


@pytest.mark.parametrize("other", ["other/regression", "many"])
def test_merge(other, benchmark, device, folder):
    """Each time into an empty folder. The large one's files are small, so this is the cost beside copying."""
    commands = (f"merge {other} --results merged-{Path(other).name}-{number}" for number in itertools.count())
    assert benchmark.pedantic(lambda: start(folder, device, next(commands)).wait(), rounds=3) == 0


REPORTS = {"small": "results/regression", "large": "results/suite", "tuned": "recorded/optimizers-small"}


@pytest.mark.parametrize("name", [*REPORTS, *(f"10000-rows-{shape}" for shape in SHAPES)])
def test_report(name, benchmark, device, folder):
    """Each time into an empty folder, or its figures would be kept."""
    if name not in REPORTS:
        write_results(folder / name, *SHAPES[name.removeprefix("10000-rows-")])
    commands = (f"report {REPORTS.get(name, name)} --name {name}-{number}" for number in itertools.count())
    assert benchmark.pedantic(lambda: start(folder, device, next(commands)).wait(), rounds=3) == 0


def memory_in_use(process, device):
    """Bytes: the resident memory of a command and its workers, and all that is taken on the GPU."""
    resident = 0
    with suppress(psutil.NoSuchProcess):
        command = psutil.Process(process.pid)
        resident = sum(each.memory_info().rss for each in [command, *command.children(recursive=True)])
    if device.type != "cuda":
        return {"memory": resident}
    free, total = torch.cuda.mem_get_info(device)
    return {"memory": resident, "GPU memory": total - free}


def test_peak_memory_does_not_grow_with_children(benchmark, device, summary, tmp_path):
    write_data(tmp_path, 512, 2000, classes=100)
    write_suite(tmp_path, "lenet_m", "epochs = 65\n[methods.prune_tune]\nparent_epochs = 1\nchild_epochs = 1")
    if device.type == "cuda":
        torch.cuda.empty_cache()

    def peaks(children):
        process = start(tmp_path, device, f"run suite.toml --fresh --set methods.prune_tune.members={children}")
        readings = [memory_in_use(process, device)]
        while process.poll() is None:
            readings.append(memory_in_use(process, device))
            time.sleep(0.02)
        assert process.returncode == 0
        held_by_others = readings[0] | {"memory": 0}
        return {name: max(each[name] for each in readings) - held for name, held in held_by_others.items()}

    few, many = peaks(4), benchmark.pedantic(peaks, [64])
    for name in few:
        summary.notes.append(
            f"Peak {name}: {few[name] / 1e6:,.0f} MB with 4 children, {many[name] / 1e6:,.0f} with 64."
        )
    assert all(many[name] <= 1.1 * few[name] for name in few)
