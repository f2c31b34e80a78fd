"""How far twin runs drift apart (Hardt, Recht and Singer 2016)."""

import math
from collections.abc import Sequence

import torch

from ptbench.models.size import measure
from ptbench.plan import Row
from ptbench.store.runs import Store, Tensors


def parameter_distance(first: Tensors, second: Tensors, names: Sequence[str]) -> float:
    """sqrt(|w - w'|^2 / (|w|^2 + |w'|^2)): 0 for equal weights, and about 1 for unrelated ones."""
    one, other = (torch.cat([weights[name].flatten() for name in names]).double() for weights in (first, second))
    return math.sqrt(((one - other).square().sum() / (one.square().sum() + other.square().sum())).item())


def twin_distances(row: Row, store: Store) -> dict[int, float] | None:
    """By epoch, up to where a twin diverged. None while some of their weights are missing."""
    distances = {}
    records = [store.record(run) for run in row.twins]
    for epoch in range(1, row.members[0].epoch + 1) if row.twins else ():
        if any(record and record.diverged_before(epoch) for record in records):
            break
        twins = [run.at(epoch) for run in row.twins]
        if not all(record and store.has_weights(twin, record) for twin, record in zip(twins, records, strict=True)):
            return None
        first, second = map(store.load_weights, twins)
        if math.isfinite(distance := parameter_distance(first, second, measure(twins[0].run.model).parameter_names)):
            distances[epoch] = float(f"{distance:.6g}")
    return distances
