"""Paired differences over seeds, and the noise of the scored images."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

ALPHA = 0.05

Floats = NDArray[np.float64]


class Paired(NamedTuple):
    """An element for each comparison. With fewer than two pairs there is no interval, and nothing is real."""

    pairs: NDArray[np.int64]
    mean: Floats
    margin: Floats  # half the width of the interval
    real: NDArray[np.bool]  # whether the interval excludes 0


@np.errstate(invalid="ignore", divide="ignore")
def mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """Of each row's numbers. The mean of none is NaN, and so is the standard error of one."""
    count = (~np.isnan(values)).sum(axis=1)
    mean = np.nansum(values, axis=1) / count
    variance = np.nansum((values - mean[:, None]) ** 2, axis=1) / (count - 1)
    return mean, np.where((count > 1) & np.isfinite(mean), np.sqrt(variance / count), np.nan)


def paired(differences: Floats, step: float) -> Paired:
    """Student's t intervals for a family of comparisons, one in each row, with NaN where a seed has no pair.

    Each interval has the level at which Holm's procedure tests it, so it excludes 0 exactly when that rejects.
    Scores come in steps, such as one image, so that a few seeds can agree by chance. The spread is therefore never
    taken for less than that of rounding both sides.
    """
    pairs, (mean, error) = np.isfinite(differences).sum(axis=1), mean_and_error(differences)
    tested, margin = pairs > 1, np.full(len(pairs), np.nan)
    freedom, error = pairs[tested] - 1, np.maximum(error[tested], step / np.sqrt(6 * pairs[tested]))
    levels = _holm_levels(2 * stats.t.sf(np.abs(mean[tested]) / error, freedom))
    margin[tested] = stats.t.isf(levels / 2, freedom) * error
    return Paired(pairs, mean, margin, np.abs(mean) > margin)


def _holm_levels(p_values: Floats) -> Floats:
    """From the smallest p-value up, the level loosens with each rejection, and stays where the first one fails."""
    order = np.argsort(p_values, kind="stable")
    steps = ALPHA / np.arange(len(order), 0, -1)
    rejected = np.logical_and.accumulate(p_values[order] < steps).sum()
    levels = np.empty_like(p_values)
    levels[order] = steps[np.minimum(np.arange(len(order)), rejected)]
    return levels


def unbeaten(scores: Floats, groups: Floats, step: float) -> NDArray[np.bool]:
    """Of each group of several rows: the highest mean, and the rows that were tested against it and not found lower.

    `scores` has a column for each seed. All groups are one family, as a table's differences are, so that the two agree
    where the reference is the best.
    """
    means = mean_and_error(scores)[0].round(9)
    _, group = np.unique(groups, return_inverse=True)
    order = np.lexsort((-means, group))  # with NaN last
    best = order[np.searchsorted(group[order], group)]
    others = best != np.arange(len(best))
    tests, found = paired((scores - scores[best])[others], step), means == means[best]
    found[others] |= tests.mean + tests.margin >= 0
    return np.asarray(found & (np.bincount(group, ~np.isnan(means))[group] > 1))


def bootstrap_margin(resampled: Floats) -> Floats:
    """Half the width of the 95% interval of each row's statistic, from its values over resamples of the images."""
    return np.asarray(stats.norm.isf(ALPHA / 2) * resampled.std(axis=1, ddof=1))


class Crossing(NamedTuple):
    at: float
    error: float = np.nan
    bound: str = ""  # ≤ if the first point is already past the target, and > if the last falls short


def crossing(places: Floats, leads: Floats, log: bool = False) -> Crossing:
    """Where the mean lead over a target first reaches 0. `leads` has a row for each place and a column for each seed.

    The standard error is the jackknife's, and there is none if leaving a seed out puts the crossing out of range.
    """
    means, seeds = leads.mean(axis=1), leads.shape[1]
    if np.isnan(at := float(_zeros(places, means[:, None], log)[0])):
        return Crossing(places[0], bound="≤") if means[0] > 0 else Crossing(places[-1], bound=">")
    if seeds == 1:
        return Crossing(at)
    without_one = _zeros(places, (leads.sum(axis=1, keepdims=True) - leads) / (seeds - 1), log)
    return Crossing(at, float(np.sqrt(seeds - 1) * without_one.std()))


def _zeros(places: Floats, leads: Floats, log: bool) -> Floats:
    """For each column, by interpolation between the places on either side."""
    scale, columns = np.log(places) if log else places, np.arange(leads.shape[1])
    after = (leads >= 0).argmax(axis=0)
    before = np.maximum(after - 1, 0)
    short, past = leads[before, columns], leads[after, columns]
    share = np.divide(past, past - short, out=np.where(past == 0, 0, np.nan), where=after > 0)
    at = scale[after] - share * (scale[after] - scale[before])
    return np.asarray(np.exp(at) if log else at)
