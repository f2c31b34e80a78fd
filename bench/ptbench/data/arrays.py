"""Labelled images in memory, and the `.npz` file that holds a data set."""

import hashlib
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ptbench.errors import BadInput

Part = Literal["train", "test"]

LAYOUT = "it must hold x_train, y_train, x_test and y_test: uint8 images, N x H x W x C, and labels counted from 0"


@dataclass(frozen=True, eq=False)
class Images:
    pixels: NDArray[np.uint8]  # N x H x W x C
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def fingerprint(self) -> str:
        content = hashlib.sha256(str(self.pixels.shape).encode())
        content.update(self.pixels.data)
        content.update(self.labels.data)
        return content.hexdigest()[:16]

    def split(self, count: int) -> tuple["Images", "Images"]:
        """A sample of `count` images, and the rest."""
        chosen = sample(self.labels, count)
        return Images(self.pixels[chosen], self.labels[chosen]), Images(self.pixels[~chosen], self.labels[~chosen])


def sample(labels: NDArray[np.int64], count: int) -> NDArray[np.bool]:
    """Which images are in a fixed random sample of `count`, with the classes in proportion."""
    # NumPy guarantees the stream of RandomState, unlike Generator's, across its releases.
    shuffled = np.random.RandomState(0).permutation(len(labels))
    quantile = np.empty(len(labels))
    for label in np.unique(labels):
        of_class = np.flatnonzero(labels[shuffled] == label)
        quantile[of_class] = (np.arange(len(of_class)) + 0.5) / len(of_class)
    chosen = np.zeros(len(labels), bool)
    chosen[shuffled[np.argsort(quantile, kind="stable")[:count]]] = True
    return chosen


def read_npz(path: Path, part: Part) -> Images:
    """Read one part of a data set, leaving the other unread."""
    x, y = f"x_{part}", f"y_{part}"
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            pixels, labels = archive[x], archive[y]
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path} is damaged or incomplete ({error}); {LAYOUT}. Replace it or remove it.") from error
    if pixels.dtype != np.uint8 or pixels.ndim != 4 or pixels.size == 0 or pixels.shape[3] > 4:
        raise BadInput(f"{path}: {x} is {pixels.dtype} of shape {pixels.shape}; {LAYOUT}")
    if labels.dtype.kind not in "iu" or labels.shape not in ((len(pixels),), (len(pixels), 1)):
        raise BadInput(f"{path}: {y} is {labels.dtype} of shape {labels.shape}; allowed: {len(pixels)} whole numbers")
    if labels.min() < 0:
        raise BadInput(f"{path}: {y} has the label {labels.min()}; allowed: 0 or more")
    return Images(np.ascontiguousarray(pixels), labels.astype(np.int64).ravel())
