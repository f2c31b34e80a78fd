"""What a method is written with, and the interface for notebooks. Importing this does not import torch."""

import pkgutil
from typing import TYPE_CHECKING

from ptbench.describe.run import Checkpoint, Run, Start
from ptbench.describe.schedules import Constant, CosineCycles, LinearDecay, OneCycle, Schedule, split_epochs
from ptbench.errors import BadInput, RunFailed
from ptbench.methods.base import Method
from ptbench.version import __version__

if TYPE_CHECKING:
    from ptbench.api.benchmark import Benchmark
    from ptbench.api.network import Ensemble
    from ptbench.methods.masks import prunable_weights
else:
    _WHEN_USED = {"Benchmark": "api.benchmark", "Ensemble": "api.network", "prunable_weights": "methods.masks"}

    def __getattr__(name: str) -> object:
        if name not in _WHEN_USED:
            raise AttributeError(f"module 'ptbench' has no attribute '{name}'")
        return pkgutil.resolve_name(f"ptbench.{_WHEN_USED[name]}:{name}")


__all__ = [
    "BadInput",
    "Benchmark",
    "Checkpoint",
    "Constant",
    "CosineCycles",
    "Ensemble",
    "LinearDecay",
    "Method",
    "OneCycle",
    "Run",
    "RunFailed",
    "Schedule",
    "Start",
    "__version__",
    "prunable_weights",
    "split_epochs",
]
