"""The paper's Figure 3, with measured accuracy over the published."""

import math
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ptbench.paper.published import figure3
from ptbench.report.figures import PALETTE, RC, log_axis, remove, save
from ptbench.report.tables import setting_name

COLUMNS = 3
PANELS = {  # the column along the x axis, that axis's label, and the column that tells the lines apart
    "sparsity": ("sparsity", "Share of connections pruned", "child_epochs"),
    "granularity": ("sparsity", "Share of neurons pruned", "child_epochs"),
    "members": ("members", "Members", "child_epochs"),
    "masks and tuning": ("masks", "Masks", "tuning"),
}
LINES = {
    1: ("1 epoch of tuning", PALETTE[0]),
    3: ("3 epochs of tuning", PALETTE[1]),
    "constant": ("constant tuning", PALETTE[2]),
    "one_cycle": ("one-cycle tuning", PALETTE[4]),
}
PUBLISHED: dict[str, Any] = {
    "linestyle": "--",
    "marker": "o",
    "markerfacecolor": "white",
    "markersize": 4,
    "linewidth": 1,
}


def ablation_figure(summary: pd.DataFrame, path: Path) -> bool:
    """A panel for each ablation, data set and model of which something is measured. False if there is none."""
    remove(path)
    ours = summary[summary["ok"]].groupby(["follows", "dataset", "model"])["accuracy"].agg(["mean", "sem"])
    points = figure3().join(ours, on=["follows", "dataset", "model"])
    panels = points.groupby(["panel", "dataset", "model"], sort=False)
    measured = [each for _, each in panels if each["mean"].notna().any()]
    if not measured:
        return False
    columns = min(len(measured), COLUMNS)
    rows = math.ceil(len(measured) / columns)
    with mpl.rc_context(RC):
        figure = Figure((3.4 * columns + 1.6, 2.8 * rows), layout="constrained")
        handles: dict[str, Line2D] = {}
        for place, panel in enumerate(measured, 1):
            handles |= _panel(figure.add_subplot(rows, columns, place), panel)
        handles["measured"] = Line2D([], [], color="black", marker="o")
        handles["published"] = Line2D([], [], color="black", **PUBLISHED)
        figure.legend(handles.values(), handles, loc="outside right center", frameon=False)
        save(figure, path)
    return True


def _panel(axes: Axes, points: pd.DataFrame) -> dict[str, Line2D]:
    first = points.iloc[0]
    x, x_label, by = PANELS[first["panel"]]
    handles = {}
    for value, line in points.groupby(by):
        label, colour = LINES[value]
        ours = line[line["mean"].notna()]
        axes.plot(line[x], line["accuracy"], color=colour, **PUBLISHED)
        axes.errorbar(ours[x], ours["mean"], ours["sem"], color=colour, marker="o")
        handles[label] = Line2D([], [], color=colour, linewidth=4)
    if x == "members":
        log_axis(axes, list(points[x].unique()))
    axes.margins(x=0.25 if x == "masks" else 0.05)
    axes.set(title=setting_name(first["dataset"], first["model"]), xlabel=x_label, ylabel="Test accuracy (%)")
    return handles
