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
    pairs["gain"] = pairs["accuracy"] - pairs["accuracy_theirs"]
    gains = pairs.pivot(index=["budget", "method"], columns="seed", values="gain")
    sums = np.zeros((len(gains), RESAMPLES))
    lines = gains.index.get_indexer(pd.MultiIndex.from_frame(pairs[["budget", "method"]]))
    for line, own, other in zip(lines, pairs["resampled"], pairs["resampled_theirs"], strict=True):
        sums[line] += own - other  # NaN if either has no predictions
    tests = paired(gains.to_numpy(), image)
    noise = image * bootstrap_margin(sums) / tests.pairs
    figures = zip(*(each.tolist() for each in (*tests, noise)), strict=True)
    return dict(zip(gains.index, map(Difference._make, figures), strict=True))
