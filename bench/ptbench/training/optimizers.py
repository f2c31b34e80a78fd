"""The optimizers, on torch.optim. Weight decay is L2, added to the gradient of every parameter."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ptbench.describe.run import OptimizerName

MOMENTUM = 0.9


def make_optimizer(
    name: OptimizerName, parameters: Iterable[Tensor], rate: Tensor, weight_decay: float
) -> torch.optim.Optimizer:
    """The rate is a tensor that the caller changes in place, since a CUDA graph would freeze a float."""
    fused = rate.device.type in ("cpu", "cuda")
    if name == "adam":
        return torch.optim.Adam(parameters, rate, weight_decay=weight_decay, fused=fused, capturable=rate.is_cuda)
    momentum = 0.0 if name == "sgd" else MOMENTUM
    return torch.optim.SGD(
        parameters, rate, momentum, weight_decay=weight_decay, nesterov=name == "nesterov", fused=fused
    )
