"""The parts of a run, each alone on one worker's share of the device."""

import itertools
import statistics
import tempfile
import time
import timeit
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch

from ptbench import Constant
from ptbench.data.source import load
from ptbench.describe.optimizers import OptimizerName
from ptbench.describe.run import Narrowing, Widths
from ptbench.methods.choices import Deal, Stretch
from ptbench.methods.compact import cut_out
from ptbench.methods.masks import random_masks
from ptbench.models.build import build
from ptbench.models.layers import dropout
from ptbench.report.render import render
from ptbench.results.ensemble import diversity, growing_ensemble
from ptbench.results.metrics import brier, cross_fitted, score
from ptbench.results.pruned import pack, total_distance
from ptbench.training.batches import DeviceData, draw_epoch
from ptbench.training.loop import predict, take_steps
from ptbench.training.placement import new_stream, synchronize
from ptbench.training.step import Step
from ptbench.training.worker import configure
from workloads import BATCH, single_runs, write_data

RECORDED = Path(__file__).parents[2] / "results" / "recorded" / "quick-5-seeds"

pytestmark = pytest.mark.benchmark(group="parts")


class Parts:
    def __init__(self, folder, model, device, steps):
        write_data(folder, steps * BATCH, 2 * steps * BATCH)
        experiment = single_runs(folder, model, device, steps, epochs=1)
        job, self.placement = experiment.jobs[0], experiment.placement
        configure(self.placement)
        self.run, self.data = job.run.replace(schedule=Constant(), lr=0.001), DeviceData(load(job.source), device)
        self.scored = load(job.source).scored

    def step(self, optimizer="nesterov", masked=False, **changes):
        run = self.run.replace(optimizer=optimizer, **changes)
        network, stream = build(run.model), new_stream(self.placement.device)
        masks = random_masks(network, Stretch(0.5, 1), 0) if masked else {}
        placement = replace(self.placement, compiled=frozenset(run.model for _ in self.placement.compiled))
        step = Step(run, network, masks, self.data, placement, stream)
        step.warm_up()
        return step

    def halved(self, widths):
        return replace(self.run.model, narrowing=Narrowing(sparsity=0.5, widths=widths))

    def predict(self, step):
        return predict(step.network, self.data, "float32", self.scored)


def trainer(step):
    """A function that trains one more epoch, and returns the seconds of its steps."""
    epochs = itertools.count()
    return lambda: take_steps([step.epoch(next(epochs))], step.placement)


@pytest.fixture(scope="module")
def parts(tmp_path_factory, device, workload):
    return Parts(tmp_path_factory.mktemp("parts"), workload.part_model, device, workload.part_steps)


@pytest.fixture
def compare(benchmark, judge, parts, plain, seconds, workload):
    """Time a function. Its ratio is how many times it does its work during one step of the plain loop."""

    def run(function, repeats=1):
        result, plain_rate = plain(workload.part_model).around(lambda: benchmark(function), seconds)
        judge(repeats / benchmark.stats["median"] / (plain_rate / BATCH))
        return result

    return run


@pytest.mark.parametrize("masks", ["dense", "masked"])
@pytest.mark.parametrize("optimizer", get_args(OptimizerName))
def test_step(optimizer, masks, compare, parts):
    step = parts.step(optimizer, masks == "masked")
    compare(trainer(step), parts.run.steps_per_epoch)
    assert step.loss_sum.isfinite()
    step.close()


@pytest.mark.parametrize("batch_size", ["full", 1])
def test_batching(batch_size, compare, device, tmp_path, workload):
    """The work is counted in batches of the plain loop's size. A full batch takes two passes or more."""
    parts = Parts(tmp_path, workload.part_model, device, 2 * workload.part_steps if batch_size == "full" else 1)
    step = parts.step(batch_size=batch_size)
    compare(trainer(step), parts.run.steps_per_epoch)
    assert step.loss_sum.isfinite()
    step.close()


