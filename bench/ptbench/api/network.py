"""A row's members as one network."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ptbench.suites.schema import Combine


class Ensemble(nn.Module):
    """Takes images as N x C x H x W, either uint8 or floats from 0 to 1, and returns log-probabilities."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, members: Sequence[nn.Module], mean: Tensor, deviation: Tensor, combine: Combine) -> None:
        super().__init__()
        self.members, self.combine = nn.ModuleList(members), combine
        self.register_buffer("mean", mean[:, None, None])
        self.register_buffer("deviation", deviation[:, None, None])

    def member_logits(self, images: Tensor) -> Tensor:
        """Members x images x classes."""
        if images.ndim != 4 or images.shape[1] != len(self.mean):
            raise ValueError(f"the images have shape {tuple(images.shape)}; allowed: N x {len(self.mean)} x H x W")
        pixels = images.to(self.mean.dtype) * (255 if images.is_floating_point() else 1)
        return torch.stack([member((pixels - self.mean) / self.deviation) for member in self.members])

    def forward(self, images: Tensor) -> Tensor:
        """The rules of `results.ensemble`, in a form that runs on a device and has gradients."""
        logits, count = self.member_logits(images), len(self.members)
        if self.combine == "logits":
            return logits.mean(0).log_softmax(1)
        mean = logits.log_softmax(2).logsumexp(0) - math.log(count)
        if self.combine == "vote" and count > 1:
            votes = nn.functional.one_hot(logits.argmax(2), logits.shape[2]).sum(0)
            return torch.logaddexp(votes.to(mean.dtype).log(), mean) - math.log(count + 1)
        return mean
