"""A grid of panels with a line for each optimizer, which has one style everywhere."""

import math
import textwrap
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, get_args

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullLocator

from ptbench.describe.optimizers import USUAL_CONSTANTS, OptimizerName
from ptbench.report.figures import PALETTE, RC, remove, save

MOST_PANELS = 48

# The adaptive ones, which are those with an epsilon, are dashed.
STYLES: dict[str, dict[str, Any]] = {
    name: {"color": colour, "marker": marker, "linestyle": "--" if "eps" in USUAL_CONSTANTS[name] else "-"}
    for name, colour, marker in zip(
        get_args(OptimizerName), [*PALETTE[:6], "black", PALETTE[7]], "os^vD<Ph", strict=True
    )
}
RING: dict[str, Any] = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "linestyle": "none"}
CROSS: dict[str, Any] = {"marker": "x", "linestyle": "none", "clip_on": False}


class Axis(NamedTuple):
    column: str
    label: str
    log: bool = False


class Panel(NamedTuple):
    title: str
    points: pd.DataFrame  # with a row for each optimizer, seed and value of `along`
    along: str
    x: Axis
    y: Axis
    ringed: str = ""  # the column that marks a line's special point


def draw_panels(panels: Iterable[Panel], columns: int, note: str, path: Path, marks: dict[str, dict[str, Any]]) -> bool:
    """`marks` has the legend's further entries. False if there is nothing to draw."""
    remove(path)
    shown = list(islice(panels, MOST_PANELS + 1))
    if not shown:
        return False
    if len(shown) > MOST_PANELS:
        shown, note = shown[:MOST_PANELS], f"Only the first {MOST_PANELS} panels are shown. {note}"
    columns = min(columns, len(shown))
    rows = math.ceil(len(shown) / columns)
    with mpl.rc_context(RC):
        figure = Figure((3.5 * columns + 1.4, 2.7 * rows + 0.3), layout="constrained")
        for place, panel in enumerate(shown, 1):
            _draw(figure.add_subplot(rows, columns, place), panel)
        names = dict.fromkeys(name for panel in shown for name in panel.points["optimizer"].unique())
        entries = {name: STYLES.get(name, {}) for name in names} | {
            name: style | {"color": "grey"} for name, style in marks.items()
        }
        handles = [Line2D([], [], **style) for style in entries.values()]
        figure.legend(handles, entries, loc="outside right upper", frameon=False, handlelength=3)
        if note:
            figure.supxlabel(textwrap.fill(note, round(16 * figure.get_figwidth())), fontsize="small")
        save(figure, path)
    return True


def _draw(axes: Axes, panel: Panel) -> None:
    x, y = panel.x.column, panel.y.column
    for place, (optimizer, points) in enumerate(panel.points.groupby("optimizer", sort=False)):
        style = STYLES.get(str(optimizer), {"color": "grey"})
        steps = points.groupby(points[panel.along].to_numpy())
        across, mean, error = steps[x].mean(), steps[y].mean().where(steps[y].count() == steps.size()), steps[y].sem()
        axes.plot(across, mean, markersize=3.5, linewidth=1.2, markevery=math.ceil(len(mean) / 20), **style)
        if x == panel.along:
            axes.fill_between(across, mean - error, mean + error, color=style["color"], alpha=0.15, linewidth=0)
        if panel.ringed:
            special = steps[panel.ringed].any()
            axes.plot(across[special], mean[special], color=style["color"], **RING)
        if x == "lr" and len(diverged := across[mean.isna()]):
            foot = [0.025 * (place + 1)] * len(diverged)  # staggered, so that no optimizer's hides another's
            axes.plot(diverged, foot, color=style["color"], transform=axes.get_xaxis_transform(), **CROSS)
    for artist in (*axes.lines, *axes.collections):
        artist.set_in_layout(False)
    axes.set(title=panel.title, xlabel=panel.x.label, ylabel=panel.y.label)
    for axis, scale, (column, _, log) in (
        (axes.xaxis, axes.set_xscale, panel.x),
        (axes.yaxis, axes.set_yscale, panel.y),
    ):
        positive = panel.points.loc[panel.points[column] > 0, column]
        if log and positive.max() > 10 * positive.min():
            scale("log", nonpositive="mask")
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if positive.max() < 50 * positive.min() else (1,)))
            axis.set_major_formatter(FormatStrFormatter("%g"))  # labels are never read as mathematics
            axis.set_minor_locator(NullLocator())
        elif column == "epochs":
            axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
