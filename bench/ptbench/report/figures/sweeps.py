"""Accuracy against each swept key."""

from collections.abc import Iterator

import pandas as pd

from ptbench.report.figures.cost import BANDS
from ptbench.report.figures.lines import RING, Axis, accuracy_axis, line_panel, means, stacked
from ptbench.report.figures.reference import reference_level
from ptbench.report.figures.sheets import Panel, Plot
from ptbench.report.figures.styles import Style, Styles, shades
from ptbench.report.frames import SETTING
from ptbench.report.labels import join, split
from ptbench.report.wording import setting_name
from ptbench.results.csv_files import is_number


def sweep_plot(summary: pd.DataFrame, styles: Styles) -> Plot:
    return Plot(
        "sweeps",
        "Sweeps",
        f"Each swept key, with a line for each value of the others. A point that diverged is left out. {BANDS}",
        stacked(_panels(summary, styles)),
    )


def _panels(summary: pd.DataFrame, styles: Styles) -> Iterator[Panel]:
    points = [
        (label, name, key, value, join(name, {other: point[other] for other in point if other != key}))
        for label in summary.loc[summary["ok"], "method"].unique()
        for name, point in [split(label)]
        for key, value in point.items()
    ]
    for key, swept in pd.DataFrame(points, columns=["method", "name", "key", "value", "line"]).groupby(
        "key", sort=False
    ):
        line_styles: dict[str, Style] = {}
        for _, lines in swept.drop_duplicates("line").groupby("name"):
            line_styles |= zip(lines["line"], shades(styles.colours[lines["method"].iloc[0]], len(lines)), strict=True)
        for (dataset, model, budget), rows in summary[summary["ok"]].groupby([*SETTING, "budget"], sort=False):
            if (ends := rows[["method", "accuracy", "over"]].merge(swept))["value"].nunique() > 1:
                x, ends["x"] = _axis(key, ends["value"])
                over = ends.groupby(["line", "x"])["over"].any().rename("ring")
                steps = means(ends.assign(method=ends["line"]), "x", "x", "accuracy", {}).join(over, ["line", "along"])
                level, marks = reference_level(rows, budget, styles)
                marks |= {"over budget": RING} if over.any() else {}
                title = f"{setting_name(dataset, model)}, budget {budget:g}"
                yield line_panel(title, steps, x, accuracy_axis(rows), line_styles, also=level, marks=marks)


def _axis(key: str, values: pd.Series) -> tuple[Axis, pd.Series]:
    """Numbers have their place on a scale, which is logarithmic if they grow by factors and none is 0."""
    names = list(values.unique())
    if not all(map(is_number, names)):
        return Axis("x", key, names=names), values.map(names.index)
    numbers = pd.Series(sorted({float(name) for name in names}))
    by_factors = bool(numbers[0] > 0 and numbers.diff().max() > 3 * numbers.diff().min())
    return Axis("x", key, log=by_factors, measured=True), values.astype(float)
