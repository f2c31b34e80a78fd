"""A network's hidden layers, and dropout after them."""

import functools
from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

Layer = nn.Conv1d | nn.Conv2d | nn.Linear


def hidden_layers(network: nn.Module) -> dict[str, Layer]:
    """Every convolution and linear layer outside the classifier, which may itself be a convolution."""
    classifier = network.get_classifier()  # type: ignore[operator]  # every timm model has it
    heads = set(nn.ModuleList(classifier if isinstance(classifier, tuple) else [classifier]).modules())
    return {name: each for name, each in network.named_modules() if isinstance(each, Layer) and each not in heads}


def add_dropout(modules: Iterable[nn.Module], rate: float) -> None:
    """Drop from each module's output while training.

    A wrapper would rename the weights, and compiled code does not notice hooks, so the module changes its class.
    """
    for module in modules:
        module.__class__ = _with_dropout(type(module), rate)  # type: ignore[arg-type]  # a class is hashable


@functools.cache
def _with_dropout(cls: Any, rate: float) -> type[nn.Module]:
    def forward(module: nn.Module, *inputs: Any, **options: Any) -> Tensor:
        return nn.functional.dropout(cls.forward(module, *inputs, **options), rate, module.training)

    return type(f"{cls.__name__}WithDropout", (cls,), {"forward": forward})
