"""Removing channels from a network, with Torch-Pruning's graph of the layers that share them."""

from collections.abc import Callable
from typing import Any

import torch
import torch_pruning
from torch import nn
from torch_pruning.ops import OPTYPE

from ptbench.describe.run import Model
from ptbench.models.layers import Layer, hidden_layers

# What treats each channel on its own. In anything else, such as LayerNorm, removing one would change the others.
SEPARABLE = {
    *(OPTYPE.CONV, OPTYPE.DEPTHWISE_CONV, OPTYPE.LINEAR, OPTYPE.BN, OPTYPE.PRELU),
    *(OPTYPE.ELEMENTWISE, OPTYPE.RESHAPE, OPTYPE.CONCAT),
}

Unwanted = Callable[[int, int], list[int]]
"""Given a width and how many of its channels are to stay, the indices of the others."""


def last_channels(width: int, kept: int) -> list[int]:
    return list(range(kept, width))


def remove_channels(network: nn.Module, model: Model, unwanted: Unwanted = last_channels) -> None:
    """Give a network of full width the shape of `model`."""
    frozen = [name for name, parameter in network.named_parameters() if not parameter.requires_grad]
    for group, indices in _doomed(network, model, unwanted):
        group.prune(indices)
    for name in frozen:
        network.get_parameter(name).requires_grad_(False)
    network.train()


def silence_channels(network: nn.Module, model: Model, unwanted: Unwanted = last_channels) -> None:
    """Put zeros in every weight that reads a channel which `remove_channels` would remove."""
    for group, indices in _doomed(network, model, unwanted):
        doomed = set(indices)
        for item in group:
            if _role(item) == "reads":
                columns = [column for column, root in zip(item.idxs, item.root_idxs, strict=True) if root in doomed]
                item.dep.target.module.weight.detach()[:, columns] = 0


@torch.enable_grad()
def _doomed(network: nn.Module, model: Model, unwanted: Unwanted) -> list[tuple[Any, list[int]]]:
    """Each group of layers that share a width to be narrowed, and the channels that it loses."""
    assert model.narrowing
    height, width, channels = model.image_shape
    image = torch.zeros(1, channels, height, width)
    graph = torch_pruning.DependencyGraph().build_dependency(network.requires_grad_(), (image,), verbose=False)
    order = {layer: place for place, layer in enumerate(hidden_layers(network).values())}
    groups = {}
    for group in graph.get_all_groups():
        writers, readers = ([i.dep.target.module for i in group if _role(i) == role] for role in ("writes", "reads"))
        wanted = model.narrowing.widths == "all" or len(writers) == len(readers) == 1
        # A layer that writes only a part of the width, as before a concatenation, would lose a different number of
        # channels in each child.
        whole = {len(writer.weight) for writer in writers} == {len(group[0].idxs)}
        if wanted and whole and set(writers) <= set(order) and all(map(_is_separable, group)):
            groups[min(map(order.__getitem__, writers))] = group
    if not groups:
        raise ValueError(f"it has no {'inner ' * (model.narrowing.widths == 'inner')}channels that can be removed")
    sizes = [(groups[place], len(groups[place][0].idxs)) for place in sorted(groups)]
    return [(group, unwanted(size, model.narrowing.kept_of(size))) for group, size in sizes]


def _role(item: Any) -> str:
    """What a member of a group does with its channels. A depthwise convolution only passes them on."""
    if item.dep.target.type not in (OPTYPE.CONV, OPTYPE.LINEAR) or not isinstance(item.dep.target.module, Layer):
        return ""
    return "writes" if item.dep.handler.__name__ == "prune_out_channels" else "reads"


def _is_separable(item: Any) -> bool:
    node = item.dep.target
    return node.type in SEPARABLE and (node.type != OPTYPE.CONV or node.module.groups == 1)
