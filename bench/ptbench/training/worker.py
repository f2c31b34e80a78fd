"""A process that executes the jobs it is sent, several side by side where the placement has lanes."""

import ctypes
import multiprocessing
import os
import platform
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import NamedTuple

import torch

from ptbench.errors import BadInput
from ptbench.jobs import Job
from ptbench.store.runs import Store
from ptbench.training.loop import Task, execute, take_steps
from ptbench.training.placement import Placement, new_stream
from ptbench.training.step import FastPathFailed

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h


class Reached(NamedTuple):
    key: str
    epochs: int


class Stepped(NamedTuple):
    seconds: float  # this worker's share of the device


class Finished(NamedTuple):
    key: str


class Crashed(NamedTuple):
    reason: str
    killed: bool = False  # from outside, and so perhaps through no fault of its runs


@dataclass
class _Lane:
    stream: torch.cuda.Stream | None
    key: str = ""
    task: Task | None = None
    steps: Iterator[None] | None = None


def main(connection: Connection) -> None:
    """After any error the process ends, as the device may be in a bad state. The scheduler starts another."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        store, placement = connection.recv()
        # Under Adam and weight decay, a dead unit's weights sink below 1e-38, where a CPU computes slowly.
        torch.set_flush_denormal(True)
        configure(placement)
        serve(connection, store, placement)
    except FastPathFailed as failure:
        connection.send(failure)
    except Exception as error:  # also when the command has gone, and then nobody hears of it
        with suppress(ConnectionError):
            connection.send(Crashed(_reason(error)))


def _reason(error: Exception) -> str:
    """Its first line says what happened. Out of memory on a CPU, torch raises a plain RuntimeError."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
        return f"out of memory; try a smaller batch_size or model. {error}".strip()
    if isinstance(error, BadInput | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}\n{traceback.format_exc()}"


def configure(placement: Placement) -> None:
    torch.set_num_threads(placement.threads)
    if platform.libc_ver()[0] == "glibc":
        # By default it returns a step's activations to the system, and pays page faults to get them back at the next.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, -1)
    torch.compiler.config.recompile_limit = 64  # one for each architecture; torch gives up after 8 by default
    if placement.device.type == "cuda":
        torch.cuda.set_device(placement.device)
        torch.backends.cudnn.benchmark = True
        # Adam says this of the steps that warm up for the capture.
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")


def serve(connection: Connection, store: Store, placement: Placement) -> None:
    """Lanes go through an epoch together. All else that they do happens between epochs, off the training clock."""
    lanes = [_Lane(new_stream(placement.device)) for _ in range(placement.lanes)]

    def advance(lane: _Lane, seconds: float | None) -> None:
        assert lane.task is not None
        try:
            epoch, lane.steps = next(lane.task) if seconds is None else lane.task.send(seconds)
            connection.send(Reached(lane.key, epoch - 1))
        except StopIteration:
            lane.task = lane.steps = None
            connection.send(Finished(lane.key))

    while True:
        while connection.poll(0 if any(lane.task for lane in lanes) else None):
            job: Job = connection.recv()
            lane = next(lane for lane in lanes if lane.task is None)
            lane.key, lane.task = job.run.key, execute(job, store, placement, lane.stream)
            advance(lane, None)
        epochs = [lane.steps for lane in lanes if lane.steps]
        seconds = take_steps(epochs, placement)
        connection.send(Stepped(seconds * len(epochs)))
        for lane in lanes:
            if lane.task:
                advance(lane, seconds)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
