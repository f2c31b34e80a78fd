"""Registering our models with timm, and building any of its models or a user's own."""

import functools
from typing import Any

import timm
import torch
from torch import nn

from ptbench import own_code
from ptbench.describe.run import Model
from ptbench.models.channels import remove_channels
from ptbench.models.layers import add_dropout, hidden_layers
from ptbench.models.lenet import LeNet
from ptbench.models.names import COMMON_WRNS, LENET_WIDTHS, is_ours, timm_names, unknown_model, wrn_size
from ptbench.models.own import build_own
from ptbench.models.wrn import dropout_sites, wide_resnet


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


def check_known(model: Model) -> None:
    """Only a registered name is ever given to timm, which would take some others for addresses to download from."""
    if model.is_own:
        own_code.find(model.name)
    elif not is_ours(model.name) and model.name not in timm_names():
        raise ValueError(unknown_model(model.name, timm_names()))


def build(model: Model, seed: int = 0) -> nn.Module:
    """A network whose first weights depend on the seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = build_own(model) if model.is_own else _from_timm(model)
    if model.narrowing:
        remove_channels(network, model)
    if model.dropout:
        add_dropout(dropout_sites(network) if wrn_size(model.name) else hidden_layers(network).values(), model.dropout)
    return network


def _from_timm(model: Model) -> nn.Module:
    height, width, channels = model.image_shape
    if is_ours(model.name):
        register(model.name)
    sized = is_ours(model.name) or getattr(timm.models.get_pretrained_cfg(model.name), "fixed_input_size", False)
    options: dict[str, Any] = {"img_size": (height, width)} if sized else {}
    return timm.create_model(model.name, num_classes=model.classes, in_chans=channels, **options)


def on_device(network: nn.Module, device: torch.device) -> nn.Module:
    """Channels-last, unless a user's model has been found not to work that way."""
    layout = getattr(network, "memory_format", torch.channels_last)
    return network.to(device, memory_format=layout)  # type: ignore[call-overload, no-any-return]


@functools.cache
def draws_numbers(model: Model) -> bool:
    """Whether training the model uses torch's global generator. Some of timm's have dropout of their own."""
    if is_ours(model.name) or model.dropout:
        return bool(model.dropout)
    height, width, channels = model.image_shape
    network, before = build(model), torch.get_rng_state()
    with torch.no_grad():
        network(torch.zeros(2, channels, height, width))
    return not torch.equal(before, torch.get_rng_state())
