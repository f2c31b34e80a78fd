"""Which of a layer's weights, neurons or channels one child keeps. Siblings draw from equal generators."""

from typing import NamedTuple

import torch
from torch import Generator, Tensor


class Stretch(NamedTuple):
    """The part of a shuffled order between two quantiles."""

    start: float
    end: float

    def draw(self, count: int, generator: Generator, size: int | None = None) -> Tensor:
        """`size` is the exact number to keep, where siblings have to agree on it."""
        first = round(self.start * count)
        size = round(self.end * count) - first if size is None else size
        places = torch.randperm(count, generator=generator) - min(first, count - size)
        return (places >= 0) & (places < size)


class Deal(NamedTuple):
    """One child's hand, when copies of the items are dealt around a table of children.

    All items have as many copies, within one, and they go to consecutive seats. So all hands are as large, within
    one, and none has an item twice. The children change seats whenever an item's last copy completes a round,
    which makes each item's owners a uniformly random set.
    """

    share: float
    child: int
    children: int

    def draw(self, count: int, generator: Generator, size: int | None = None) -> Tensor:
        total = round(self.share * count * self.children) if size is None else size * self.children
        copies = total // count + (torch.arange(count) < total % count).int()
        first_seat = (copies.cumsum(0) - copies) % self.children
        seating = (first_seat == 0).cumsum(0) - 1
        seat = self._seats(int(seating[-1]) + 1, generator)[seating]
        kept: Tensor = (seat - first_seat) % self.children < copies
        return kept[torch.randperm(count, generator=generator)]

    def _seats(self, seatings: int, generator: Generator) -> Tensor:
        """Children sit in the order of the lots that they draw. Counting lower lots holds only two rows at a time."""
        seed = int(torch.randint(2**31, (), generator=generator))

        def lots(child: int) -> Tensor:
            return torch.rand(seatings, dtype=torch.float64, generator=Generator().manual_seed(seed + child))

        own, seats = lots(self.child), torch.zeros(seatings, dtype=torch.int32)
        for other in range(self.children):
            seats += lots(other) < own
        return seats


Choice = Stretch | Deal
