import dataclasses

import pytest
import timm
import torch

from ptbench.describe.run import Model
from ptbench.errors import BadInput
from ptbench.models.build import build
from ptbench.models.layers import dropout
from ptbench.models.size import measure
from ptbench.training.placement import Placement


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
        ("resnet18", 11_181_642),
        ("densenet121", 6_964_106),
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


def test_a_grouped_convolutions_gradients_cost_what_it_does():
    size = measure(cifar("mobilenetv2_035"))
    assert 2.8 * size.inference_flops < size.train_flops < 3 * size.inference_flops


@pytest.mark.parametrize("name", ["lenet_s", "wrn_10_1", "resnet18"])
def test_the_layers_flops_add_up(name):
    size, network = measure(cifar(name)), build(cifar(name))
    flops = [each * network.get_parameter(weight).numel() for weight, each in size.flops_per_weight.items()]
    assert sum(flops) == pytest.approx(size.inference_flops)


@pytest.mark.parametrize(("name", "sites"), [("lenet_s", 4), ("wrn_16_2", 6), ("resnet18", 20)])
def test_dropout_acts_in_training_alone_and_changes_no_first_weight(name, sites, monkeypatch):
    plain, dropping = build(cifar(name)), build(dataclasses.replace(cifar(name), dropout=0.25))
    images = torch.randn(2, 3, 32, 32)
    assert torch.equal(plain.eval()(images), dropping.eval()(images))
    assert list(plain.state_dict()) == list(dropping.state_dict())
    calls = []
    monkeypatch.setattr("ptbench.models.layers.dropout", lambda values, rate: calls.append(rate) or values)
    dropping.train()(images)
    assert calls == [0.25] * sites


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.9])
def test_dropout_drops_independently_at_its_rate_and_keeps_the_mean(rate, device):
    torch.manual_seed(0)
    ones = torch.ones(101, 13, 17, 19, device=device).contiguous(memory_format=torch.channels_last)
    dropped = dropout(ones, rate)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    zeros = (dropped == 0).float()
    assert zeros.mean((0, 2, 3)).tolist() == pytest.approx([rate] * 13, abs=0.01)
    assert float((zeros[:, 1:] * zeros[:, :-1]).mean()) == pytest.approx(rate**2, abs=0.005)


def test_a_model_that_draws_numbers_has_the_device_to_itself():
    placement = Placement(device=torch.device("cpu"), lanes=4)
    models = [cifar("lenet_s"), cifar("test_resnet"), dataclasses.replace(cifar("lenet_s"), dropout=0.5)]
    assert [placement.lanes_for(model) for model in [*models, cifar("ghostnet_050")]] == [4, 4, 1, 1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet_18", "did you mean 'resnet18'"),
        ("hf-hub:timm/resnet18.a1_in1k", "unknown model"),
        ("inception_v3", r"inception_v3 cannot take toy \(8 x 8\)"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_before_training(project, name, message):
    with pytest.raises(BadInput, match=message):
        project.write().experiment(f"models={name}")


@pytest.mark.parametrize(("name", "warned"), [("test_resnet", True), ("wrn_10_1", False)])
def test_a_plan_says_when_a_stem_shrinks_the_image(project, name, warned):
    output = project.write().cli("plan", "suite.toml", "--device", "cpu", "--set", f"models={name}").output
    assert ("stride 2, so it shrinks 8 x 8 pixels" in output) == warned
