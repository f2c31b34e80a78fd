"""Learning-rate schedules. Each is a plain function of the step, and sets nothing but the rate."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import accumulate


class Schedule(ABC):
    """Subclass this as a frozen dataclass."""

    @abstractmethod
    def factor(self, step: int, epochs: int, steps_per_epoch: int) -> float:
        """The multiple of the base rate that update number `step`, counted from 0, uses."""


def split_epochs(epochs: int, parts: int) -> list[int]:
    """Divide epochs as evenly as whole numbers allow, longer parts first."""
    if parts > epochs:
        raise ValueError(f"members = {parts} is more than the budget has epochs; allowed: 1 to {epochs}")
    return [epochs // parts + (part < epochs % parts) for part in range(parts)]


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class Constant(Schedule):
    def factor(self, step: int, epochs: int, steps_per_epoch: int) -> float:
        return 1.0


@dataclass(frozen=True)
class LinearDecay(Schedule):
    """The base rate for half of the run, then linearly to `final` times it at 90%, where it stays."""

    final: float = 0.01

    def factor(self, step: int, epochs: int, steps_per_epoch: int) -> float:
        decayed = (step / (epochs * steps_per_epoch) - 0.5) / 0.4
        return 1 - (1 - self.final) * min(max(decayed, 0), 1)


@dataclass(frozen=True)
class CosineCycles(Schedule):
    """A cosine from the base rate towards 0, restarted for each cycle. Cycles are whole epochs."""

    cycles: int

    def cycle_ends(self, epochs: int) -> list[int]:
        return list(accumulate(split_epochs(epochs, self.cycles)))

    def factor(self, step: int, epochs: int, steps_per_epoch: int) -> float:
        for length in split_epochs(epochs, self.cycles):
            if step < length * steps_per_epoch:
                break
            step -= length * steps_per_epoch
        return _cosine(1, 0, step / (length * steps_per_epoch))


@dataclass(frozen=True)
class OneCycle(Schedule):
    """From a hundredth of the base rate up to it over 10% of the steps, then down to a millionth at the last."""

    def factor(self, step: int, epochs: int, steps_per_epoch: int) -> float:
        progress = step / max(epochs * steps_per_epoch - 1, 1)
        if progress < 0.1:
            return _cosine(0.01, 1, progress / 0.1)
        return _cosine(1, 1e-6, (progress - 0.1) / 0.9)


SCHEDULES: dict[str, Schedule] = {
    "linear_decay": LinearDecay(),
    "constant": Constant(),
    "cosine": CosineCycles(1),
    "one_cycle": OneCycle(),
}
