"""Balanced masks, a sparsity of their own for convolutions, and rescaling."""

import itertools
import math
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from helpers import base_run
from ptbench.describe.run import Model
from ptbench.methods.choices import Deal
from ptbench.methods.masks import prunable_weights
from ptbench.methods.prune_tune import PruneTune
from ptbench.models.build import build
from ptbench.results.pruned import pack, total_distance

LENET = Model(name="lenet_s", image_shape=(32, 32, 3), classes=10)
PARENT = build(LENET).state_dict()


def hands(count, share, children, seed=0, size=None):
    """Children x items."""
    deals = [Deal(share, child, children) for child in range(children)]
    return torch.stack([deal.draw(count, torch.Generator().manual_seed(seed), size) for deal in deals])


def children(seed=0, **settings):
    """Each child's network and masks, before tuning."""
    for child in PruneTune(**settings).checkpoints(base_run(model=LENET, epochs=100, seed=seed)):
        network = build(LENET)
        yield network, child.run.start.prepare(network, [PARENT])


def flat_masks(**settings):
    return torch.stack([torch.cat([mask.flatten() for mask in masks.values()]) for _, masks in children(**settings)])


def distance(**settings):
    return total_distance([{"all": pack(mask.numpy())} for mask in flat_masks(**settings)])


def bound(weights, members, sparsity):
    """No masks of this sparsity lie further apart in all.

    A weight that c children keep adds 2c(M - c) to the Hamming distances of ordered pairs, which is concave in c.
    The square root is concave too, so the total is at most that of pairs which share this sum equally.
    """
    low, high_share = divmod(members * (1 - sparsity), 1)
    summed = sum(2 * c * (members - c) * share for c, share in ((low, 1 - high_share), (low + 1, high_share)))
    pairs = members * (members - 1)
    return pairs * math.sqrt(weights * summed / pairs)


@given(st.integers(1, 200), st.floats(0.01, 1), st.integers(1, 12), st.integers(0, 2**62))
def test_weights_have_equally_many_owners_and_children_equally_many_weights(count, share, members, seed):
    kept = hands(count, share, members, seed)
    assert int(kept.sum()) == round(share * count * members)
    for totals in kept.sum(0), kept.sum(1):
        assert totals.max() - totals.min() <= 1


@given(st.data(), st.integers(1, 70), st.integers(1, 12), st.integers(0, 99))
def test_children_can_be_dealt_exactly_as_many_channels(data, width, members, seed):
    size = data.draw(st.integers(1, width))
    kept = hands(width, 0.5, members, seed, size)
    assert (kept.sum(1) == size).all()
    assert kept.sum(0).max() - kept.sum(0).min() <= 1


@given(st.integers(1, 200), st.integers(2, 9), st.integers(0, 99))
def test_a_pair_and_a_partition_are_special_cases(count, members, seed):
    assert (hands(count, 1 / members, members, seed).sum(0) == 1).all()


@pytest.mark.parametrize(("members", "owners"), [(4, 2), (5, 2), (6, 4)])
def test_every_set_of_owners_is_equally_likely(members, owners):
    sets = Counter(map(tuple, hands(30_000, owners / members, members).T.tolist()))
    assert len(sets) == math.comb(members, owners)
    # Weights that are dealt in one seating depend on each other, so every fifth count is about an independent one.
    assert chisquare([count / 5 for count in sets.values()]).pvalue > 0.01


def test_neighbouring_weights_are_unrelated():
    first = hands(100_000, 0.5, 2)[0]
    assert 0.49 < (first[::2] == first[1::2]).float().mean() < 0.51


@pytest.mark.parametrize(("members", "sparsity"), [(2, 0.5), (3, 0.5), (8, 0.5), (5, 0.3), (6, 0.9), (7, 0.75)])
def test_the_total_distance_attains_its_bound_and_random_masks_fall_short(members, sparsity):
    weights = sum(weight.numel() for weight in prunable_weights(build(LENET)).values())
    balanced, random = (distance(masks=masks, members=members, sparsity=sparsity) for masks in ("balanced", "random"))
    assert balanced == pytest.approx(bound(weights, members, sparsity), rel=1e-5)
    assert random < 0.98 * balanced


def test_no_masks_of_a_tiny_layer_exceed_the_bound():
    halves = [torch.tensor(mask) for mask in set(itertools.permutations([True, True, False, False]))]
    trios = itertools.combinations_with_replacement([{"all": pack(mask.numpy())} for mask in halves], 3)
    assert 0.9 * bound(4, 3, 0.5) < max(map(total_distance, trios)) <= bound(4, 3, 0.5)


@pytest.mark.parametrize("members", [2, 4, 8])
def test_anti_random_pairs_are_as_distant_only_when_there_is_one_pair(members):
    others = members - 2
    expected = (1 + others * math.sqrt(0.5)) / ((members - 1) * math.sqrt(members / 2 / (members - 1)))
    ratio = distance(members=members) / distance(members=members, masks="balanced")
    assert ratio == pytest.approx(expected, rel=1e-3)
    assert (ratio < 0.995) == (members > 2)


@pytest.mark.parametrize(("granularity", "scope"), [("neuron", "layer"), ("connection", "global")])
def test_neurons_and_the_whole_network_are_balanced_too(granularity, scope):
    choice = {"masks": "balanced", "members": 3, "sparsity": 0.4, "granularity": granularity, "scope": scope}
    masks = flat_masks(**choice)
    assert set(masks.sum(0).tolist()) == {1, 2}
    assert not torch.equal(masks, flat_masks(**choice, seed=1))


def test_the_unpruned_control_is_the_same_with_any_choice():
    control = {"members": 2, "masks": "random", "sparsity": 0}
    for choice in {"masks": "balanced"}, {"rescale": "mean"}, {"granularity": "channel"}, {"conv_sparsity": 0}:
        assert PruneTune(**control | choice).checkpoints(base_run()) == PruneTune(**control).checkpoints(base_run())


@pytest.mark.parametrize("masks", ["random", "balanced"])
@pytest.mark.parametrize(("linear", "convolutions"), [(0.75, 0.25), (0.5, 0), (0, 0.5)])
def test_convolutions_can_have_their_own_sparsity(masks, linear, convolutions):
    for _, made in children(masks=masks, members=3, sparsity=linear, conv_sparsity=convolutions):
        pruned = [float((~mask).float().mean()) for mask in made.values()]
        assert pruned == pytest.approx([convolutions, convolutions, linear, linear], abs=1e-3)


@pytest.mark.parametrize(("rescale", "factor"), [("none", 1), ("mean", 4), ("variance", 2)])
def test_rescaling_makes_up_for_each_layers_own_share(rescale, factor):
    ((network, _),) = children(masks="random", members=1, sparsity=0.75, conv_sparsity=0, rescale=rescale)
    for name, weight in network.state_dict().items():
        assert torch.equal(weight, PARENT[name] * (factor if name in ("7.weight", "9.weight") else 1))


def test_rescaling_leaves_a_layer_that_is_wholly_pruned_finite():
    ((network, masks),) = children(masks="random", members=1, sparsity=0.99, granularity="neuron", rescale="mean")
    assert not masks["0.weight"].any()
    assert all(weight.isfinite().all() for weight in network.parameters())
