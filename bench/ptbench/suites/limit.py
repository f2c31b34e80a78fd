"""How large a suite may be. Planning takes time for each run, so the size is judged by arithmetic first."""

import math
from typing import Any

from ptbench.methods.base import Method
from ptbench.suites.schema import Grid, as_list
from ptbench.tuning.grid import FIRST_POWERS

MOST_RUNS = 100_000


def count_runs(method: type[Method], settings: dict[str, Any], grid: Grid, budgets: int) -> int:
    """Every member of every row counts as one, and so does every member of a search's first trials."""

    def counts(key: str, default: object) -> list[int]:
        return [each if isinstance(each, int) and each > 0 else 1 for each in as_list(settings.get(key, default))]

    members = counts("members", getattr(method.model_fields.get("members"), "default", 1))
    points = math.prod(len(as_list(value)) for key, value in settings.items() if key != "members")
    tuned = "tune" in (str(each).lower() for each in as_list(settings.get("lr")))
    repeats = grid.seeds + tuned * len(FIRST_POWERS) * max(counts("trial_seeds", 1))
    return sum(members) * points * len(grid.datasets) * len(grid.models) * budgets * repeats


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise ValueError(
            f"it asks for at least {runs:,} runs, counting each member of each row; allowed: {MOST_RUNS:,}. "
            "Lists multiply, so shorten them, or split the suite"
        )
