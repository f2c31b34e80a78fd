"""The corrupted test images of Hendrycks and Dietterich (2019), read one corruption at a time."""

import functools
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptbench.data.arrays import Images, sample
from ptbench.data.source import Source, load
from ptbench.describe.keys import digest
from ptbench.errors import BadInput

CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise", "defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness", "contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
SEVERITIES = 5
FOLDERS = {"cifar10": "CIFAR-10-C", "cifar100": "CIFAR-100-C"}


@dataclass(frozen=True, eq=False)
class Corrupted:
    fingerprints: dict[str, str]  # by corruption
    labels: NDArray[np.int64]  # the same for each

    @property
    def images(self) -> int:
        return len(self.fingerprints) * len(self.labels)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.fingerprints)


def folder(source: Source) -> Path:
    return source.folder / FOLDERS.get(source.name, f"{source.name}-C")


def is_supplied(source: Source) -> bool:
    """They are test images, so whatever is scored on validation images never has them."""
    return source.evaluate_on == "test" and not source.trial and folder(source).is_dir()


@functools.cache
def survey(source: Source) -> Corrupted:
    """Check every file, and keep only what identifies it."""
    if missing := [name for name in ("labels", *CORRUPTIONS) if not (folder(source) / f"{name}.npy").is_file()]:
        raise BadInput(
            f"{folder(source)} lacks {', '.join(f'{name}.npy' for name in missing)}. "
            "Extract the whole archive there, or give the suite corrupted = false."
        )
    return Corrupted({name: read(source, name).fingerprint for name in CORRUPTIONS}, read(source, "fog").labels)


def read(source: Source, corruption: str) -> Images:
    """`test_size` takes the same images at every severity."""
    labels, path = _labels(source), folder(source) / f"{corruption}.npy"
    pixels, shape = _array(path), (len(labels), *load(source).scored.pixels.shape[1:])
    if pixels.dtype != np.uint8 or pixels.shape != shape:
        raise BadInput(f"{path} is {pixels.dtype} of shape {pixels.shape}; allowed: uint8 of shape {shape}")
    if source.test_size is None:
        return Images(np.ascontiguousarray(pixels), labels)
    chosen = np.tile(sample(labels[: len(labels) // SEVERITIES], source.test_size), SEVERITIES)
    return Images(pixels[chosen], labels[chosen])


def _labels(source: Source) -> NDArray[np.int64]:
    path, classes = folder(source) / "labels.npy", load(source).classes
    labels = _array(path)
    if labels.dtype.kind not in "iu" or labels.ndim != 1 or not labels.size or labels.size % SEVERITIES:
        raise BadInput(
            f"{path} is {labels.dtype} of shape {labels.shape}; "
            f"allowed: a whole number for each image at each of {SEVERITIES} severities"
        )
    if labels.min() < 0 or labels.max() >= classes:
        raise BadInput(f"{path} has labels from {labels.min()} to {labels.max()}; allowed: 0 to {classes - 1}")
    return np.array(labels, np.int64)


def _array(path: Path) -> NDArray[Any]:
    try:
        return np.asarray(np.lib.format.open_memmap(path, "c"))
    except (OSError, ValueError) as error:
        raise BadInput(f"{path} is damaged or incomplete ({error}). Extract it again.") from error
