"""Accuracy against members, reliability diagrams, and the members' disagreement."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from ptbench.report.contests import Contest
from ptbench.report.figures.cost import BANDS, by_subject, largest_budgets
from ptbench.report.figures.lines import (
    NO_LINE,
    RING,
    Axis,
    accuracy_axis,
    by_line,
    first_lines,
    line_panel,
    means,
    set_axis,
)
from ptbench.report.figures.reference import reference_level
from ptbench.report.figures.sheets import Panel, Plot
from ptbench.report.figures.styles import GREY, MOST_LINES, Style, Styles

FEWEST_IN_A_BIN = 20

DIAGONAL = Style(GREY, "", (3.5, 1.5))


def members_plot(contests: Sequence[Contest], styles: Styles) -> Plot:
    def panels(contest: Contest) -> Iterator[Panel]:
        for budget, rows in _at_largest_budgets(contest, contest.rows["members"] > 1):
            points = contest.curves[contest.curves["members"] > 0].merge(largest_budgets(rows))
            if len(points):
                steps = means(points, "members", "members", "accuracy", styles.crowds)
                x, y = Axis("members", "Members", log=points["members"].max() > 16, measured=True), accuracy_axis(rows)
                level, marks = reference_level(contest.rows, budget, styles)
                over = (points["epochs"] > budget).groupby([points["method"], points["members"]]).any()
                steps["ring"] = pd.MultiIndex.from_frame(steps[["line", "along"]]).isin(over.index[over])
                marks |= {"over budget": RING} if steps["ring"].any() else {}
                yield line_panel(_title(contest, budget), steps, x, y, styles.of, also=level, marks=marks)

    return Plot(
        "accuracy_vs_members",
        "Accuracy against members",
        "Each ensemble's first member, its first two, and so on. Inference costs one pass for each member. "
        f"The earlier points have spent only a part of the budget. {BANDS}",
        by_subject(contests, panels),
    )


def reliability_plot(contests: Sequence[Contest], styles: Styles) -> Plot:
    def diagonal(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=DIAGONAL.color, dashes=DIAGONAL.dashes, linewidth=0.8, zorder=1.5)

    def panels(contest: Contest) -> Iterator[Panel]:
        for budget, rows in _at_largest_budgets(contest, contest.rows["bin_images"].notna() & ~contest.rows["over"]):
            if len(bins := _bins(rows)):
                steps = means(bins, "bin", "confidence", "accuracy", styles.crowds)
                x, y = Axis("confidence", "Confidence"), Axis("accuracy", "Share correct")
                marks = {"calibrated": DIAGONAL}
                yield line_panel(_title(contest, budget), steps, x, y, styles.of, also=diagonal, marks=marks)

    return Plot(
        "reliability",
        "Reliability",
        "The share of correct predictions in each of ECE's 15 bins of confidence, with the seeds' predictions pooled. "
        f"A line below the diagonal is overconfident. A bin with fewer than {FEWEST_IN_A_BIN} predictions is left "
        "out, and so are rows over budget.",
        by_subject(contests, panels),
    )


def _bins(rows: pd.DataFrame) -> pd.DataFrame:
    images, correct, confidence = (
        np.stack(rows[f"bin_{name}"].tolist()) for name in ("images", "correct", "confidence")
    )
    index = pd.MultiIndex.from_product([rows["method"], range(images.shape[1])], names=["method", "bin"])
    sums = pd.DataFrame(
        {"images": images.ravel(), "accuracy": correct.ravel(), "confidence": confidence.ravel()}, index
    )
    sums = sums.astype(float).groupby(["method", "bin"], sort=False).sum()
    sums = sums[sums["images"] >= FEWEST_IN_A_BIN]
    return sums.div(sums["images"], axis=0).reset_index()


def disagreement_plot(contests: Sequence[Contest], styles: Styles) -> Plot:
    def panels(contest: Contest) -> Iterator[Panel]:
        for budget, rows in _at_largest_budgets(contest, contest.rows["disagreement"].notna() & ~contest.rows["over"]):
            yield _disagreement_panel(_title(contest, budget), rows, styles)

    return Plot(
        "disagreement",
        "Member disagreement",
        "How often two members predict different classes, against accuracy. Each line rises from the mean member to "
        "its ensemble. Points are means over seeds, and rows over budget are left out.",
        by_subject(contests, panels),
    )


def _disagreement_panel(title: str, rows: pd.DataFrame, styles: Styles) -> Panel:
    points = rows.groupby("method", sort=False, as_index=False)[["disagreement", "member_accuracy", "accuracy"]].mean()
    points = points.assign(
        x=100 * points["disagreement"], line=points["method"].map(lambda each: styles.crowds.get(each, each))
    )
    lines = points["line"].nunique()
    shown = {name: styles.of[name] for name in points["line"].unique()[:MOST_LINES]}
    points = points[points["line"].isin(list(shown))]

    def paint(axes: Axes) -> None:
        colours = [shown[name].color for name in points["line"]]
        axes.vlines(points["x"], points["member_accuracy"], points["accuracy"], colors=colours, linewidth=0.9)
        axes.scatter(points["x"], points["member_accuracy"], marker="_", c=colours, linewidths=1.1)
        sns.scatterplot(points, x="x", y="accuracy", zorder=3, ax=axes, **by_line(shown))
        axes.margins(0.08)
        set_axis(axes.xaxis, axes.set_xscale, Axis("x", "Disagreement (% of images)"), points["x"])
        set_axis(axes.yaxis, axes.set_yscale, accuracy_axis(rows), points["accuracy"])

    legend = {name: style._replace(dashes=NO_LINE, name=name) for name, style in shown.items()}
    return Panel(
        title=title + first_lines(lines), paint=paint, legend=legend, marks={"mean member": Style(GREY, "_", NO_LINE)}
    )


def _at_largest_budgets(contest: Contest, wanted: pd.Series) -> Iterator[tuple[float, pd.DataFrame]]:
    """The wanted rows of each label's largest budget, with those of different budgets apart."""
    rows = contest.rows[wanted & contest.rows["ok"]]
    yield from rows.merge(largest_budgets(rows)).groupby("budget")


def _title(contest: Contest, budget: float) -> str:
    return f"{contest.title}, budget {budget:g}"
