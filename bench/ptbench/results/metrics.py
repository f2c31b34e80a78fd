"""Accuracy, NLL and ECE. Probabilities are kept as float64 logarithms, so that a confident mistake is not clipped."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ECE_BINS = 15


class Scores(NamedTuple):
    accuracy: float  # percent
    nll: float  # nats per image
    ece: float


def log_softmax(logits: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def growing_ensemble(member_logits: Iterable[NDArray[np.floating[Any]]]) -> Iterator[NDArray[np.float64]]:
    """The log of the mean softmax of the first member, the first two, and so on, holding one member at a time."""
    total = np.array(-np.inf)
    for count, logits in enumerate(member_logits, 1):
        total = np.logaddexp(total, log_softmax(logits))
        yield total - np.log(count)


def score(log_probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> Scores:
    correct = log_probabilities.argmax(axis=1) == labels
    confidence = np.exp(log_probabilities.max(axis=1))
    bins = np.minimum((confidence * ECE_BINS).astype(int), ECE_BINS - 1)  # 1.0 belongs to the last bin
    gaps = np.bincount(bins, weights=correct - confidence)
    return Scores(
        accuracy=100 * int(correct.sum()) / len(labels),
        nll=float(-log_probabilities[np.arange(len(labels)), labels].mean()),
        ece=float(np.abs(gaps).sum() / len(labels)),
    )
