"""Random masks over a network's hidden layers."""

import torch
from torch import Tensor, nn

from ptbench.methods.choices import Choice
from ptbench.methods.pruning import Granularity, Scope
from ptbench.models.layers import hidden_layers


def prunable_weights(model: nn.Module) -> dict[str, Tensor]:
    """By parameter name, the weights of every convolution and linear layer but the classifier."""
    return {f"{name}.weight": layer.weight for name, layer in hidden_layers(model).items()}


def random_masks(
    model: nn.Module,
    kept: Choice,
    seed: int,
    granularity: Granularity = "connection",
    scope: Scope = "layer",
    kept_of_convolutions: Choice | None = None,
) -> dict[str, Tensor]:
    """Choose among the weights or neurons of each layer, or of all together."""
    generator, weights = torch.Generator().manual_seed(seed), prunable_weights(model)
    counts = [len(weight) if granularity == "neuron" else weight.numel() for weight in weights.values()]
    if scope == "global":
        drawn = list(kept.draw(sum(counts), generator).split(counts))
    else:
        choices = [(kept_of_convolutions or kept) if weight.ndim > 2 else kept for weight in weights.values()]
        drawn = [choice.draw(count, generator) for choice, count in zip(choices, counts, strict=True)]
    return {
        name: chosen.view(len(weight), -1).expand_as(weight.flatten(1)).reshape(weight.shape)
        for (name, weight), chosen in zip(weights.items(), drawn, strict=True)
    }
