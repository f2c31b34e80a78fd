"""Finding a method's class from its `kind`."""

from ptbench import own_code
from ptbench.errors import unknown
from ptbench.methods.base import Method

ALIASES = {
    "single": "ptbench_baselines.single:Single",
    "independent": "ptbench_baselines.independent:Independent",
    "snapshot": "ptbench_baselines.snapshot:Snapshot",
    "prune_tune": "ptbench.methods.prune_tune:PruneTune",
    "compact": "ptbench.methods.recipe:Compact",
    "dropout": "ptbench_baselines.dropout:Dropout",
    "bagged": "ptbench_baselines.bagged:Bagged",
    "fge": "ptbench_baselines.fge:FGE",
    "swa": "ptbench_baselines.swa:SWA",
    "checkpoints": "ptbench_baselines.checkpoints:Checkpoints",
}


def resolve(kind: str) -> type[Method]:
    """Import the class that a short name or `module:Class` stands for, or raise ValueError."""
    target = ALIASES.get(kind, kind)
    if ":" not in target:
        raise ValueError(unknown("method", kind, [*ALIASES, "module:Class"]))
    found = own_code.find(target)
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise ValueError(f"'{kind}' is not a subclass of ptbench.Method")
    return found
