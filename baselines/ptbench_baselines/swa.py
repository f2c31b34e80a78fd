from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt

from ptbench import Checkpoint, LinearDecay, Method, Run, Schedule, Start

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class DecayThenHold(Schedule):
    """The linear decay, to `final` times the base rate, fitted into all but the last `held` epochs."""

    final: float
    held: int

    def factor(self, step: int, epochs: int, steps_per_epoch: int) -> float:
        return LinearDecay(self.final).factor(step, epochs - self.held, steps_per_epoch)


@dataclass(frozen=True, kw_only=True)
class Averaging(Start):
    def prepare(self, model: nn.Module, weights: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        model.load_state_dict(weights[-1])
        for name, parameter in model.named_parameters():
            total = sum((each[name] for each in weights[1:]), weights[0][name])
            parameter.detach().copy_(total / len(weights))
        return {}


class SWA(Method):
    """One network: the mean of the weights of the last epochs, at a constant rate (Izmailov et al. 2018)."""

    averaged_epochs: PositiveInt | None = None
    swa_lr: PositiveFloat | None = None

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        averaged = self.averaged_epochs or max(base.epochs // 5, 2)
        if averaged >= base.epochs:
            raise ValueError(f"averaged_epochs = {averaged} leaves none before them; allowed: below {base.epochs}")
        run = base.replace(schedule=DecayThenHold(self.swa_lr / base.lr if self.swa_lr else 0.5, averaged))
        last = tuple(run.at(run.epochs - back) for back in reversed(range(averaged)))
        return [base.replace(epochs=0, start=Averaging(parents=last)).end()]
