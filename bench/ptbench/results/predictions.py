"""What a report needs of a row's predictions image by image, since it never sees the logits."""

import functools

import numpy as np
from numpy.typing import NDArray

from ptbench.results.csv_files import RESAMPLES, Line
from ptbench.results.metrics import ECE_BINS, top_label


def prediction_columns(log_probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> Line:
    """The sums behind a reliability diagram, and a bootstrap of the number of correct images."""
    correct, confidence, bins = top_label(log_probabilities, labels)
    columns = {
        "bin_images": np.bincount(bins, minlength=ECE_BINS),
        "bin_correct": np.bincount(bins[correct], minlength=ECE_BINS),
        "bin_confidence": np.bincount(bins, confidence, ECE_BINS).round(3),
        "resampled": _draws(len(labels))[correct].sum(axis=0, dtype=np.int64) - correct.sum(),
    }
    return {name: " ".join(map(str, values.tolist())) for name, values in columns.items()}


@functools.lru_cache(4)
def _draws(images: int) -> NDArray[np.uint8]:
    """How often each resample holds each image.

    Every row has the same resamples, so any two can be paired afterwards, whenever and wherever they were written.
    RandomState is the generator whose numbers NumPy promises never to change.
    """
    random = np.random.RandomState(0)
    draws = np.empty((images, RESAMPLES), np.uint8)
    for resample in range(RESAMPLES):
        draws[:, resample] = np.bincount(random.randint(images, size=images, dtype=np.int64), minlength=images)
    return draws
