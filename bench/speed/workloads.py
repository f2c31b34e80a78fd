"""What is timed on each type of device. Pixels are random, so no data set is needed."""

from typing import NamedTuple

import numpy as np

from ptbench.experiment import Experiment
from ptbench.suites.suite import load_suite

BATCH = 128


class Workload(NamedTuple):
    sizes: dict  # the models of the table, each with the steps in an epoch and the epochs that take some seconds
    precisions: tuple
    part_model: str  # whose parts are timed
    part_steps: int  # in one call, enough to hide the wait for the device


WORKLOADS = {
    # The yardstick's loops keep to float32 on a CPU, as ptbench does on one without bfloat16.
    "cpu": Workload({"lenet_s": (100, 5), "wrn_10_1": (20, 5), "wrn_16_2": (5, 5)}, ("auto", "float32"), "wrn_10_1", 2),
    "cuda": Workload({"lenet_l": (390, 10), "wrn_16_4": (390, 3), "wrn_28_10": (390, 3)}, ("auto",), "wrn_16_4", 50),
}


def write_data(folder, train, test, classes=10):
    """The data set `noise`, shaped like CIFAR."""
    random, arrays = np.random.default_rng(0), {}
    for part, count in {"train": train, "test": test}.items():
        arrays[f"x_{part}"] = random.integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
        arrays[f"y_{part}"] = np.arange(count) % classes
    (folder / "data").mkdir(exist_ok=True)
    np.savez(folder / "data" / "noise.npz", **arrays)


def write_suite(folder, model, rest):
    """A suite on `noise` with the yardstick's recipe: the defaults, at its rate."""
    path = folder / "suite.toml"
    path.write_text(f'datasets = ["noise"]\nmodels = ["{model}"]\ntrain.lr = 0.01\n{rest}', encoding="utf-8")
    return path


def single_runs(folder, model, device, steps, epochs, precision="auto"):
    """As many runs as execute side by side. They are placed as a suite of about a thousand epochs of CIFAR would be."""
    path = write_suite(folder, model, f'train.precision = "{precision}"\n[methods.single]')

    def experiment(seeds, epochs):
        suite = load_suite(str(path), [f"seeds={seeds}", f"epochs={epochs}"])
        return Experiment(suite, device, folder / "data", folder / "results")

    placement = experiment(16, 64 * 50_000 // (steps * BATCH)).placement
    short = experiment(placement.workers * placement.lanes, epochs)
    short.placement = placement
    return short
