"""Which weights can be pruned, and masks over them."""

import torch
from torch import Tensor, nn


def prunable_weights(model: nn.Module) -> dict[str, Tensor]:
    """Every convolution and linear weight except the classifier's, which may itself be a convolution."""
    classifier = model.get_classifier()  # type: ignore[operator]  # every timm model has it
    return {
        f"{name}.weight": module.weight
        for name, module in model.named_modules()
        if isinstance(module, nn.Conv2d | nn.Linear) and module is not classifier
    }


def random_masks(model: nn.Module, sparsity: float, seed: int) -> dict[str, Tensor]:
    """Masks that are False at exactly this fraction of each layer's weights, to the nearest weight."""
    generator = torch.Generator().manual_seed(seed)
    return {
        name: torch.randperm(weight.numel(), generator=generator).view(weight.shape) >= round(sparsity * weight.numel())
        for name, weight in prunable_weights(model).items()
    }
