import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import base_run
from ptbench.describe.run import Model
from ptbench.methods.choices import Stretch
from ptbench.methods.masks import prunable_weights, random_masks
from ptbench.methods.prune_tune import PruneTune
from ptbench.models.build import build

WRN = build(base_run().model)


def child_masks(method, seed=0):
    return [child.run.start.prepare(WRN, [WRN.state_dict()]) for child in method.checkpoints(base_run(seed=seed))]


def flat(masks):
    return torch.cat([mask.flatten() for mask in masks.values()])


def test_every_convolution_and_linear_weight_is_prunable_but_the_classifier():
    kernels = {name for name, parameter in WRN.named_parameters() if parameter.ndim > 1}
    assert set(prunable_weights(WRN)) == kernels - {"head.fc.weight"}
    lenet = build(Model(name="lenet_s", image_shape=(32, 32, 3), classes=10))
    assert list(prunable_weights(lenet)) == ["0.weight", "3.weight", "7.weight", "9.weight"]


@given(st.floats(0, 0.99), st.integers(0, 2**62))
def test_each_layer_has_the_sparsity_to_the_nearest_weight(sparsity, seed):
    for mask in random_masks(WRN, Stretch(sparsity, 1), seed).values():
        assert abs(int((~mask).sum()) - sparsity * mask.numel()) <= 0.5


def test_anti_random_children_are_complementary_in_pairs_and_unrelated_across_them():
    first, second, third, fourth = map(flat, child_masks(PruneTune(members=4)))
    assert torch.equal(first, ~second)
    assert torch.equal(third, ~fourth)
    assert 0.48 < (first == third).float().mean() < 0.52


def test_random_masks_differ_between_children_and_seeds_but_not_with_the_member_count():
    first, second = map(flat, child_masks(PruneTune(members=2, masks="random")))
    assert 0.48 < (first == second).float().mean() < 0.52
    assert torch.equal(first, flat(child_masks(PruneTune(members=3, masks="random"))[0]))
    assert not torch.equal(first, flat(child_masks(PruneTune(members=2, masks="random"), seed=1)[0]))


def test_the_control_prunes_nothing():
    assert flat(child_masks(PruneTune(members=1, masks="random", sparsity=0))[0]).all()


CHOICES = [(granularity, scope) for granularity in ("connection", "neuron") for scope in ("layer", "global")]


@given(st.integers(1, 7), st.sampled_from(CHOICES), st.integers(0, 99))
def test_a_partition_gives_every_weight_to_exactly_one_child(members, choice, seed):
    method = PruneTune(members=members, masks="partition", granularity=choice[0], scope=choice[1])
    children = child_masks(method, seed)
    assert (torch.stack([flat(masks) for masks in children]).sum(0) == 1).all()
    assert method.sparsity == 1 - 1 / members
    if choice == ("connection", "layer"):
        assert all(abs(int(mask.sum()) - mask.numel() / members) <= 1 for each in children for mask in each.values())


def test_a_partition_refuses_another_sparsity():
    assert PruneTune(members=3, masks="partition", sparsity=0.67).members == 3
    with pytest.raises(ValueError, match=r"allowed: 0\.75"):
        PruneTune(members=4, masks="partition", sparsity=0.5)


@given(st.floats(0, 0.99), st.sampled_from(["layer", "global"]), st.integers(0, 99))
def test_neurons_are_pruned_whole(sparsity, scope, seed):
    masks = random_masks(WRN, Stretch(sparsity, 1), seed, "neuron", scope)
    assert {name: mask.shape for name, mask in masks.items()} == {n: w.shape for n, w in prunable_weights(WRN).items()}
    kept = [mask.flatten(1).all(1) for mask in masks.values()]
    assert torch.equal(torch.cat(kept), torch.cat([mask.flatten(1).any(1) for mask in masks.values()]))
    for neurons in kept if scope == "layer" else [torch.cat(kept)]:
        assert int((~neurons).sum()) == round(sparsity * len(neurons))


def test_global_scope_fixes_the_total_and_leaves_each_layers_share_to_chance():
    (masks,) = child_masks(PruneTune(members=1, masks="random", sparsity=0.3, scope="global"))
    assert int((~flat(masks)).sum()) == round(0.3 * len(flat(masks)))
    assert any(abs(int((~mask).sum()) - 0.3 * mask.numel()) > 1 for mask in masks.values())
    assert all(0.2 < (~mask).float().mean() < 0.4 for mask in masks.values())


@pytest.mark.parametrize(("granularity", "scope"), CHOICES)
def test_every_choice_has_complementary_pairs_and_the_same_control(granularity, scope):
    choice = {"members": 2, "granularity": granularity, "scope": scope}
    first, second = map(flat, child_masks(PruneTune(**choice)))
    assert torch.equal(first, ~second)
    control = {"members": 2, "masks": "random", "sparsity": 0}
    assert PruneTune(**choice | control).checkpoints(base_run()) == PruneTune(**control).checkpoints(base_run())
