import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import base_run
from ptbench.describe.run import Model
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
    for mask in random_masks(WRN, sparsity, seed).values():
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
