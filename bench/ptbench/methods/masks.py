"""Random masks over a network's hidden layers."""

import torch
from torch import Tensor, nn

from ptbench.methods.pruning import Granularity, Scope
from ptbench.models.layers import hidden_layers


def prunable_weights(model: nn.Module) -> dict[str, Tensor]:
    """By parameter name, the weights of every convolution and linear layer but the classifier."""
    return {f"{name}.weight": layer.weight for name, layer in hidden_layers(model).items()}


def random_masks(
    model: nn.Module,
    kept: tuple[float, float],
    seed: int,
    granularity: Granularity = "connection",
    scope: Scope = "layer",
) -> dict[str, Tensor]:
    """Shuffle the weights or neurons of each layer, or of all together, and keep those between two quantiles."""
    generator, weights = torch.Generator().manual_seed(seed), prunable_weights(model)

    def choose(count: int) -> Tensor:
        ranks = torch.randperm(count, generator=generator)
        return (ranks >= round(kept[0] * count)) & (ranks < round(kept[1] * count))

    counts = [len(weight) if granularity == "neuron" else weight.numel() for weight in weights.values()]
    choices = choose(sum(counts)).split(counts) if scope == "global" else map(choose, counts)
    return {
        name: chosen.view(len(weight), -1).expand_as(weight.flatten(1)).reshape(weight.shape)
        for (name, weight), chosen in zip(weights.items(), choices, strict=True)
    }
