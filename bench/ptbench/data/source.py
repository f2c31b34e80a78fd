"""From a data set's name to the images that a suite trains on and scores."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ptbench.data.arrays import Images, Part, Shape, npz_shape, read_npz
from ptbench.data.folders import folder_shape, read_folder
from ptbench.data.names import BUILT_IN_DATA, CIFAR, supplied_names
from ptbench.errors import BadInput, unknown

DIGITS_TEST_IMAGES = 500
MOST_SEEN_IMAGES = 10_000  # as many as CIFAR has test images; all of it would take most of an epoch for each member


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Images
    scored: Images  # test or validation images
    classes: int

    @functools.cached_property
    def seen(self) -> Images:
        """The training images that are scored, for the generalisation gap."""
        return self.train if len(self.train) <= MOST_SEEN_IMAGES else self.train.split(MOST_SEEN_IMAGES)[0]

    @property
    def fingerprint(self) -> str:
        return f"{self.train.fingerprint}-{self.scored.fingerprint}"


@dataclass(frozen=True, kw_only=True)
class Source:
    """Enough for any process to load the same images."""

    folder: Path
    name: str
    train_size: int | None = None
    test_size: int | None = None
    evaluate_on: Literal["test", "validation"] = "test"
    trial: bool = False  # for choosing a rate: scored on images that are held out from what the row itself trains on

    @property
    def path(self) -> Path:
        """The `.npz`, unless there are only folders of images."""
        npz, images = self.folder / f"{self.name}.npz", self.folder / self.name
        meant = images / "train" if self.name in BUILT_IN_DATA else images
        return images if meant.is_dir() and not npz.exists() else npz


def stored_shapes(source: Source) -> list[Shape]:
    """Of the parts that `load` reads, without reading them. Nothing for a data set that is not in the folder."""
    parts: list[Part] = ["train"] if source.evaluate_on == "validation" or source.trial else ["train", "test"]
    shape = folder_shape if source.path.is_dir() else npz_shape
    return [shape(source.path, part) for part in parts if source.path.exists()]


@functools.cache
def load(source: Source) -> Dataset:
    """Raises ValueError for a name or size that the suite got wrong, and BadInput for a bad file."""
    train = _read(source, "train")
    classes = int(train.labels.max()) + 1
    splits = (source.evaluate_on == "validation") + source.trial
    for _ in range(splits):
        scored, train = train.split(max(len(train) // 10, 1))
    if not splits:
        scored = _read(source, "test")
        # A folder's channels are judged from its pixels, and it may be that no test image has colour.
        if source.path.is_dir() and (scored.pixels.shape[3], train.pixels.shape[3]) == (1, 3):
            scored = Images(scored.pixels.repeat(3, axis=3), scored.labels)
    if source.trial:
        return Dataset(train.split(source.train_size or len(train))[0], scored, classes)
    if scored.pixels.shape[1:] != train.pixels.shape[1:]:
        shapes = f"{scored.pixels.shape[1:]} and the training images {train.pixels.shape[1:]}"
        raise BadInput(f"{source.path}: as H x W x C, the test images are {shapes}; they must be alike")
    if scored.labels.max() >= classes:
        raise BadInput(f"{source.path}: y_test has the label {scored.labels.max()}; allowed: 0 to {classes - 1}")
    return Dataset(
        _subset(train, source.train_size, "train_size", source.name),
        _subset(scored, source.test_size, "test_size", source.name),
        classes,
    )


def _subset(images: Images, size: int | None, key: str, name: str) -> Images:
    if size is None:
        return images
    if size > len(images):
        raise ValueError(f"{key}: {size} is more images than {name} has for that; allowed: 1 to {len(images)}")
    return images.split(size)[0]


def _read(source: Source, part: Part) -> Images:
    if source.path.exists():
        return (read_folder if source.path.is_dir() else read_npz)(source.path, part)
    if source.name == "digits":
        return _digits(part)
    if source.name in CIFAR:
        from ptbench.data.cifar import write_npz  # torchvision is slow to import

        write_npz(source.path)
        return read_npz(source.path, part)
    names = sorted({*BUILT_IN_DATA, *supplied_names(source.folder)})
    others = f"or any NAME.npz or NAME/train/ in {source.folder}"
    raise ValueError(f"datasets: {unknown('data set', source.name, names)}, {others}")


def _digits(part: Part) -> Images:
    from sklearn.datasets import load_digits  # slow to import

    digits = load_digits()
    pixels = np.rint(digits.images[..., None] * 255 / 16).astype(np.uint8, order="C")
    test, train = Images(pixels, digits.target.astype(np.int64)).split(DIGITS_TEST_IMAGES)
    return train if part == "train" else test
