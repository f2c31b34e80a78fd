import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, log_loss

from ptbench.results.metrics import growing_ensemble, log_softmax, score


def test_hand_worked_scores():
    probabilities = np.array([[0.9, 0.1], [0.88, 0.12], [0.3, 0.7], [0.45, 0.55]])
    scores = score(np.log(probabilities), np.array([0, 1, 1, 1]))
    assert scores.accuracy == 75
    assert scores.nll == pytest.approx(-math.log(0.9 * 0.12 * 0.7 * 0.55) / 4)
    # The first two images share the bin from 13/15 to 14/15.
    assert scores.ece == pytest.approx(2 / 4 * (0.89 - 0.5) + 0.3 / 4 + 0.45 / 4)


def test_full_confidence_is_in_the_last_bin_and_its_mistake_is_not_clipped():
    logits = np.array([[1000.0, 0.0], [math.log(0.95), math.log(0.05)]])
    scores = score(log_softmax(logits), np.array([1, 0]))
    assert scores.ece == pytest.approx(0.975 - 0.5)  # a sixteenth bin would give 0.525
    assert scores.nll == pytest.approx((1000 - math.log(0.95)) / 2)


def test_members_are_combined_by_probability_and_not_by_logit():
    members = [np.log([[0.8, 0.2]]), np.log([[0.8, 0.2]]), np.log([[0.002, 0.998]])]
    sizes = [np.exp(ensemble)[0, 0] for ensemble in growing_ensemble(members)]
    assert sizes == pytest.approx([0.8, 0.8, 0.534])


@given(st.integers(0, 999), st.integers(1, 5), st.integers(2, 12))
def test_scikit_learn_agrees(seed, members, classes):
    random = np.random.default_rng(seed)
    logits, labels = 2 * random.normal(size=(members, 50, classes)), random.integers(classes, size=50)
    mean = (np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)).mean(0)
    *_, ensemble = growing_ensemble(logits)
    scores = score(ensemble, labels)
    assert scores.accuracy == pytest.approx(100 * accuracy_score(labels, mean.argmax(1)))
    assert scores.nll == pytest.approx(log_loss(labels, mean, labels=range(classes)))
    assert 0 <= scores.ece <= 1
