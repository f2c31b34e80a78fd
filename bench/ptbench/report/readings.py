"""What a method's scores are worth in another's cost. Every point used is the end of a run with its own schedule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptbench.report.contests import LineName
from ptbench.report.frames import LINE, SETTING
from ptbench.report.statistics import Crossing, Floats, crossing


class Reading(NamedTuple):
    crossing: Crossing
    seeds: int  # that have every point used


class Reach(NamedTuple):
    single: str
    budget: float
    accuracy: float
    epochs: dict[str, Reading]  # by label


class Equivalents(NamedTuple):
    yardsticks: list[str]
    networks: dict[LineName, Reading]


class Worth(NamedTuple):
    rows: pd.DataFrame  # of one setting
    reach: Reach | None
    equivalents: Equivalents | None


def worths(summary: pd.DataFrame, curves: pd.DataFrame) -> Iterator[Worth]:
    independent = summary.loc[summary["kind"] == "independent", LINE].drop_duplicates()
    sizes = dict(
        list(curves[curves["scaled_nll"].notna() & (curves["members"] > 0)].merge(independent).groupby(SETTING))
    )
    for setting, rows in summary.groupby(SETTING, sort=False):
        sound = rows[rows["ok"]]
        yield Worth(rows, _epochs_to_reach(sound), _equivalents(sound, sizes[setting]) if setting in sizes else None)


def _epochs_to_reach(rows: pd.DataFrame) -> Reach | None:
    """The single model's accuracy at its largest budget, for the labels of one setting that have several budgets."""
    singles = rows[rows["kind"] == "single"]
    name = next((each for each in (*singles["reference"][:1], "single") if (singles["method"] == each).any()), None)
    if name is None or rows["budget"].nunique() < 2:
        return None
    accuracy = rows.pivot(index=["method", "epochs", "budget"], columns="seed", values="accuracy")
    target = accuracy.loc[name].iloc[-1]
    leads, epochs = (accuracy - target).to_numpy(), accuracy.index.get_level_values("epochs").to_numpy()
    places = accuracy.groupby(level="method").indices
    readings = {
        label: reading
        for label in rows["method"].unique()
        if len(places[label]) > 1
        for reading in _read(epochs[places[label]], leads[places[label]], log=True)
    }
    return Reach(name, target.name[1], target.mean(), readings) if readings else None


def _equivalents(rows: pd.DataFrame, curves: pd.DataFrame) -> Equivalents | None:
    """How many independent networks, each trained for a line's whole budget, have its temperature-scaled NLL.

    `curves` has the points of one setting's independent ensembles, at each number of members.
    """
    rows, found = rows[rows["scaled_nll"].notna()], Equivalents([], {})
    ensembles = rows[rows["members"] > 1].merge(curves[["method", "budget"]].drop_duplicates())
    like_reference = ensembles["optimizer"].isin(rows.loc[rows["method"] == rows["reference"], "optimizer"])
    ensembles = ensembles.assign(like=like_reference, each=ensembles["epochs"] / ensembles["members"])
    preferred = ensembles.sort_values(["like", "members"], ascending=False, kind="stable").drop_duplicates("each")
    for budget, label, its_budget in preferred[["each", "method", "budget"]].itertuples(index=False):
        lines = rows[(rows["budget"] == budget) & ~rows["over"]]
        sizes = curves[(curves["method"] == label) & (curves["budget"] == its_budget)]
        yardstick = sizes.pivot_table("scaled_nll", index="members", columns="seed")
        ours = lines.pivot(index="method", columns="seed", values="scaled_nll").reindex(columns=yardstick.columns)
        for method, nll in zip(ours.index, ours.to_numpy(), strict=True):
            for reading in _read(yardstick.index.to_numpy(), nll - yardstick.to_numpy()):
                found.networks[budget, method] = reading
        found.yardsticks.extend([label] * bool(len(lines)))
    return found if found.networks else None


def _read(places: Floats, leads: Floats, log: bool = False) -> Iterator[Reading]:
    """Nothing if no seed has every point."""
    whole = leads[:, np.isfinite(leads).all(axis=0)]
    if whole.size:
        yield Reading(crossing(places, whole, log), whole.shape[1])
