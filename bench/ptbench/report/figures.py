"""Accuracy against epochs: final points of separate budgets, and progress inside the largest."""

import textwrap
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

from ptbench.report.tables import method_rows, optimizer_name, optimizer_rows, setting_name

Styles = dict[str, dict[str, Any]]

# seaborn's colour-blind palette, with black in place of its yellow, which is faint on white.
PALETTE = [*sns.color_palette("colorblind")[:8], "black", sns.color_palette("colorblind")[9]]

LEGEND_ENTRIES = 40  # more cannot be told apart, and a sweep of a thousand would make the figure metres tall

RC = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper"),
    "text.parse_math": False,  # labels are text
    "pdf.fonttype": 42,
}


def cost_figure(summary: pd.DataFrame, path: Path) -> bool:
    return _draw(summary, summary[summary["ok"]], path, "Training cost (epochs)", final=True)


def progress_figure(summary: pd.DataFrame, curves: pd.DataFrame, path: Path) -> bool:
    """Rows over budget are left out, as they would squeeze the others into a corner."""
    by_method = curves.groupby(["dataset", "model", "method"])
    largest, cost = by_method["budget"].transform("max"), by_method["epochs"].transform("max")
    points = curves[(curves["budget"] == largest) & (cost <= largest)]
    return _draw(summary, points, path, "Epochs trained so far", final=False)


def _draw(summary: pd.DataFrame, points: pd.DataFrame, path: Path, x_label: str, final: bool) -> bool:
    """A column of panels for each data set and model, methods above optimizers. False if there is nothing to draw."""
    remove(path)
    drawn = set(points["method"])
    legends = {
        "Methods": {label: label for label in method_rows(summary)["method"] if label in drawn},
        "Optimizers": {
            line["method"]: optimizer_name(line)
            for _, line in optimizer_rows(summary).drop_duplicates("method").iterrows()
            if line["method"] in drawn
        },
    }
    labels = {subject: shown for subject, shown in legends.items() if shown}
    if not labels:
        return False
    settings = list(summary.groupby(["dataset", "model"], sort=False))
    every_label = summary["method"].unique()
    colours = PALETTE if len(every_label) <= len(PALETTE) else sns.color_palette("husl", len(every_label))
    styles: Styles = {
        label: {"color": colour, "marker": marker if final else None}
        for label, colour, marker in zip(every_label, colours, cycle("os^DvPX"), strict=False)
    }
    with mpl.rc_context(RC):
        legend_width = 0.6 + 0.07 * max(len(name) for shown in labels.values() for name in shown.values())
        entries = min(max(map(len, labels.values())), LEGEND_ENTRIES)
        height = max(2.8, 1.2 + 0.19 * entries)  # the panel is as tall as its legend, besides its title and axis
        figure = Figure((3.6 * len(settings) + legend_width, height * len(labels) + 0.3), layout="constrained")
        grid = figure.subplots(len(labels), len(settings), squeeze=False)
        for panels, (subject, shown) in zip(grid, labels.items(), strict=True):
            for axes, ((dataset, model), rows) in zip(panels, settings, strict=True):
                here = (points["dataset"] == dataset) & (points["model"] == model) & points["method"].isin(list(shown))
                _panel(axes, points[here], styles, final)
                axes.set_title(setting_name(dataset, model))
                axes.set(xlabel=x_label, ylabel=f"{rows['evaluate_on'].iloc[0].capitalize()} accuracy (%)")
            _legend(panels[-1], subject, shown, styles)
        if note := summary["note"].iloc[0]:
            figure.supxlabel(textwrap.fill(note, round(16 * figure.get_figwidth())), fontsize="small")
        save(figure, path)
    return True


def remove(path: Path) -> None:
    for suffix in (".png", ".pdf"):
        path.with_suffix(suffix).unlink(missing_ok=True)


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path.with_suffix(".png"), dpi=150)
    figure.set_layout_engine("none")  # the layout just made serves the PDF too
    figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})


def _legend(axes: Axes, subject: str, shown: dict[str, str], styles: Styles) -> None:
    handles = [Line2D([], [], **styles[label]) for label in list(shown)[:LEGEND_ENTRIES]]
    title = subject if len(handles) == len(shown) else f"{subject} (the first {len(handles)} of {len(shown):,})"
    legend = axes.legend(
        handles, ["label"] * len(handles), title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, label in zip(legend.get_texts(), shown.values(), strict=False):
        text.set_text(label)  # set afterwards, since a legend drops labels that begin with an underscore


def _panel(axes: Axes, points: pd.DataFrame, styles: Styles, final: bool) -> None:
    # Aggregated here in one pass, since seaborn's lineplot would take most of a sweep's report to do it by the point.
    means = points.groupby(["method", "epochs"])["accuracy"].agg(["mean", "sem"])
    table, lines = means.reset_index("epochs").to_numpy(), means.groupby("method").indices
    for label in points["method"].unique():
        epochs, mean, error = table[lines[label]].T
        if final:
            axes.errorbar(epochs, mean, error, markeredgecolor="white", markeredgewidth=0.75, **styles[label])
        else:
            axes.plot(epochs, mean, **styles[label])
            axes.fill_between(epochs, mean - error, mean + error, color=styles[label]["color"], alpha=0.2)
    for artist in (*axes.lines, *axes.collections):
        artist.set_in_layout(False)  # they stay inside the axes, so the layout need not measure each
    costs = sorted(set(points["epochs"]))
    if final and 1 < len(costs) <= 10:
        log_axis(axes, costs)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def log_axis(axes: Axes, ticks: list[float]) -> None:
    """A logarithmic x axis, labelled in plain numbers at these values alone."""
    axes.set_xscale("log")
    axes.set_xticks(ticks)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(ScalarFormatter())
