"""The paper's Figure 3, with measured accuracy over the published."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from ptbench.paper.published import figure3
from ptbench.report.figures.cost import BANDS
from ptbench.report.figures.lines import Axis, line_panel, stacked
from ptbench.report.figures.sheets import Panel, Plot
from ptbench.report.figures.styles import DASHES, GREY, TAUPE, Style, Styles, variant
from ptbench.report.labels import split
from ptbench.report.wording import counted, setting_name

MASKS = ["random", "anti_random"]
AXES = {
    "sparsity": Axis("sparsity", "Share of connections pruned"),
    "granularity": Axis("sparsity", "Share of neurons pruned"),
    "members": Axis("members", "Members", log=True, measured=True),
    "masks and tuning": Axis("mask", "Masks", names=MASKS),
}
PUBLISHED = Style(GREY, "o", DASHES[1], hollow=True)


def ablation_plot(summary: pd.DataFrame, styles: Styles) -> Plot:
    return Plot(
        "ablations",
        "Figure 3 of the paper",
        f"Published points are read from the paper's plot. Sparsity 0 is the unpruned control. {BANDS}",
        stacked(_panels(summary[summary["ok"] & (summary["follows"] != "")], styles)),
        most=6,
    )


def _panels(rows: pd.DataFrame, styles: Styles) -> Iterator[Panel]:
    """One for each ablation, data set and model of which something is measured."""
    if rows.empty:
        return
    keys = ["follows", "dataset", "model"]
    ours = rows.groupby(keys).agg(y=("accuracy", "mean"), error=("accuracy", "sem"), label=("method", "first"))
    points = figure3().join(ours, on=keys)
    points = points.assign(
        low=points["y"] - points["error"],
        high=points["y"] + points["error"],
        mask=points["masks"].map(MASKS.index),
        line=[
            f"{split(method)[0]}: {counted(epochs, 'epoch')} of tuning"
            for method, epochs in zip(points["method"], points["child_epochs"], strict=True)
        ],
    )
    for (name, dataset, model), panel in points.groupby(["panel", "dataset", "model"], sort=False):
        if panel["y"].notna().any():
            yield _panel(setting_name(dataset, model), panel.assign(x=panel[AXES[name].column]), AXES[name], styles)


def _panel(title: str, points: pd.DataFrame, x: Axis, styles: Styles) -> Panel:
    labels = points.groupby("line", sort=False)["label"].first()
    own = {line: variant(styles.colours.get(label, TAUPE), 0) for line, label in labels.items()}

    def published(axes: Axes) -> None:
        for line, theirs in points.groupby("line"):
            axes.plot(
                theirs["x"],
                theirs["accuracy"],
                color=own[line].color,
                marker=PUBLISHED.marker,
                dashes=PUBLISHED.dashes,
                markerfacecolor="white",
                markersize=3.5,
                linewidth=0.8,
                zorder=1.8,
            )

    y = Axis("accuracy", "Test accuracy (%)")
    return line_panel(
        title, points.sort_values("x", kind="stable"), x, y, own, also=published, marks={"published": PUBLISHED}
    )
