"""The rows that are compared with each other, and the outcome, which tables, figures and findings all state."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptbench.report.frames import SETTING
from ptbench.report.statistics import bootstrap_margin, paired
from ptbench.report.wording import setting_name
from ptbench.results.csv_files import RESAMPLES

LineName = tuple[float, str]  # a budget and a label

WRITTEN_STEP = 1e-6  # the CSV files have six decimals


class Difference(NamedTuple):
    """In points of accuracy, from the reference with the same budget and seeds."""

    pairs: int
    mean: float
    margin: float  # over seeds
    real: bool
    noise: float  # the margin over images


class Contest(NamedTuple):
    """One table's worth of rows."""

    subject: str
    dataset: str
    model: str
    rows: pd.DataFrame
    curves: pd.DataFrame  # of its whole setting
    reference: str
    differences: dict[LineName, Difference]

    @property
    def title(self) -> str:
        return f"{self.subject}: {setting_name(self.dataset, self.model)}"


def method_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The ensembles, with the reference and the single models that use an ensemble's optimizer."""
    ensembles = summary["kind"] != "single"
    if not ensembles.any():
        return summary if summary["optimizer"].nunique() < 2 else summary[:0]
    alike = summary["optimizer"].isin(summary.loc[ensembles, "optimizer"])
    return summary[alike | (summary["method"] == summary["reference"])]


def optimizer_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The single models, if they differ in their optimizer or some are missing from the table of methods."""
    singles = summary[summary["kind"] == "single"]
    all_shown = singles.index.isin(method_rows(summary).index).all()
    return singles[:0] if singles["optimizer"].nunique() < 2 and all_shown else singles


def contests(summary: pd.DataFrame, curves: pd.DataFrame) -> Iterator[Contest]:
    reference = summary["reference"].iloc[0]
    points = dict(list(curves.groupby(SETTING)))
    references = summary[summary["method"] == reference]
    for subject, chosen in {"Methods": method_rows(summary), "Optimizers": optimizer_rows(summary)}.items():
        for (dataset, model), rows in chosen.groupby(SETTING, sort=False):
            theirs = references[(references["dataset"] == dataset) & (references["model"] == model)]
            differences = _differences(rows[rows["method"] != reference], theirs)
            yield Contest(
                subject, dataset, model, rows, points.get((dataset, model), curves[:0]), reference, differences
            )


def _differences(rows: pd.DataFrame, references: pd.DataFrame) -> dict[LineName, Difference]:
    columns = ["budget", "seed", "accuracy", "resampled"]
    ours = rows.loc[rows["ok"] & ~rows["over"], [*columns, "method", "scored_images"]]
    theirs = references.loc[references["ok"] & ~references["over"], columns]
    pairs = ours.merge(theirs, on=["budget", "seed"], suffixes=("", "_theirs"))
    if pairs.empty:
        return {}
    image = 100 / pairs["scored_images"].iloc[0]
    gains = _by_seed(pairs.assign(gain=pairs["accuracy"] - pairs["accuracy_theirs"]), "gain")
    sums = np.zeros((len(gains), RESAMPLES))
    lines = gains.index.get_indexer(pd.MultiIndex.from_frame(pairs[["budget", "method"]]))
    for line, own, other in zip(lines, pairs["resampled"], pairs["resampled_theirs"], strict=True):
        sums[line] += own - other  # NaN if either has no predictions
    tests = paired(gains.to_numpy(), image)
    noise = image * bootstrap_margin(sums) / tests.pairs
    figures = zip(*(each.tolist() for each in (*tests, noise)), strict=True)
    return dict(zip(gains.index, map(Difference._make, figures), strict=True))


def ranked(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that can win: within their budget, and with no seed diverged, since the others' mean would flatter."""
    diverged = (rows["status"] == "diverged").groupby([rows["budget"], rows["method"]]).transform("any")
    return rows[rows["ok"] & ~rows["over"] & ~diverged]


def leaders(rows: pd.DataFrame, column: str, direction: int) -> set[LineName]:
    """In each budget with several lines: the best, and those that were tested against it and not found worse.

    All budgets are one family, as for the differences, so that the two agree where the reference is the best.
    """
    scores = direction * _by_seed(rows, column).dropna(how="all").clip(upper=1e100)  # NLL can be infinite
    scores = scores[scores.index.get_level_values("budget").duplicated(keep=False)]
    if scores.empty:
        return set()
    means = scores.mean(axis=1).round(9).reset_index(drop=True)
    best = means.groupby(scores.index.get_level_values("budget")).transform("idxmax").to_numpy()
    others, values = best != np.arange(len(best)), scores.to_numpy()
    step = 100 / rows["scored_images"].iloc[0] if column.endswith("accuracy") else WRITTEN_STEP
    tests = paired((values - values[best])[others], step)
    tied = means.to_numpy() == means.to_numpy()[best]
    return {*scores.index[tied], *scores.index[others][tests.mean + tests.margin >= 0]}


def _by_seed(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.pivot(index=["budget", "method"], columns="seed", values=column)
