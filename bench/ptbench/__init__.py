"""What a method is written with. Importing this does not import torch."""

from ptbench.describe.run import Checkpoint, Run, Start
from ptbench.describe.schedules import Constant, CosineCycles, LinearDecay, OneCycle, Schedule, split_epochs
from ptbench.methods.base import Method
from ptbench.version import __version__

__all__ = [
    "Checkpoint",
    "Constant",
    "CosineCycles",
    "LinearDecay",
    "Method",
    "OneCycle",
    "Run",
    "Schedule",
    "Start",
    "__version__",
    "split_epochs",
]
