"""Each difference from the reference, with its interval over seeds and the noise of the scored images."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from ptbench.report.contests import Contest, Difference
from ptbench.report.figures.lines import NO_LINE, Axis, set_axis
from ptbench.report.figures.sheets import Panel, Plot, fold, inches
from ptbench.report.figures.styles import Style, Styles

MOST_TEXT_LINES = 40
ROW_INCHES = 0.15
LABEL_INCHES = 1.35
SHEET_INCHES = 5.5

NOISE = "#d4d4d4"


def difference_plot(contests: Sequence[Contest], styles: Styles) -> Plot:
    return Plot(
        "differences",
        "Differences from the reference",
        "The differences of the tables, paired by seed. A line is the Holm-corrected 95% interval over seeds, and a "
        "filled marker one that excludes 0; with one seed there is no interval. Grey is how far from 0 other images "
        "alone could move a difference (95%, paired bootstrap).",
        _sheets(contests, styles),
        most=8,
    )


def _sheets(contests: Sequence[Contest], styles: Styles) -> Iterator[list[Panel]]:
    sheet: list[Panel] = []
    for contest in contests:
        lines = contest.rows[["budget", "method"]].drop_duplicates()
        for budget, labels in lines.groupby("budget")["method"]:
            found = {
                each: contest.differences[budget, each] for each in labels if (budget, each) in contest.differences
            }
            if found:
                panel = _panel(contest, budget, found, styles)
                if sheet and sum(each.height + 0.6 for each in [*sheet, panel]) > SHEET_INCHES:
                    yield sheet
                    sheet = []
                sheet.append(panel)
    if sheet:
        yield sheet


def _panel(contest: Contest, budget: float, found: dict[str, Difference], styles: Styles) -> Panel:
    names = pd.Series({label: fold(label, LABEL_INCHES) for label in islice(found, MOST_TEXT_LINES)})
    sizes = names.str.count("\n") + 1
    sizes = sizes[sizes.cumsum() - sizes < MOST_TEXT_LINES]
    names, points = names[sizes.index], pd.DataFrame([found[label] for label in sizes.index], sizes.index).astype(float)
    points = points.assign(place=sizes.cumsum() - sizes / 2, line=points.index)
    colours = {label: styles.of[label].color for label in points.index}

    def paint(axes: Axes) -> None:
        axes.axvline(0, color="0.2", linewidth=0.7)
        axes.hlines(points["place"], -points["noise"], points["noise"], color=NOISE, linewidth=7, zorder=1)
        low, high = points["mean"] - points["margin"], points["mean"] + points["margin"]
        axes.hlines(points["place"], low, high, colors=list(colours.values()), linewidth=1.2, zorder=3)
        markers = {label: styles.of[label].marker for label in points.index}
        sns.scatterplot(points, x="mean", y="place", style="line", markers=markers, legend=False, zorder=4, ax=axes)
        faces = [colour if real else "white" for colour, real in zip(colours.values(), points["real"], strict=True)]
        axes.collections[-1].set(facecolors=faces, edgecolors=list(colours.values()), linewidths=0.9)
        axes.set(ylim=(sizes.sum() + 0.2, -0.2), ylabel="")
        axes.set_yticks(points["place"], names)
        axes.grid(False, axis="y")
        set_axis(axes.xaxis, axes.set_xscale, Axis("mean", "Difference (points)"), pd.Series([0.5]))

    legend = {}
    if points["margin"].notna().any():
        legend["95% interval excludes 0"] = Style("0.3", "o")
        legend["includes 0" + ", or one seed" * bool(points["margin"].isna().any())] = Style("0.3", "o", hollow=True)
    if not all(map(math.isnan, points["noise"])):
        legend[f"{contest.rows['evaluate_on'].iloc[0]}-set noise"] = Style(NOISE, "s", NO_LINE)
    title = f"{contest.title}, budget {budget:g}\nAccuracy less that of {contest.reference}"
    title += f"\nThe first {len(points)} of {len(found):,}" * (len(found) > len(points))
    height = ROW_INCHES * (sizes.sum() + 0.4)
    return Panel(title=title, paint=paint, marks=legend, height=height, left=max(*map(inches, names), 0.3) + 0.12)
