"""The panel that most figures are made of: a line for each label, with a band."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Scale
from matplotlib.ticker import FixedLocator, FormatStrFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from ptbench.report.figures.sheets import Panel, fold
from ptbench.report.figures.styles import GREY, MOST_LINES, Style

PANELS_IN_A_SHEET = 3
SHIFT_INCHES = 0.06

NO_LINE = (0, 1)
RING = Style(GREY, "o", NO_LINE, hollow=True)


class Axis(NamedTuple):
    column: str
    label: str
    log: bool = False  # if the values span enough
    measured: bool = False  # whether the ticks are the values themselves, if those leave room
    names: Sequence[str] = ()  # of the values 0, 1, 2 and so on


def accuracy_axis(rows: pd.DataFrame) -> Axis:
    return Axis("accuracy", f"{rows['evaluate_on'].iloc[0].capitalize()} accuracy (%)")


def means(points: pd.DataFrame, along: str, x: str, y: str, crowds: Mapping[str, str]) -> pd.DataFrame:
    """From a row for each label, seed and value of `along`, to one for each line and value.

    The band is a standard error each way. A crowd's line is the median of its labels, and its band their range.
    """
    order = {label: place for place, label in enumerate(points["method"].unique())}
    steps = pd.DataFrame({"line": points["method"], "along": points[along], "x": points[x], "y": points[y]})
    steps = steps.groupby(["line", "along"]).agg(x=("x", "mean"), y=("y", "mean"), error=("y", "sem")).reset_index()
    steps = steps.assign(
        low=steps["y"] - steps["error"], high=steps["y"] + steps["error"], place=steps["line"].map(order)
    )
    crowd = steps["line"].map(crowds)
    if crowd.notna().any():
        ranges = steps.assign(line=crowd).groupby(["line", "along"], as_index=False)
        ranges = ranges.agg(
            x=("x", "median"), y=("y", "median"), low=("y", "min"), high=("y", "max"), place=("place", "min")
        )
        ranges["place"] = ranges.groupby("line")["place"].transform("min")
        steps = pd.concat([steps[crowd.isna()], ranges])
    return steps.sort_values(["place", "along"])


def line_panel(
    title: str,
    steps: pd.DataFrame,
    x: Axis,
    y: Axis,
    styles: Mapping[str, Style],
    *,
    also: Callable[[Axes], object] = lambda _: None,
    marks: Mapping[str, Style] | None = None,
) -> Panel:
    """`steps` is as from `means`, and may say which to `ring`. `also` draws the rest, and `marks` explains that."""
    names = list(steps["line"].unique())
    shown = {name: styles[name] for name in names[:MOST_LINES]}
    steps = steps[steps["line"].isin(list(shown))]

    def paint(axes: Axes) -> None:
        _draw(axes, steps.dropna(subset="y"), shown)
        also(axes)
        set_axis(axes.xaxis, axes.set_xscale, x, steps["x"])
        set_axis(axes.yaxis, axes.set_yscale, y, steps["y"])

    return Panel(title=title + first_lines(len(names)), paint=paint, legend=shown, marks=dict(marks or {}))


def first_lines(count: int) -> str:
    """What a title adds when its panel leaves some out."""
    return f"\nThe first {MOST_LINES} of {count:,} lines" if count > MOST_LINES else ""


def by_line(styles: Mapping[str, Style]) -> dict[str, object]:
    """Has seaborn take colours and markers from the column `line`. The sheet has the legend."""
    palette, markers = ({name: getattr(style, part) for name, style in styles.items()} for part in ("color", "marker"))
    return {"hue": "line", "style": "line", "palette": palette, "markers": markers, "legend": False}


def _draw(axes: Axes, steps: pd.DataFrame, styles: dict[str, Style]) -> None:
    if steps.empty:
        return
    sns.lineplot(
        steps.reset_index(drop=True),
        x="x",
        y="y",
        dashes={name: style.dashes for name, style in styles.items()},
        hue_order=list(steps["line"].unique()),
        estimator=None,
        sort=False,
        markeredgecolor="auto",
        ax=axes,
        **by_line(styles),
    )
    inches, faint = axes.figure.dpi_scale_trans, min(0.18, 1 / len(styles))  # many bands must not hide the lines
    lone = steps.drop_duplicates("line", keep=False)
    beside = lone.groupby("x").cumcount() - (lone.groupby("x")["x"].transform("size") - 1) / 2
    shifts = dict(zip(lone["line"], beside * SHIFT_INCHES, strict=True))
    for drawn, (name, line) in zip(list(axes.lines), steps.groupby("line", sort=False), strict=True):
        drawn.set(
            markevery=slice(len(line) - 1, None, -math.ceil(len(line) / 10)), markersize=4 if len(line) < 6 else 2.8
        )
        if name in shifts:  # single points at one place stand side by side
            (bar,) = axes.plot([*line["x"]] * 2, [*line["low"], *line["high"]], color=styles[name].color)
            for artist in (drawn, bar):
                artist.set(transform=axes.transData + ScaledTranslation(shifts[name], 0, inches), clip_on=False)
        elif line["low"].notna().any():
            axes.fill_between(line["x"], line["low"], line["high"], color=styles[name].color, alpha=faint, linewidth=0)
    if widest := max(shifts.values(), default=0):
        axes.set_xmargin(0.06 + widest / 2)
    if "ring" in steps:
        ringed = steps[steps["ring"]]
        colours = [styles[name].color for name in ringed["line"]]
        axes.scatter(ringed["x"], ringed["y"], s=70, facecolors="none", edgecolors=colours, linewidths=0.8, zorder=3)


def set_axis(scale: Scale, set_scale: Callable[..., None], axis: Axis, values: pd.Series) -> None:
    """Ticks are plain numbers, since labels are never read as mathematics."""
    scale.set_label_text(axis.label)
    if axis.names:
        scale.set_ticks(range(len(axis.names)), [fold(name, max(2.5 / len(axis.names), 0.3)) for name in axis.names])
        scale.set_view_interval(-0.4, len(axis.names) - 0.6)
        return
    places = np.unique(values.dropna().round(9))  # a mean of equal values can be off in its last digit
    positive, whole = places[places > 0], bool((places == places.round()).all())
    span = positive[-1] / positive[0] if len(positive) else 1
    if axis.log and span > 3.5:
        set_scale("log", nonpositive="mask")
        scale.set_minor_locator(NullLocator())
        scale.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 50 else (1,), numticks=7))
        scale.set_major_formatter(FormatStrFormatter("%g"))
        places = np.log(positive)
    else:
        scale.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3))
    if axis.measured and len(places) and (np.diff(places) > np.ptp(places) / 9).all():
        scale.set_major_locator(FixedLocator(np.unique(values.dropna().round(9)).tolist()))
        scale.set_major_formatter(FormatStrFormatter("%g"))


def stacked(panels: Iterable[Panel], count: int = PANELS_IN_A_SHEET) -> Iterator[list[Panel]]:
    remaining = iter(panels)
    while sheet := list(islice(remaining, count)):
        yield sheet
