"""What a row's masks amount to: their distance, and the FLOPs that would be left if masked weights were free."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptbench.describe.run import Checkpoint, Run, lineage
from ptbench.flops import train_flops
from ptbench.models.size import measure

Bits = dict[str, NDArray[np.uint64]]
"""By parameter, one bit for each weight, set where it is pruned."""


def pack(mask: NDArray[np.bool]) -> NDArray[np.uint64]:
    packed = np.packbits(~mask)
    return np.pad(packed, (0, -len(packed) % 8)).view(np.uint64)


def mask_columns(members: Sequence[Checkpoint], pruned: Mapping[Run, Bits]) -> dict[str, Any]:
    """`pruned` has every run that the members descend from."""
    shares = {run: _share_left(run, bits) for run, bits in pruned.items()}
    of_members = [pruned[member.run] for member in members]
    comparable = len(members) > 1 and any(of_members) and len({member.run.model.name for member in members}) == 1
    return {
        "train_flops_masked_free": round(
            sum(shares[run] * train_flops(run, epochs) for run, epochs in lineage(members).items())
        ),
        "inference_flops_masked_free": round(
            sum(shares[member.run] * measure(member.run.model).inference_flops for member in members)
        ),
        "mask_distance": round(total_distance(of_members), 3) if comparable else None,
    }


def _share_left(run: Run, pruned: Bits) -> float:
    """The share of a forward pass's arithmetic that involves no pruned weight."""
    size = measure(run.model)
    free = sum(size.flops_per_weight.get(name, 0) * int(np.bitwise_count(bits).sum()) for name, bits in pruned.items())
    return 1 - free / size.inference_flops if free else 1


def total_distance(masks: Sequence[Bits]) -> float:
    """The sum over ordered pairs of the square root of the number of places where two masks differ."""
    differing = np.zeros((len(masks), len(masks)), np.uint64)
    for name, example in {name: bits for mask in masks for name, bits in mask.items()}.items():
        layer = np.stack([mask.get(name, np.zeros_like(example)) for mask in masks])
        for index, bits in enumerate(layer):
            differing[index, :index] += np.bitwise_count(layer[:index] ^ bits).sum(axis=1, dtype=np.uint64)
    return 2 * float(np.sqrt(differing).sum())
