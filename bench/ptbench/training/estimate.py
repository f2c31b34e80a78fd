"""What pending jobs will take, judged from a few timed steps."""

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Mapping
from itertools import islice

import torch

from ptbench.data.arrays import Images
from ptbench.data.source import Dataset, load
from ptbench.describe.run import Run
from ptbench.describe.schedules import Constant
from ptbench.flops import epoch_flops, pass_flops
from ptbench.jobs import Job
from ptbench.models.build import build
from ptbench.models.size import measure
from ptbench.training.batches import DeviceData
from ptbench.training.loop import take_steps
from ptbench.training.placement import Placement, new_stream
from ptbench.training.step import FastPathFailed, Step
from ptbench.training.worker import configure

TIMING_SECONDS = 0.2  # for one kind of step
TOTAL_SECONDS = 0.4  # after which no other kind is timed
TIMED_STEPS = 8
OVERHEAD = 1.05  # an allowance for starting and saving

# A larger step takes a CPU too long to wait for, and runs at about the same FLOPs per second as the stand-in's.
LARGEST_CPU_STEP_FLOPS = 3e10
STAND_IN_MODEL, STAND_IN_STEP_FLOPS = "wrn_10_4", 1.6e10


def estimate_seconds(epochs: Mapping[Job, float], placement: Placement) -> float:
    """The kinds of step with the most work are timed, and the rest are taken to run at the same FLOPs per second.

    Steps are timed uncompiled and alone, so on a GPU the estimate errs long.
    """
    placement = dataclasses.replace(placement, compiled=frozenset())
    configure(placement)
    examples = {job.workload: job for job in epochs}
    work: Counter[tuple[object, ...]] = Counter()
    for job, count in epochs.items():
        work[job.workload] += round(count * epoch_flops(job.run))
    timed_flops, seconds, stop = 0, 0.0, time.monotonic() + TOTAL_SECONDS
    for workload, flops in (+work).most_common():
        try:
            seconds += flops * _seconds_per_flop(examples[workload], placement)
        except FastPathFailed:
            placement = dataclasses.replace(placement, capture=False)
            seconds += flops * _seconds_per_flop(examples[workload], placement)
        timed_flops += flops
        if time.monotonic() > stop:
            break
    if placement.device.type == "cuda":
        torch.cuda.empty_cache()  # the worker needs that memory
    return seconds * work.total() / max(timed_flops, 1) * OVERHEAD / max(min(len(placement.devices), len(epochs)), 1)


def _seconds_per_flop(job: Job, placement: Placement) -> float:
    run, train = _run_to_time(job.run, placement.device), load(job.source).train
    images = Images(train.pixels[: run.data.images], train.labels[: run.data.images])
    data = DeviceData(Dataset(images, images, run.model.classes), placement.device)
    step = Step(run, build(run.model), {}, data, placement, new_stream(placement.device))
    step.warm_up()
    count, seconds, steps, stop = 1, 0.0, 0, time.monotonic() + TIMING_SECONDS
    while not steps or time.monotonic() < stop:
        seconds += take_steps([islice(step.epoch(0), count)], placement)
        steps += count
        count = min(2 * count, run.steps_per_epoch)
    step.close()
    return seconds / (steps * pass_flops(run))


def _run_to_time(run: Run, device: torch.device) -> Run:
    run = run.replace(batch_size=run.images_per_pass)
    if device.type == "cpu" and pass_flops(run) > LARGEST_CPU_STEP_FLOPS:
        model = dataclasses.replace(run.model, name=STAND_IN_MODEL)
        images = math.ceil(STAND_IN_STEP_FLOPS / measure(model).train_flops)
        run = run.replace(model=model, batch_size=min(run.images_per_pass, images))
    images = min(run.images, TIMED_STEPS * run.images_per_pass)
    return run.replace(data=dataclasses.replace(run.data, images=images), bag=1, twin=0, epochs=1, schedule=Constant())


def work_epochs(job: Job, to_train: int, corrupted_images: int = 0) -> float:
    """The epochs that a job has yet to train, and the scoring that goes with them as epochs of its training."""
    sizes = {name: len(images) for name, images in job.images.items()}
    share = to_train / job.epochs if to_train else 1
    members = share * len(job.members) * sum(sizes.values()) + corrupted_images
    progress = share * len(set(job.progress_epochs) - job.members) * sum(sizes[name] for name in job.watched)
    # Members are scored in float32, which is taken to be half as fast as bfloat16.
    images = members * (1 + (job.run.precision == "bfloat16")) + progress
    return to_train + images * measure(job.run.model).inference_flops / epoch_flops(job.run)


def estimate_bytes(job: Job) -> int:
    """The float32 weights and logits that a job leaves in the store."""
    weights = len(job.checkpoints | job.spare) * measure(job.run.model).parameters
    return 4 * (weights + len(job.members) * sum(map(len, job.images.values())) * job.run.model.classes)
