"""The reference's accuracy, as a line across a panel."""

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes

from ptbench.report.figures.styles import DASHES, Style, Styles


def reference_level(
    rows: pd.DataFrame, budget: float, styles: Styles
) -> tuple[Callable[[Axes], object], dict[str, Style]]:
    """What draws it, and its entry in the legend. Nothing if these rows lack the reference at this budget."""
    theirs = rows[(rows["method"] == rows["reference"]) & (rows["budget"] == budget) & rows["ok"] & ~rows["over"]]
    if theirs.empty:
        return lambda _: None, {}
    label = theirs["method"].iloc[0]
    style = Style(styles.of[label].color, "", DASHES[2])
    return (
        lambda axes: axes.axhline(theirs["accuracy"].mean(), color=style.color, dashes=style.dashes, zorder=1.5),
        {f"{label} (reference)": style},
    )
