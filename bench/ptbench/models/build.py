"""Registering our models with timm, building them, and counting their arithmetic."""

import functools
from typing import Any, NamedTuple

import timm
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ptbench.describe.run import Model
from ptbench.models.lenet import LeNet
from ptbench.models.names import COMMON_WRNS, LENET_WIDTHS, wrn_size
from ptbench.models.wrn import wide_resnet


@functools.cache
def register(name: str) -> None:
    """Make `timm.create_model(name)` work for a `wrn_D_K` or a LeNet."""

    def entrypoint(
        pretrained: bool = False,
        num_classes: int = 10,
        in_chans: int = 3,
        img_size: tuple[int, int] = (32, 32),
        pretrained_cfg: Any = None,  # timm passes these last three to every model
        pretrained_cfg_overlay: Any = None,
        cache_dir: Any = None,
    ) -> nn.Module:
        if pretrained:
            raise ValueError(f"{name} has no pretrained weights")
        if size := wrn_size(name):
            return wide_resnet(*size, num_classes, in_chans)
        return LeNet(LENET_WIDTHS[name], num_classes, in_chans, img_size)

    entrypoint.__name__ = name
    timm.models.register_model(entrypoint)


for _name in (*COMMON_WRNS, *LENET_WIDTHS):
    register(_name)


def build(model: Model, seed: int = 0) -> nn.Module:
    """A network whose first weights depend on the seed alone."""
    register(model.name)
    height, width, channels = model.image_shape
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return timm.create_model(model.name, num_classes=model.classes, in_chans=channels, img_size=(height, width))


class Size(NamedTuple):
    """FLOPs are per image, two for each multiply-add of a convolution or linear layer."""

    parameters: int
    inference_flops: int
    train_flops: int


@functools.cache
def measure(model: Model) -> Size:
    """Count on a network without storage. Raises ValueError if the model cannot take the images."""
    height, width, channels = model.image_shape
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network = build(model).eval()
        logits = network(torch.empty(1, channels, height, width))
        forward = counter.get_total_flops()
        logits.sum().backward()
    return Size(sum(parameter.numel() for parameter in network.parameters()), forward, counter.get_total_flops())
