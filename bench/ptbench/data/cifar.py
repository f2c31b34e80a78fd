"""Turning the official CIFAR files, downloaded if need be, into an `.npz`."""

import socket
import threading
import urllib.request
from http.client import HTTPException
from pathlib import Path

import numpy as np
from filelock import FileLock
from torchvision.datasets import CIFAR10, CIFAR100

from ptbench.errors import BadInput, DataUnavailable
from ptbench.files import replacing

READERS = {"cifar10": CIFAR10, "cifar100": CIFAR100}
ANSWER_SECONDS = 5.0
STALL_SECONDS = 30.0


def write_npz(path: Path) -> None:
    """Write `DATA/cifar10.npz` or `DATA/cifar100.npz`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        train, test = _official(path)
        with replacing(path) as partial:
            np.savez(partial, x_train=train.data, y_train=train.targets, x_test=test.data, y_test=test.targets)


def _official(path: Path) -> tuple[CIFAR10, CIFAR10]:
    reader, folder = READERS[path.stem], path.parent
    archive = folder / reader.filename
    supplied = [each for each in (folder / reader.base_folder, archive) if each.exists()]
    remedy = f"Download {reader.url} elsewhere and save it as {archive}, or supply {path}."
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(STALL_SECONDS)  # torchvision sets none
    try:
        if not supplied:
            _reach(reader.url)
        # torchvision checks every file's MD5 before unpickling it, and extracts an archive only with download=True.
        return reader(folder, train=True, download=True), reader(folder, train=False)
    except (OSError, RuntimeError, HTTPException) as error:
        if archive not in supplied:
            archive.unlink(missing_ok=True)  # half a download must not pass for a supplied file next time
        if supplied:
            raise BadInput(f"{supplied[0]} is damaged and could not be replaced ({error}). {remedy}") from error
        raise DataUnavailable(f"{path.stem} is not in {folder} and cannot be downloaded ({error}). {remedy}") from error
    finally:
        socket.setdefaulttimeout(previous_timeout)


def _reach(url: str) -> None:
    """Raise unless the server answers soon. A thread does the asking, as no socket timeout bounds a name lookup."""
    outcome: list[Exception | None] = []

    def ask() -> None:
        try:
            urllib.request.urlopen(url).close()
            outcome.append(None)
        except (OSError, HTTPException) as error:
            outcome.append(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(ANSWER_SECONDS)
    if not outcome:
        raise TimeoutError(f"no answer within {ANSWER_SECONDS:g} s")
    if outcome[0]:
        raise outcome[0]
