"""Labelled images in memory, and the `.npz` file that holds a data set."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ptbench.errors import BadInput

Part = Literal["train", "test"]
Shape = tuple[int, int, int, int]  # N x H x W x C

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
    shape = npz_shape(path, part)
    with _opened(path) as archive:
        pixels, labels = archive[x].reshape(shape), archive[y]
    if pixels.dtype != np.uint8 and not 0 <= pixels.min() <= pixels.max() <= 255:
        raise BadInput(f"{path}: {x} has values from {pixels.min()} to {pixels.max()}; allowed: 0 to 255")
    whole = labels.dtype.kind in "iub" or (labels.dtype.kind == "f" and (np.nan_to_num(labels).round() == labels).all())
    if not whole or labels.shape not in ((len(pixels),), (len(pixels), 1)):
        raise BadInput(f"{path}: {y} is {labels.dtype} of shape {labels.shape}; allowed: {len(pixels)} whole numbers")
    if labels.min() < 0:
        raise BadInput(f"{path}: {y} has the label {labels.min()}; allowed: 0 or more")
    return Images(np.ascontiguousarray(pixels, np.uint8), labels.astype(np.int64).ravel())


def npz_shape(path: Path, part: Part) -> Shape:
    """From the array's header alone. Grey images may lack the last axis."""
    with _opened(path) as archive, archive.zip.open(f"x_{part}.npy") as file:  # type: ignore[union-attr]
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "iu" or len(shape) not in (3, 4) or 0 in shape or (shape[-1] > 4) == (len(shape) == 4):
        raise BadInput(f"{path}: x_{part} is {dtype} of shape {shape}; {LAYOUT}")
    return shape[0], shape[1], shape[2], shape[3] if len(shape) == 4 else 1


@contextmanager
def _opened(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            yield archive
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path} is damaged or incomplete ({error}); {LAYOUT}. Replace it or remove it.") from error
