"""Combining members' logits, and how the members differ. Only one member is held at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptbench.results.metrics import log_softmax
from ptbench.suites.schema import Combine

Logits = NDArray[np.floating[Any]]


def growing_ensemble(member_logits: Iterable[Logits], combine: Combine = "softmax") -> Iterator[NDArray[np.float64]]:
    """The log-probabilities of the first member, of the first two together, and so on."""
    total, votes, add = np.array(0.0), np.array(0), np.add if combine == "logits" else _log_of_sum
    for count, logits in enumerate(member_logits, 1):
        member = log_softmax(logits)
        total = member if count == 1 else add(total, member)
        if combine == "vote":
            votes = votes + _votes(logits)
        if combine == "logits":
            yield log_softmax(total / count)
        elif combine == "vote" and count > 1:
            # The mean softmax is one more, divided vote. It breaks ties and keeps NLL finite, but overturns no lead.
            mean = total - np.log(count)
            yield np.log(votes + np.exp(mean), out=mean, where=votes > 0) - np.log(count + 1)
        else:
            yield total - np.log(count)


def _log_of_sum(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """np.logaddexp, from parts that are vectorised."""
    return np.maximum(first, second) + np.log1p(np.exp(-np.abs(first - second)))


def _votes(logits: Logits) -> NDArray[np.bool]:
    return np.asarray(logits.argmax(axis=1)[:, None] == np.arange(logits.shape[1]))


def diversity(member_logits: Iterable[Logits], labels: NDArray[np.int64]) -> dict[str, float | None]:
    """Mean member accuracy, and means over ordered pairs of members, which follow from sums over single ones."""
    count, own = 0, 0.0
    votes, probabilities, logarithms = np.array(0), np.array(0.0), np.array(0.0)
    for logits in member_logits:
        logarithm = log_softmax(logits)
        probability = np.exp(logarithm)
        count, own = count + 1, own + float((probability * logarithm).sum())
        votes, probabilities, logarithms = votes + _votes(logits), probabilities + probability, logarithms + logarithm
    pairs = count * (count - 1) * len(labels)
    # The sum over i and j of p_i (log p_i - log p_j).
    divergence = max(count * own - float((probabilities * logarithms).sum()), 0)
    return {
        "member_accuracy": 100 * float(votes[np.arange(len(labels)), labels].mean()) / count,
        "disagreement": int((votes * (count - votes)).sum()) / pairs if pairs else None,
        "pairwise_kl": divergence / pairs if pairs else None,
    }
