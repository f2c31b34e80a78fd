"""The loop that trains every run. It knows no method by name."""

import functools
import math
import time
from collections.abc import Generator, Iterator
from itertools import groupby, zip_longest
from operator import itemgetter

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ptbench.data import corrupted
from ptbench.data.arrays import Images
from ptbench.data.source import Dataset, load
from ptbench.describe.keys import describe
from ptbench.describe.run import Precision, Run
from ptbench.errors import BadInput
from ptbench.jobs import Job
from ptbench.models.build import build, on_device
from ptbench.results.metrics import log_softmax, score
from ptbench.store.runs import Need, Record, Store, Tensors
from ptbench.training.batches import DeviceData
from ptbench.training.placement import Placement, hardware, synchronize, versions
from ptbench.training.step import Step, autocast

Task = Generator[tuple[int, Iterator[None]], float, None]
"""Yields each epoch's number and its steps, for the caller to take, and is sent the seconds that they took."""

SMALL_PIXELS = 64 * 64
"""Larger images are scored fewer at a time."""

TRAINING_PER_SAVE = 100
"""The state is saved after every epoch, unless saving would then take more than about a hundredth of the time."""


def execute(job: Job, store: Store, placement: Placement, stream: torch.cuda.Stream | None = None) -> Task:
    """Bring a job's run to where nothing more is needed of it."""
    if load(job.source).train.fingerprint != job.run.data.fingerprint:
        raise BadInput(f"{job.source.path} has changed since the command started; run it again")
    if job.run.is_outdated():
        raise BadInput("the code of its model or method has changed since the command started; run it again")
    data = _device_data(load(job.source), placement.device)
    if store.need(job) is Need.TRAINING:
        yield from _train(job, store, data, placement, stream)
    if store.need(job) is Need.EVALUATION:
        _evaluate_stored(job, store, data)


def _train(job: Job, store: Store, data: DeviceData, placement: Placement, stream: torch.cuda.Stream | None) -> Task:
    run = job.run
    network, masks = _first_weights(run, store)
    step = Step(run, network, masks, data, placement, stream)
    if run.epochs:
        step.warm_up()
    if record := store.resumable(job):
        step.load(store.load_state(run))
    else:
        record = _new_record(job, store, placement)
    record.keep = sorted({*record.keep, *job.checkpoints, *job.spare})

    next_save = 0.0
    for epoch in range(len(record.seconds) + 1, record.keep[-1] + 1) if run.epochs else [0]:
        seconds = yield (epoch, step.epoch(epoch - 1)) if epoch else (1, step.statistics())

        # From here on the host reads from the device, which it never does during an epoch's steps.
        watched = job.watched if epoch in job.progress_epochs else set()
        logits = {
            name: predict(network, data, "float32" if epoch in job.members else run.precision, images)
            for name, images in job.images.items()
            if epoch in job.members or name in watched
        }
        if not step.loss_sum.isfinite() or not all(np.isfinite(each).all() for each in logits.values()):
            record.diverged = True
            break
        record.seconds.append(seconds)
        if epoch in record.keep:
            step.check_masks()
            store.save_weights(run.at(epoch), record, network.state_dict())
        for name, each in logits.items():
            images = job.images[name]
            if epoch in job.members:
                store.save_logits(run.at(epoch), record, images.fingerprint, each)
            if name in watched:
                record.progress.setdefault(images.fingerprint, {})[epoch] = score(log_softmax(each), images.labels)
        if epoch < record.keep[-1] and (started := time.monotonic()) >= next_save:
            store.save_state(run, record, step.state())
            # Every lane waits while one saves.
            next_save = started + (time.monotonic() - started) * TRAINING_PER_SAVE * placement.lanes
    if run.start:
        store.save_masks(run, masks)
    store.finish(run, record)
    step.close()


def _first_weights(run: Run, store: Store) -> tuple[nn.Module, Tensors]:
    """The network before training, and its masks."""
    network = build(run.model, run.seed_for("weights"))
    masks = run.start.prepare(network, [store.load_weights(parent) for parent in run.parents]) if run.start else {}
    return network, {name: mask.bool().expand_as(network.get_parameter(name)) for name, mask in masks.items()}


def _new_record(job: Job, store: Store, placement: Placement) -> Record:
    earlier = store.record(job.run)
    return Record(
        run=describe(job.run),
        parents=store.parent_digests(job.run),
        keep=earlier.keep if earlier else [],  # what another suite asked of the run stays
        hardware=hardware(placement.device),
        workers=placement.workers * placement.lanes_for(job.run.model),
        versions=versions(),
    )


def _evaluate_stored(job: Job, store: Store, data: DeviceData) -> None:
    record = store.record(job.run)
    assert record is not None
    if store.can_add_masks(job.run):
        store.save_masks(job.run, _first_weights(job.run, store)[1])
    for member, missing in groupby(store.unscored(job, record), itemgetter(0)):
        network = on_device(build(job.run.model), data.device)
        network.load_state_dict(store.load_weights(member))
        for _, name in missing:
            images = job.images[name] if name in job.images else corrupted.read(job.source, name)
            if images.fingerprint != job.corruptions.get(name, images.fingerprint):
                raise BadInput(f"{corrupted.folder(job.source)} has changed since the command started; run it again")
            store.save_logits(member, record, images.fingerprint, predict(network, data, "float32", images))


@functools.lru_cache(maxsize=2)
def _device_data(dataset: Dataset, device: torch.device) -> DeviceData:
    return DeviceData(dataset, device)


@torch.no_grad()
def predict(network: nn.Module, data: DeviceData, precision: Precision, images: Images) -> NDArray[np.float32]:
    """Logits for every image, unaugmented and in evaluation mode, the last partial batch included."""
    network.eval()
    _, height, width, _ = images.pixels.shape
    at_once = (128 if data.device.type == "cpu" else 500) * min(SMALL_PIXELS / (height * width), 1)
    with autocast(data.device, precision):
        batches = torch.from_numpy(images.pixels).to(data.device).split(math.ceil(at_once))
        logits = torch.cat([network(data.normalise(pixels)) for pixels in batches])
    return logits.float().cpu().numpy()


def take_steps(epochs: list[Iterator[None]], placement: Placement) -> float:
    """Take several runs' steps in turn, and return the seconds that each run is charged: its share of the device."""
    synchronize(placement.device)
    started = time.perf_counter()
    for _ in zip_longest(*epochs):
        pass
    synchronize(placement.device)
    return (time.perf_counter() - started) / (len(epochs) * placement.workers)
