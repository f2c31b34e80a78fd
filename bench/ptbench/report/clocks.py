"""Whose seconds can be compared."""

from collections.abc import Iterator

import pandas as pd


def clocks(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The sound rows of each hardware and number of workers. A row whose own runs differ in those is in none."""
    mixed = (rows["hardware"] + rows["workers"]).str.contains("; ", regex=False)
    return (each for _, each in rows[rows["ok"] & ~mixed].groupby(["hardware", "workers"], sort=False))


def clock_name(rows: pd.DataFrame) -> str:
    hardware, workers = rows[["hardware", "workers"]].iloc[0]
    return f"{hardware}, {workers} worker{'s' * (workers != '1')}"
