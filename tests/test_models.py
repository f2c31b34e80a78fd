import pytest
import timm
import torch

from ptbench.describe.run import Model
from ptbench.models.build import build, measure


def cifar(name, classes=10):
    return Model(name=name, image_shape=(32, 32, 3), classes=classes)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("wrn_28_10", 36_479_194),
        ("wrn_16_4", 2_748_890),
        ("wrn_10_1", 77_850),
        ("lenet_s", 253_290),
        ("lenet_m", 1_007_306),
        ("lenet_l", 4_017_546),
    ],
)
def test_parameter_counts(name, parameters):
    assert measure(cifar(name)).parameters == parameters


def test_flops():
    assert measure(cifar("wrn_28_10")).inference_flops / 2 == pytest.approx(5.24e9, abs=0.005e9)
    first = 2 * 28 * 28 * 16 * 75
    forward = first + 2 * (10 * 10 * 32 * 400 + 800 * 256 + 256 * 128 + 128 * 10)
    assert measure(cifar("lenet_s")).inference_flops == forward
    assert measure(cifar("lenet_s")).train_flops == 3 * forward - first  # the images need no gradient


def test_timm_creates_the_models():
    assert "wrn_28_10" in timm.list_models("wrn_*")
    assert timm.create_model("wrn_10_1", num_classes=100)(torch.zeros(2, 3, 32, 32)).shape == (2, 100)
    with pytest.raises(ValueError, match="no pretrained weights"):
        timm.create_model("wrn_10_1", pretrained=True)


def test_any_wrn_keeps_the_image_size_in_its_stem_and_has_plain_layers():
    network = build(cifar("wrn_22_3"))
    assert network.stem(torch.zeros(1, 3, 32, 32)).shape == (1, 16, 32, 32)
    assert network.forward_features(torch.zeros(1, 3, 32, 32)).shape == (1, 192, 8, 8)
    assert {type(m) for m in network.modules() if isinstance(m, torch.nn.Conv2d)} == {torch.nn.Conv2d}
    assert not any(isinstance(m, torch.nn.GroupNorm) for m in network.modules())


def test_first_weights_depend_on_the_seed_alone():
    first = build(cifar("lenet_s"), seed=1)[0].weight
    torch.manual_seed(99)
    assert torch.equal(build(cifar("lenet_s"), seed=1)[0].weight, first)
    assert not torch.equal(build(cifar("lenet_s"), seed=2)[0].weight, first)
