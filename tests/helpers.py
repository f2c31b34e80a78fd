import csv
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from typer.testing import CliRunner

from ptbench import LinearDecay, Run, own_code
from ptbench.cli import app
from ptbench.data.arrays import Images
from ptbench.data.source import Dataset, load
from ptbench.describe.run import Model, TrainingSet
from ptbench.experiment import Experiment
from ptbench.methods.choices import Stretch
from ptbench.methods.masks import random_masks
from ptbench.models.build import build
from ptbench.results.csv_files import SUMMARY_COLUMNS
from ptbench.suites.suite import load_suite
from ptbench.training.batches import DeviceData
from ptbench.training.loop import execute, take_steps
from ptbench.training.placement import Placement, new_stream
from ptbench.training.step import Step

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")

HEAD = """
datasets = ["toy"]
models = ["wrn_10_1"]
epochs = 4
{top}
[train]
batch_size = 16
lr = 0.05
precision = "float32"
"""
SINGLE = "[methods.single]\n"
PRUNE_TUNE = "[methods.prune_tune]\nmembers = 2\nchild_epochs = 1\n"
EVERY_METHOD = f"""{SINGLE}{PRUNE_TUNE}
[methods.independent]
members = 2
[methods.snapshot]
members = 2
[methods.unpruned]
kind = "prune_tune"
members = 2
child_epochs = 1
masks = "random"
sparsity = 0.0
[methods.adam]
kind = "single"
optimizer = "adam"
lr = 0.003
"""
COMMON = dict.fromkeys(SUMMARY_COLUMNS, "1") | {
    **{"dataset": "cifar10", "model": "wrn_10_1", "kind": "single", "optimizer": "nesterov", "budget": 8, "epochs": 8},
    **{"nll": 0.5, "ece": 0.25, "status": "ok", "evaluate_on": "test", "train_images": 4000, "scored_images": 2000},
    **{"reference": "single", "suite_rows": 9, "note": "Too small."},
}


def row(method, seed, accuracy, **changes):
    """A line of summary.csv."""
    return COMMON | {"method": method, "seed": seed, "accuracy": accuracy} | changes


def pictures(train=100, test=131, side=8, seed=0):
    """Three classes, each brighter in its own colour channel. Neither size is a whole number of batches."""
    random = np.random.default_rng(seed)
    arrays = {}
    for part, count in {"train": train, "test": test}.items():
        labels = np.arange(count) % 3
        pixels = random.integers(200, size=(count, side, side, 3)) + 40 * np.eye(3, dtype=int)[labels][:, None, None]
        arrays |= {f"x_{part}": pixels.astype(np.uint8), f"y_{part}": labels}
    return arrays


def wait_for(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.02)
    return met


def save(project, arrays, name="toy"):
    np.savez(project.folder / "data" / f"{name}.npz", **arrays)
    load.cache_clear()


def toy_dataset(**options):
    arrays = pictures(**options)
    return Dataset(Images(arrays["x_train"], arrays["y_train"]), Images(arrays["x_test"], arrays["y_test"]), 3)


def base_run(**changes):
    return Run(
        data=TrainingSet(fingerprint="0123456789abcdef", images=100),
        model=Model(name="wrn_10_1", image_shape=(8, 8, 3), classes=3),
        optimizer="nesterov",
        lr=0.1,
        weight_decay=5e-4,
        schedule=LinearDecay(),
        epochs=8,
        batch_size=16,
        augment=True,
        precision="float32",
        seed=0,
    ).replace(**changes)


def make_step(run, device=CPU, mask_seed=None, warm=True, **placement):
    """On a GPU the step replays as a graph."""
    cuda = device.type == "cuda"
    network = build(run.model)
    masks = {} if mask_seed is None else random_masks(network, Stretch(0.5, 1), mask_seed)
    data = DeviceData(toy_dataset(train=run.data.images, side=run.model.image_shape[0]), device)
    placed = Placement(**{"device": device, "capture": cuda} | placement)
    step = Step(run, network, masks, data, placed, new_stream(device))
    if warm:
        step.warm_up()
    return step


def train(step, epochs=1):
    for epoch in range(epochs):
        take_steps([step.epoch(epoch)], step.placement)
    return step


def weights(step):
    return torch.cat([parameter.detach().flatten() for parameter in step.network.parameters()])


def drive(job, experiment, stop_at=None):
    """Execute a job in this process, abandoning it at the start of epoch `stop_at`. Returns the epochs trained."""
    torch.set_num_threads(1)
    experiment.store.lock(job.run)
    task, epochs = execute(job, experiment.store, experiment.placement), []
    with suppress(StopIteration):
        epoch, steps = next(task)
        while epoch != stop_at:
            epochs.append(epoch)
            epoch, steps = task.send(take_steps([steps], experiment.placement))
    return epochs


def ended(command, status=0):
    output, _ = command.communicate(timeout=600)  # this also waits for the workers, which hold the pipe
    assert command.returncode == status, output
    assert "Traceback" not in output, output
    return output


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, methods=SINGLE, top=""):
        (self.folder / "suite.toml").write_text(HEAD.format(top=top) + methods, encoding="utf-8")
        return self

    def experiment(self, *overrides, only=(), results="results", device=CPU):
        own_code.look_again()
        suite = load_suite(str(self.folder / "suite.toml"), overrides, data=self.folder / "data")
        return Experiment(suite, device, self.folder / "data", self.folder / results, only)

    def train(self, *overrides, **options):
        """Run the suite without worker processes. Returns how many epochs that trained."""
        experiment = self.experiment(*overrides, **options)
        epochs = 0
        while trials := [job for job in experiment.pending if job.source.trial]:
            epochs += sum(len(drive(job, experiment)) for job in trials)
            experiment.plan()
        epochs += sum(len(drive(job, experiment)) for job in experiment.pending)
        assert experiment.write_results() == 0
        return epochs

    def lines(self, file="summary", results="results", suite="suite"):
        with (self.folder / results / suite / f"{file}.csv").open(encoding="utf-8", newline="") as opened:
            return list(csv.DictReader(opened))

    def figures(self, results="results"):
        """Everything in the results that has to repeat exactly."""
        summary = [(r["method"], r["seed"], r["accuracy"], r["nll"], r["ece"]) for r in self.lines(results=results)]
        return summary, self.lines("curves", results)

    def stored(self, pattern="run.json", results="results"):
        """The content of the runs' files, by path."""
        return {path: path.read_bytes() for path in (self.folder / results / "runs").glob(f"*/{pattern}")}

    def cli(self, *arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    def finish(self, *arguments, status=0, **options):
        """Returns the output of a real process that has to end with this status."""
        return ended(self.start(*arguments, **options), status)

    def start(self, *arguments, **options):
        """The command as a real process, through run_all.sh."""
        return subprocess.Popen(
            ["bash", ROOT / "run_all.sh", "--data", "data", "--results", "results", "--reports", "reports", *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHON": sys.executable},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