def relative_time(usual, other, seconds):
    """Of two functions that return their seconds. They take turns, since a machine's pace drifts."""
    ratios, stop, before = [], time.monotonic() + 5 * seconds, usual()
    while not ratios or time.monotonic() < stop:
        between, after = other(), usual()
        ratios.append(2 * between / (before + after))
        before = after
    return statistics.median(ratios)


def test_cost_of_a_mask(wrn, benchmark, device, seconds, summary, tmp_path, workload):
    parts = Parts(tmp_path, wrn, device, workload.part_steps)
    steps = [parts.step(masked=masked) for masked in (False, True)]
    cost = benchmark.pedantic(relative_time, [*map(trainer, steps), seconds]) - 1
    summary.notes.append(f"A mask changes the time of a step of {wrn} by {cost:+.1%}.")
    for step in steps:
        step.check_masks()
        step.close()


@pytest.mark.parametrize("widths", get_args(Widths))
@pytest.mark.parametrize("parent", ["wrn_16_4", "wrn_28_10"])
def test_compact_children(parent, widths, benchmark, device, seconds, summary, tmp_path, workload):
    parts = Parts(tmp_path, parent, device, workload.part_steps)
    steps = [parts.step(masked=True), parts.step(model=parts.halved(widths))]

    def predictor(step):
        parts.predict(step)
        return lambda: timeit.timeit(lambda: parts.predict(step), number=1)

    def gains():
        return [1 / relative_time(*map(timed, steps), seconds) for timed in (trainer, predictor)]

    tuning, inference = benchmark.pedantic(gains)
    summary.notes.append(
        f"Compact children of {parent} with {widths} widths halved tune {tuning:.2f} times and predict "
        f"{inference:.2f} times as fast as masked ones."
    )
    for step in steps:
        assert step.loss_sum.isfinite()
        step.close()


def test_augmentation(compare, parts):
    def make_batches():
        batches = [parts.data.batch(each) for each in parts.data.locate(draw_epoch(parts.run, 0))]
        synchronize(parts.placement.device)
        return batches

    assert len(compare(make_batches, parts.run.steps_per_epoch)) == parts.run.steps_per_epoch


def test_mask_making(compare, parts):
    network = build(parts.run.model)
    assert compare(lambda: random_masks(network, Stretch(0.5, 1), 0))


def test_balanced_masks(compare, parts):
    network = build(parts.run.model)
    assert compare(lambda: random_masks(network, Deal(0.5, 0, 6), 0))


def test_cutting_out_a_child(compare, parts):
    model = parts.halved("all")
    child, weights = build(model), build(parts.run.model).state_dict()
    assert compare(lambda: cut_out(child, model, weights, Stretch(0.5, 1), 0))


def test_evaluation(compare, parts):
    step = parts.step()
    logits = compare(lambda: parts.predict(step), len(parts.scored) / BATCH)
    assert len(logits) == len(parts.scored)
    step.close()


def test_metrics(compare):
    """Six members on the 10,000 test images of CIFAR-100."""
    random = np.random.default_rng(0)
    logits, labels = random.normal(size=(6, 10_000, 100)).astype(np.float32), random.integers(100, size=10_000)

    def measure_all():
        for ensemble in growing_ensemble(logits):
            score(ensemble, labels)
        return brier(ensemble, labels), cross_fitted(ensemble, labels), diversity(logits, labels)

    assert compare(measure_all)


def test_mask_distance(compare):
    """128 children of LeNet-M."""
    masks = [{"all": pack(mask)} for mask in np.random.default_rng(0).integers(2, size=(128, 10**6), dtype=bool)]
    assert compare(lambda: total_distance(masks))


def test_dropout(compare, device):
    """After the first convolution of LeNet-L."""
    values = torch.ones(BATCH, 64, 28, 28, device=device)
    assert compare(lambda: float(dropout(values, 0.5).sum()))


def test_report(compare, tmp_path):
    compare(lambda: render([RECORDED], Path(tempfile.mkdtemp(dir=tmp_path))))  # or the figures would be kept
    assert any(tmp_path.glob("*/figures/progress.pdf"))
