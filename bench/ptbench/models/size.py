"""What a model costs and is made of, counted on a network without storage where that is known to work."""

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ptbench.describe.run import Model
from ptbench.models.build import build
from ptbench.models.layers import named_layers


class Size(NamedTuple):
    """FLOPs are per image, two for each multiply-add of a convolution or matrix product."""

    parameters: int
    parameter_names: tuple[str, ...]
    inference_flops: int
    train_flops: int
    flops_per_weight: dict[str, float]  # of inference, by the parameter's name
    has_statistics: bool  # as BatchNorm does
    stem_stride: int


@functools.cache
def measure(model: Model) -> Size:
    """Raises ValueError if the model cannot take the images."""
    height, width, channels = model.image_shape
    formulas = {torch.ops.aten.convolution_backward: _convolution_backward_flops}
    try:
        with _device(model):
            network, image = build(model).eval(), torch.zeros(1, channels, height, width)
        with _device(model), torch.enable_grad(), FlopCounterMode(display=False, custom_mapping=formulas) as counter:
            logits = network(image)
            forward = {name: sum(flops.values()) for name, flops in counter.get_flop_counts().items()}
            if not forward:
                raise ValueError("it has no convolution or matrix product, by which cost is counted")
            logits.sum().backward()
    except (AssertionError, RuntimeError, TypeError, ZeroDivisionError) as error:  # how timm's models refuse a size
        raise ValueError(str(error).partition("\n")[0] or "timm refuses that size") from error
    layers = named_layers(network)
    return Size(
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        parameter_names=tuple(name for name, _ in network.named_parameters()),
        inference_flops=forward["Global"],
        train_flops=counter.get_total_flops(),
        flops_per_weight={
            f"{name}.weight": forward.get(f"{type(network).__name__}.{name}", 0) / layer.weight.numel()
            for name, layer in layers.items()
        },
        has_statistics=any(getattr(each, "running_mean", None) is not None for each in network.modules()),
        stem_stride=next((each.stride[0] for each in layers.values() if isinstance(each, nn.Conv2d)), 1),
    )


@functools.cache
def trains_on_one_image(model: Model) -> bool:
    """BatchNorm cannot, where the image has shrunk to one pixel."""
    height, width, channels = model.image_shape
    try:
        with _device(model):
            build(model)(torch.zeros(1, channels, height, width))
    except ValueError:
        return False
    return True


def _device(model: Model) -> torch.device:
    """A user's code may read values, which only a real device has."""
    return torch.device("cpu" if model.is_own else "meta")


def _convolution_backward_flops(output: Any, image: Any, weight: Any, *options: Any, **_: Any) -> int:
    """Each gradient costs what the convolution did. torch's own formula ignores the groups in the weights' gradient."""
    _bias, _stride, _padding, _dilation, transposed, _output_padding, _groups, wanted = options
    batch, _channels, *places = image if transposed else output
    return int(2 * batch * math.prod(places) * math.prod(weight) * sum(wanted[:2]))
