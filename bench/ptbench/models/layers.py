"""A network's hidden layers, and dropout after them."""

import functools
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

Layer = nn.Conv1d | nn.Conv2d | nn.Linear


def named_layers(network: nn.Module) -> dict[str, Layer]:
    return {name: each for name, each in network.named_modules() if isinstance(each, Layer)}


def hidden_layers(network: nn.Module) -> dict[str, Layer]:
    """Every convolution and linear layer outside the classifier, which may itself be a convolution."""
    layers = named_layers(network)
    if not hasattr(network, "get_classifier"):  # every timm model has it
        return {name: each for name, each in layers.items() if name != network.last_layer_name}
    classifier = network.get_classifier()  # type: ignore[operator]
    heads = set(nn.ModuleList(classifier if isinstance(classifier, tuple) else [classifier]).modules())
    return {name: each for name, each in layers.items() if each not in heads}


def add_dropout(modules: Iterable[nn.Module], rate: float) -> None:
    """Drop from each module's output while training.

    A wrapper would rename the weights, and compiled code does not notice hooks, so the module changes its class.
    """
    for module in modules:
        module.__class__ = _with_dropout(type(module), rate)  # type: ignore[arg-type]  # a class is hashable


@functools.cache
def _with_dropout(cls: Any, rate: float) -> type[nn.Module]:
    def forward(module: nn.Module, *inputs: Any, **options: Any) -> Tensor:
        output: Tensor = cls.forward(module, *inputs, **options)
        return dropout(output, rate) if module.training else output

    return type(f"{cls.__name__}WithDropout", (cls,), {"forward": forward})


def dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU, torch's own takes as long as the rest of a LeNet's step. This gets four choices from each draw."""
    if values.device.type != "cpu":
        return nn.functional.dropout(values, rate)
    kept = torch.empty_like(values)
    draws = torch.randint(-(2**63), 2**63 - 1, (values.numel() // 4 + 1,)).view(torch.int16)
    kept.copy_(draws.as_strided(kept.shape, kept.stride()) >= int(rate * 2**16) - 2**15)
    return values * kept.div_(1 - rate)
