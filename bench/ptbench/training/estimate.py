"""What pending jobs will take, judged from a few timed steps."""

import dataclasses
import time
from collections.abc import Mapping
from itertools import islice

import torch

from ptbench.data.source import load
from ptbench.models.build import build, measure
from ptbench.plan import Job
from ptbench.training.batches import DeviceData
from ptbench.training.loop import take_steps
from ptbench.training.placement import Placement, new_stream
from ptbench.training.step import FastPathFailed, Step
from ptbench.training.worker import configure

TIMING_SECONDS = 0.5
OVERHEAD = 1.15  # an allowance for evaluating and saving


def estimate_seconds(epochs: Mapping[Job, int], placement: Placement) -> float:
    """Steps are timed uncompiled and alone, so on a GPU the estimate errs long."""
    placement = dataclasses.replace(placement, compiled=frozenset())
    configure(placement)
    timed: dict[tuple[object, ...], float] = {}
    total = 0.0
    for job, count in epochs.items():
        if job.workload not in timed:
            try:
                timed[job.workload] = _step_seconds(job, placement)
            except FastPathFailed:
                placement = dataclasses.replace(placement, capture=False)
                timed[job.workload] = _step_seconds(job, placement)
        total += count * job.run.steps_per_epoch * timed[job.workload]
    if placement.device.type == "cuda":
        torch.cuda.empty_cache()  # the worker needs that memory
    return total * OVERHEAD


def _step_seconds(job: Job, placement: Placement) -> float:
    data = DeviceData(load(job.source), placement.device)
    step = Step(job.run, build(job.run.model), {}, data, placement, new_stream(placement.device))
    step.warm_up()
    count, seconds, steps, stop = 1, 0.0, 0, time.monotonic() + TIMING_SECONDS
    while time.monotonic() < stop:
        seconds += take_steps([islice(step.epoch(0), count)], placement)
        steps += count
        count = min(2 * count, job.run.steps_per_epoch)
    step.close()
    return seconds / steps


def estimate_bytes(job: Job) -> int:
    """The float32 weights and logits that a job leaves in the store."""
    weights = len(job.checkpoints) * measure(job.run.model).parameters
    return 4 * (weights + len(job.members) * load(job.source).logits)
