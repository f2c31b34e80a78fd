from dataclasses import dataclass

from pydantic import Field, PositiveInt

from ptbench import Checkpoint, Method, OneCycle, Run, Start, prunable_weights


@dataclass(frozen=True, kw_only=True)
class KeepLargest(Start):
    sparsity: float

    def prepare(self, model, weights):
        model.load_state_dict(weights[0])
        sizes = {name: weight.detach().abs() for name, weight in prunable_weights(model).items()}
        return {name: size > size.quantile(self.sparsity) for name, size in sizes.items()}


class Magnitude(Method):
    """Children of one parent that all lose its smallest weights, and differ only in their batches."""

    members: PositiveInt = 4
    child_epochs: PositiveInt = 2
    sparsity: float = Field(default=0.5, gt=0, lt=1)

    def checkpoints(self, base: Run) -> list[Checkpoint]:
        parent = base.replace(epochs=base.epochs - self.members * self.child_epochs)
        start = KeepLargest(parents=(parent.end(),), sparsity=self.sparsity)
        child = base.replace(start=start, epochs=self.child_epochs, schedule=OneCycle())
        return [child.replace(member=member).end() for member in range(self.members)]
