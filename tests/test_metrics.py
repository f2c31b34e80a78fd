import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss

from ptbench.results.ensemble import diversity, growing_ensemble
from ptbench.results.metrics import TEMPERATURES, brier, cross_fitted, fit_temperature, log_softmax, score
from ptbench.results.pruned import pack, total_distance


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
    by_class = [brier_score_loss(labels == each, mean[:, each]) for each in range(classes)]
    assert brier(ensemble, labels) == pytest.approx(sum(by_class))


def test_the_three_ways_to_combine_can_all_disagree():
    members = np.log([[[0.4, 0.3, 0.3]]] * 3 + [[[0.01, 0.89, 0.1]]] * 2 + [[[0.0001, 0.0001, 0.9998]]])
    combined = {way: np.exp(list(growing_ensemble(members, way))[-1][0]) for way in ("softmax", "logits", "vote")}
    assert {way: each.argmax() for way, each in combined.items()} == {"vote": 0, "softmax": 1, "logits": 2}
    geometric = np.exp(members.mean(0))[0]
    assert combined["logits"] == pytest.approx(geometric / geometric.sum())
    assert combined["vote"] == pytest.approx(([3, 2, 1] + combined["softmax"]) / 7)


@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from([0.1, 3, 3000]))
def test_a_vote_goes_to_the_majority_and_has_a_finite_nll(seed, members, scale):
    logits = scale * np.random.default_rng(seed).normal(size=(members, 40, 4))
    first, *_ = ensembles = list(growing_ensemble(logits, "vote"))
    votes = np.eye(4)[logits.argmax(-1)].sum(0)
    assert (votes[np.arange(40), ensembles[-1].argmax(1)] == votes.max(1)).all()
    assert np.isfinite(ensembles[-1]).all()
    assert np.exp(ensembles[-1]).sum(1) == pytest.approx(1)
    assert first == pytest.approx(log_softmax(logits[0]))


@given(st.integers(0, 999), st.integers(2, 6))
def test_diversity_is_the_mean_over_pairs(seed, members):
    random = np.random.default_rng(seed)
    logits, labels = 3 * random.normal(size=(members, 30, 4)), random.integers(4, size=30)
    pairs = list(permutations(map(log_softmax, logits), 2))
    assert diversity(iter(logits), labels) == pytest.approx(
        {
            "member_accuracy": 100 * (logits.argmax(-1) == labels).mean(),
            "disagreement": np.mean([p.argmax(1) != q.argmax(1) for p, q in pairs]),
            "pairwise_kl": np.mean([(np.exp(p) * (p - q)).sum(1) for p, q in pairs]),
        }
    )


def test_one_member_has_no_diversity():
    assert diversity([np.eye(2)], np.array([0, 0])) == {
        "member_accuracy": 50,
        "disagreement": None,
        "pairwise_kl": None,
    }


@given(st.integers(0, 999), st.sampled_from([1e-3, 0.3, 1, 5, 1e4]), st.sampled_from([0, 2, 50]))
def test_the_fitted_temperature_is_as_good_as_any_on_a_grid(seed, scale, skill):
    random = np.random.default_rng(seed)
    labels = random.integers(5, size=60)
    logarithms = log_softmax(scale * (random.normal(size=(60, 5)) + skill * np.eye(5)[labels]))
    temperatures = [fit_temperature(logarithms, labels), *np.geomspace(*TEMPERATURES, 60)]
    fitted, *others = (score(log_softmax(logarithms / each), labels).nll for each in temperatures)
    assert fitted <= min(others) * 1.00001 + 1e-6


def test_scaling_undoes_overconfidence_and_no_image_sets_its_own_temperature():
    random = np.random.default_rng(0)
    truth = log_softmax(2 * random.normal(size=(4000, 5)))
    labels = (truth + random.gumbel(size=truth.shape)).argmax(1)
    overconfident = log_softmax(3 * truth)
    scaled = cross_fitted(overconfident, labels)
    assert score(scaled, labels).nll == pytest.approx(score(truth, labels).nll, abs=0.005)
    for image in range(6):
        relabelled = labels.copy()
        relabelled[image] = truth[image].argmin()
        moved = (cross_fitted(overconfident, relabelled) != scaled).any(1)
        assert (moved[image], moved.sum()) == (False, 2000)


@given(st.integers(0, 999), st.integers(2, 5), st.integers(1, 200))
def test_the_total_distance_sums_over_ordered_pairs(seed, members, size):
    masks = np.random.default_rng(seed).random((members, 2, size)) < 0.5
    masks[0, 1] = True
    packed = [{"a": pack(mask[0]), "b": pack(mask[1])} for mask in masks]
    del packed[0]["b"]  # a layer without a mask is whole
    assert total_distance(packed) == pytest.approx(sum(math.sqrt((a != b).sum()) for a, b in permutations(masks, 2)))
