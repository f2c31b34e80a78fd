"""The optimizers' names, and the settings that each has."""

from typing import Literal, Protocol

OptimizerName = Literal["sgd", "momentum", "momentum_ema", "nesterov", "adagrad", "rmsprop", "adam", "adamw"]

USUAL_RATES: dict[OptimizerName, float] = {
    "sgd": 0.1,
    "momentum": 0.1,
    "momentum_ema": 1.0,  # the same steps as momentum's
    "nesterov": 0.1,
    "adagrad": 0.01,
    "rmsprop": 0.001,
    "adam": 0.001,
    "adamw": 0.001,
}

# beta1 weights an average of gradients, and beta2 one of their squares.
CONSTANTS = ("beta1", "beta2", "eps")
USUAL_CONSTANTS: dict[OptimizerName, dict[str, float]] = {
    "sgd": {},
    "momentum": {"beta1": 0.9},
    "momentum_ema": {"beta1": 0.9},
    "nesterov": {"beta1": 0.9},
    "adagrad": {"eps": 1e-10},
    "rmsprop": {"beta2": 0.99, "eps": 1e-8},
    "adam": {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8},
    "adamw": {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8},
}


class Optimized(Protocol):
    """A run or a suite's table, with an attribute for each constant. None stands for the usual value."""

    @property
    def optimizer(self) -> OptimizerName: ...


def unusual_constants(settings: Optimized) -> dict[str, float]:
    """Those that its optimizer has, and that are set to another value than the usual one."""
    usual = USUAL_CONSTANTS[settings.optimizer]
    return {key: value for key in usual if (value := getattr(settings, key)) not in (None, usual[key])}


def constants(settings: Optimized) -> dict[str, float]:
    return USUAL_CONSTANTS[settings.optimizer] | unusual_constants(settings)
