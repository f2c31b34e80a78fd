"""Which rates to try, and which wins (after Wilson et al. 2017). A rate is the usual one times a power of two."""

import math
from collections.abc import Callable
from typing import NamedTuple

FIRST_POWERS = range(-2, 3)
MOST_RATES = 20


class Outcome(NamedTuple):
    accuracy: float
    nll: float


DIVERGED = Outcome(-math.inf, math.inf)


class Grid(NamedTuple):
    powers: range
    winner: int | None  # None while some of the powers have yet to be tried


def search(outcome: Callable[[int], Outcome | None], guessing: float) -> Grid:
    """Extend the grid until its best rate is inside it. `guessing` is the accuracy that shows no learning yet.

    The search is replayed from its start, so other trials that happen to be known do not change where it ends.
    """
    powers = FIRST_POWERS
    while True:
        known = {power: each for power in powers if (each := outcome(power))}
        if len(known) < len(powers):
            return Grid(powers, None)
        best = max(known, key=lambda power: (known[power].accuracy, -known[power].nll, -power))
        # Among networks that have learnt nothing, the best is mere noise, and says nothing of where to look.
        lost = known[best].accuracy <= guessing
        lower = best == powers[0] or lost
        higher = (best == powers[-1] or lost) and known[powers[-1]] != DIVERGED
        if not (lower or higher) or len(powers) + lower + higher > MOST_RATES:
            return Grid(powers, best)
        powers = range(powers.start - lower, powers.stop + higher)


def guessing_accuracy(commonest: int, images: int) -> float:
    """That of always naming the commonest class, in percent, plus three standard errors."""
    share = commonest / images
    return 100 * (share + 3 * math.sqrt(share * (1 - share) / images))
