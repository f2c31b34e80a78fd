"""The arithmetic of training a run."""

from ptbench.describe.run import Run
from ptbench.models.size import measure


def pass_flops(run: Run) -> int:
    return measure(run.model).train_flops * run.images_per_pass


def epoch_flops(run: Run) -> int:
    return measure(run.model).train_flops * run.images_per_epoch


def train_flops(run: Run, epochs: int) -> int:
    """A run of no epochs takes one forward pass, if it has statistics to recompute."""
    size = measure(run.model)
    return epochs * epoch_flops(run) or size.has_statistics * size.inference_flops * run.images_per_epoch
