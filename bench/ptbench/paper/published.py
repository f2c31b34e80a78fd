"""The published figures. Reading them imports neither torch nor a suite."""

from pathlib import Path

import pandas as pd


def figure3() -> pd.DataFrame:
    """Read from the paper's plot, and so good to about a tenth of a point."""
    points = pd.read_csv(Path(__file__).with_name("figure3.csv"))
    return points.assign(
        suite="paper-ablations",
        source="Whitaker and Whitley 2022, Figure 3, " + points["panel"],
        epochs=8 + points["members"] * points["child_epochs"],
        follows="paper-ablations/" + points["method"],
    )


def published() -> pd.DataFrame:
    """`follows` is what a row of results must have to stand beside a line. No row has that of a quoted line."""
    tables = pd.read_csv(Path(__file__).with_name("tables.csv"))
    tables["follows"] = (tables["suite"] + "/" + tables["method"]).where(tables["quoted"].isna())
    return pd.concat([tables, figure3()], ignore_index=True)
