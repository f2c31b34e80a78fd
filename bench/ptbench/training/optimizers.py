"""The optimizers, on torch.optim. Weight decay acts on every parameter, as L2 in all but AdamW."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ptbench.describe.optimizers import constants
from ptbench.describe.run import Run


def make_optimizer(run: Run, parameters: Iterable[Tensor], rate: Tensor) -> torch.optim.Optimizer:
    """The rate is a tensor that the caller changes in place, since a CUDA graph would freeze a float."""
    fused, cuda = rate.device.type in ("cpu", "cuda"), rate.is_cuda
    given, decay = constants(run), run.weight_decay
    match run.optimizer:
        case "adam" | "adamw":
            adam = torch.optim.Adam if run.optimizer == "adam" else torch.optim.AdamW
            betas = given["beta1"], given["beta2"]
            return adam(parameters, rate, betas, given["eps"], decay, fused=fused, capturable=cuda)
        case "rmsprop":
            # It has no fused form, and only the foreach one takes a tensor rate without a read by the host.
            return torch.optim.RMSprop(
                parameters, rate, given["beta2"], given["eps"], decay, foreach=cuda, capturable=cuda
            )
        case "adagrad":
            # On CUDA the same holds, as torch 2.11 fuses it on a CPU alone.
            return torch.optim.Adagrad(
                parameters, rate, weight_decay=decay, eps=given["eps"], foreach=cuda, fused=rate.is_cpu
            )
        case "momentum_ema":
            optimizer = torch.optim.SGD(parameters, rate, given["beta1"], given["beta1"], decay, fused=fused)
            for parameter in optimizer.param_groups[0]["params"]:
                # Left to itself, torch would start the average at the whole first gradient.
                optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
            return optimizer
        case "sgd" | "momentum" | "nesterov":
            momentum = given.get("beta1", 0.0)
            nesterov = run.optimizer == "nesterov" and momentum > 0
            return torch.optim.SGD(parameters, rate, momentum, weight_decay=decay, nesterov=nesterov, fused=fused)


def can_be_captured(run: Run) -> bool:
    """Whether a CUDA graph may hold the update. torch promises that of each optimizer but Adagrad."""
    return run.optimizer != "adagrad" and run.passes_per_step == 1
