"""The optimizer study's figures: learning curves, accuracy against the rate, and twins' distance against the gap."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from ptbench.report.figures.cost import BANDS, EPOCHS_SO_FAR, largest_budgets
from ptbench.report.figures.lines import NO_LINE, RING, Axis, accuracy_axis, line_panel, means, stacked
from ptbench.report.figures.sheets import Panel, Plot
from ptbench.report.figures.styles import GREY, Style, Styles
from ptbench.report.frames import LINE, SETTING
from ptbench.report.labels import families
from ptbench.report.wording import setting_name

GAP = Axis("gap", "Generalisation gap (points)")
DISTANCE = Axis("parameter_distance", "Parameter distance")
MOST_FILES = 20

CROSS = Style(GREY, "x", NO_LINE)


def learning_plot(summary: pd.DataFrame, curves: pd.DataFrame, styles: Styles) -> Plot:
    """Of the rows with one network that were scored on training images on the way."""
    followed = curves.loc[(curves["members"] == 0) & curves["gap"].notna(), LINE].drop_duplicates()
    points = curves.merge(largest_budgets(summary[summary["members"] == 1].merge(followed)))
    points = points.merge(summary[[*SETTING, "evaluate_on"]].drop_duplicates(SETTING))
    heights = Axis("train_nll", "Training NLL", log=True), Axis("train_accuracy", "Training accuracy (%)")
    return Plot(
        "learning_curves",
        "Learning curves",
        f"Single networks inside their largest budget, on unaugmented images in evaluation mode. {BANDS}",
        (
            _sheet(title, facet, [(EPOCHS_SO_FAR, y) for y in (*heights, accuracy_axis(facet))], styles)
            for title, facet in _facets(summary, points)
        ),
        MOST_FILES,
    )


def stability_plot(summary: pd.DataFrame, curves: pd.DataFrame, styles: Styles) -> Plot:
    twins = curves.dropna(subset=["parameter_distance", "gap"])
    views = [(EPOCHS_SO_FAR, DISTANCE), (EPOCHS_SO_FAR, GAP), (GAP, DISTANCE)]
    return Plot(
        "stability",
        "Stability",
        "Twins start from the same weights and see the same batches, but for one training image. Their distance is 0 "
        "for equal weights and about 1 for unrelated ones. The gap is the first twin's training accuracy less its "
        f"held-out accuracy. {BANDS}",
        (_sheet(title, facet, views, styles) for title, facet in _facets(summary, twins)),
        MOST_FILES,
    )


def _sheet(title: str, points: pd.DataFrame, views: list[tuple[Axis, Axis]], styles: Styles) -> list[Panel]:
    panels: list[Panel] = []
    for x, y in views:
        steps, marks = means(points, "epochs", x.column, y.column, {}), {}
        if x is not EPOCHS_SO_FAR:  # a path that can turn back has no band
            steps = steps.assign(low=float("nan"), ring=~steps.duplicated("line", keep="last"))
            marks = {"last epoch": RING}
        panels.append(line_panel("" if panels else title, steps, x, y, styles.of, marks=marks))
    return panels


def rate_plot(summary: pd.DataFrame, trials: pd.DataFrame, styles: Styles) -> Plot:
    return Plot(
        "accuracy_vs_rate",
        "Accuracy against learning rate",
        "Every trial of the tuned rates, scored on images held out from the training set, with seeds that no row uses. "
        "A ring marks the chosen rate, and a cross at the foot one that diverged.",
        stacked((_rate_panel(title, facet, styles) for title, facet in _facets(summary, trials)), 2),
        MOST_FILES,
    )


def _rate_panel(title: str, trials: pd.DataFrame, styles: Styles) -> Panel:
    rates = trials.assign(lost=trials["accuracy"].isna()).groupby(["method", "lr"])[["chosen", "lost"]].any()
    steps = means(trials, "lr", "lr", "accuracy", {}).join(rates, ["line", "along"])
    steps = steps.assign(y=steps["y"].mask(steps["lost"]), ring=steps["chosen"])
    lost = steps[steps["lost"]]

    def crosses(axes: Axes) -> None:
        for place, (line, each) in enumerate(lost.groupby("line", sort=False), 1):
            foot = [0.03 * place] * len(each)  # staggered, so that no optimizer's hides another's
            axes.plot(each["x"], foot, "x", color=styles.of[line].color, transform=axes.get_xaxis_transform())

    x, y = Axis("lr", "Learning rate", log=True), Axis("accuracy", "Validation accuracy (%)")
    marks = {"chosen": RING} | ({"diverged": CROSS} if len(lost) else {})
    return line_panel(title, steps, x, y, styles.of, also=crosses, marks=marks)


def _facets(summary: pd.DataFrame, points: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The points of rows that differ in nothing but their optimizer, with a title."""
    if points.empty:
        return
    points = points.assign(family=points["method"].map(families(summary)))
    for (dataset, model, family), facet in points.groupby([*SETTING, "family"], sort=False):
        for budget, each in facet.groupby("budget"):
            yield f"{setting_name(dataset, model)}, budget {budget:g}: {family}", each
