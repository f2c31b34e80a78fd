"""Compact children: some of a parent's channels, as a narrower dense network."""

import copy
import functools
from dataclasses import replace

import torch
from torch import Tensor, nn

from ptbench.describe.run import Model
from ptbench.methods.choices import Choice
from ptbench.models.build import build
from ptbench.models.channels import Unwanted, remove_channels, silence_channels
from ptbench.models.layers import named_layers
from ptbench.models.names import is_ours


def cut_out(child: nn.Module, model: Model, weights: dict[str, Tensor], kept: Choice, seed: int) -> dict[str, float]:
    """Load the kept channels of a parent's weights into `child`. Returns each weight's share of inputs left."""
    network = build(replace(model, narrowing=None))
    network.load_state_dict(weights)
    remove_channels(network, model, unwanted(kept, seed))
    child.load_state_dict(network.state_dict())
    layers = {f"{name}.weight": layer for name, layer in named_layers(child).items()}
    return {name: layer.weight.shape[1] / weights[name].shape[1] for name, layer in layers.items()}


def unwanted(kept: Choice, seed: int) -> Unwanted:
    generator = torch.Generator().manual_seed(seed)
    return lambda width, size: (~kept.draw(width, generator, size)).nonzero().flatten().tolist()


@functools.cache
def check_compact(model: Model) -> None:
    """Raise ValueError unless removing the channels does what zeros in their readers do.

    The graph is traced, so it misses widths that are written into a model's code, and operations that mix channels.
    """
    if is_ours(model.name):  # the tests show it for these
        return
    height, width, channels = model.image_shape
    generator = torch.Generator().manual_seed(0)
    silenced = build(replace(model, narrowing=None))
    for parameter in silenced.parameters():
        if parameter.ndim == 1:  # a scale that starts at zero would hide its whole block
            parameter.detach().uniform_(0.2, 0.6, generator=generator)
    narrow, images = copy.deepcopy(silenced), torch.randn(2, channels, height, width, generator=generator)
    try:
        silence_channels(silenced, model, _even_channels)
        remove_channels(narrow, model, _even_channels)
        with torch.no_grad():
            expected, logits = silenced.eval()(images), narrow.eval()(images)
    except Exception as error:  # from a model's own code, or from Torch-Pruning
        raise ValueError(str(error).partition("\n")[0] or "Torch-Pruning cannot follow its channels") from error
    if not (logits - expected).norm() <= 1e-4 * expected.norm():
        raise ValueError("removing some of its channels changes the others")


def _even_channels(width: int, kept: int) -> list[int]:
    """Scattered, since the last ones could be removed without moving any other."""
    return [*range(0, width, 2), *range(1, width, 2)][: width - kept]
