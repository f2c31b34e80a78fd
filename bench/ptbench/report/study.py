"""The optimizer study's figures: learning curves, accuracy against the rate, and twins' distance against the gap."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ptbench.report.crossed import families
from ptbench.report.panels import CROSS, RING, Axis, Panel, draw_panels
from ptbench.report.tables import setting_name

LINE = ["dataset", "model", "method", "budget"]

EPOCHS = Axis("epochs", "Epochs trained so far")
GAP = Axis("gap", "Generalisation gap (points)")
DISTANCE = Axis("parameter_distance", "Parameter distance")


def learning_figure(summary: pd.DataFrame, curves: pd.DataFrame, path: Path) -> bool:
    """Of the rows with one network that were scored on training images on the way, at their largest budget."""
    followed = curves[(curves["members"] == 0) & curves["gap"].notna()].merge(
        summary.loc[summary["members"] == 1, LINE].drop_duplicates()
    )
    largest = followed.groupby(LINE[:-1], as_index=False)["budget"].max()
    held_out = Axis("accuracy", f"{summary['evaluate_on'].iloc[0].capitalize()} accuracy (%)")
    panels = (
        Panel(title, points, "epochs", EPOCHS, y)
        for title, points in _facets(summary, curves.merge(largest))
        for y in (
            Axis("train_nll", "Training NLL", log=True),
            Axis("train_accuracy", "Training accuracy (%)"),
            held_out,
        )
    )
    return draw_panels(panels, 3, summary["note"].iloc[0], path, {})


def rate_figure(summary: pd.DataFrame, trials: pd.DataFrame, path: Path) -> bool:
    x, y = Axis("lr", "Learning rate", log=True), Axis("accuracy", "Validation accuracy (%)")
    trials = trials.merge(summary[LINE].drop_duplicates())
    panels = (Panel(title, points, "lr", x, y, ringed="chosen") for title, points in _facets(summary, trials))
    columns = trials["budget"].nunique()
    marks = {"chosen": RING} | ({"diverged": CROSS} if trials["accuracy"].isna().any() else {})
    return draw_panels(panels, columns if 1 < columns < 5 else 3, summary["note"].iloc[0], path, marks)


def stability_figure(summary: pd.DataFrame, curves: pd.DataFrame, path: Path) -> bool:
    twins = curves.assign(last=curves["members"] == 1).dropna(subset=["parameter_distance", "gap"])
    panels = (
        Panel(title, points, "epochs", x, y, ringed="last" if x is GAP else "")
        for title, points in _facets(summary, twins)
        for x, y in ((EPOCHS, DISTANCE), (EPOCHS, GAP), (GAP, DISTANCE))
    )
    return draw_panels(panels, 3, summary["note"].iloc[0], path, {"last epoch": RING})


def _facets(summary: pd.DataFrame, points: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The points of rows that differ in nothing but their optimizer, with a title."""
    if points.empty:
        return
    points = points.assign(family=points["method"].map(families(summary)))
    for (dataset, model, family), facet in points.groupby(["dataset", "model", "family"], sort=False):
        for budget, each in facet.groupby("budget"):
            yield f"{setting_name(dataset, model)}, budget {budget:g}\n{textwrap.fill(str(family), 44)}", each
