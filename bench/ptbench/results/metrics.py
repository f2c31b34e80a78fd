"""Scores of predictions. Probabilities are kept as float64 logarithms, so that a confident mistake is not clipped."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ECE_BINS = 15
TEMPERATURES = (0.1, 1000.0)  # bounded, since without mistakes the best one is 0
NEWTON_STEPS = 50


class Scores(NamedTuple):
    accuracy: float  # percent
    nll: float  # nats per image
    ece: float


def log_softmax(logits: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _of_labels(values: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    return values[np.arange(len(labels)), labels]


def top_label(
    log_probabilities: NDArray[np.float64], labels: NDArray[np.int64]
) -> tuple[NDArray[np.bool], NDArray[np.float64], NDArray[np.int64]]:
    """For each image: whether the prediction is correct, its confidence, and that confidence's bin."""
    confidence = np.exp(log_probabilities.max(axis=1))
    bins = np.minimum((confidence * ECE_BINS).astype(int), ECE_BINS - 1)  # 1.0 belongs to the last bin
    return log_probabilities.argmax(axis=1) == labels, confidence, bins


def score(log_probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> Scores:
    correct, confidence, bins = top_label(log_probabilities, labels)
    gaps = np.bincount(bins, weights=correct - confidence)
    return Scores(
        accuracy=100 * int(correct.sum()) / len(labels),
        nll=float(-_of_labels(log_probabilities, labels).mean()),
        ece=float(np.abs(gaps).sum() / len(labels)),
    )


def brier(log_probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> float:
    """The squared distance from the one-hot label, summed over classes."""
    probabilities = np.exp(log_probabilities)
    return float(((probabilities**2).sum(axis=1) - 2 * _of_labels(probabilities, labels) + 1).mean())


def cross_fitted(log_probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Each of two fixed random halves of the images, scaled with the temperature that suits the other half."""
    first = np.random.RandomState(0).permutation(len(labels)) % 2 == 0
    scaled = np.empty_like(log_probabilities)
    for half in (first, ~first):
        scaled[half] = log_softmax(log_probabilities[half] / fit_temperature(log_probabilities[~half], labels[~half]))
    return scaled


def fit_temperature(log_probabilities: NDArray[np.float64], labels: NDArray[np.int64]) -> float:
    """NLL is convex in the temperature's inverse, so Newton's method finds it, bisecting when it overshoots."""
    if not len(labels):
        return 1.0
    shifted = log_probabilities - log_probabilities.max(axis=1, keepdims=True)
    inverse, low, high = 1.0, 1 / TEMPERATURES[1], 1 / TEMPERATURES[0]
    for _ in range(NEWTON_STEPS):
        weights = np.exp(inverse * shifted)
        total, weighted = weights.sum(axis=1), weights * shifted
        mean = weighted.sum(axis=1) / total
        slope = float((mean - _of_labels(shifted, labels)).mean())
        curvature = float((np.einsum("ic,ic->i", weighted, shifted) / total - mean**2).mean())
        low, high = (low, inverse) if slope > 0 else (inverse, high)
        newton = inverse - slope / curvature if curvature > 0 else math.nan
        previous, inverse = inverse, newton if low <= newton <= high else math.sqrt(low * high)
        if math.isclose(inverse, previous, rel_tol=1e-6):
            break
    return 1 / inverse
