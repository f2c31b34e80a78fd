"""From the rows of several seeds to the cells of one line of a table."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd


class Cells(NamedTuple):
    first: dict[str, Any]  # the row of the first seed
    means: dict[str, float]  # over the seeds that did not diverge
    texts: dict[str, str]  # the same, with their standard errors
    sound: int
    diverged: int

    @property
    def seeds(self) -> str:
        return f"{self.sound} ({self.diverged} diverged)" if self.diverged else str(self.sound)


def over_seeds(rows: pd.DataFrame, formats: Mapping[str, str], paired: str = "") -> Iterator[Cells]:
    """A line for each budget and method, in the order of `rows`.

    A figure that some sound seed lacks is left out, or the line would compare other seeds in each cell. The column
    `paired` is a difference, and may have fewer.
    """
    line = rows.groupby(["budget", "method"], sort=False).ngroup()
    figures, status = rows[list(formats)].where(rows["ok"], axis=0).groupby(line), rows["ok"].groupby(line)
    whole = figures.count().eq(status.sum(), axis=0) | (pd.Index(formats) == paired)
    frames = rows[~line.duplicated()], figures.mean().where(whole), figures.sem()
    for first, means, errors, sound, seeds in zip(
        *(frame.to_dict("records") for frame in frames), status.sum(), status.size(), strict=True
    ):
        texts = {column: figure(means[column], errors[column], form) for column, form in formats.items()}
        yield Cells(first, means, texts, sound, seeds - sound)


def figure(mean: float, error: float, form: str) -> str:
    """One seed has no spread, and none is shown."""
    if pd.isna(mean):
        return ""
    if mean >= 1e4 and form == ".3f":  # the NLL of a run that all but diverged
        form = ".1e"
    return f"{mean:{form}}" + ("" if pd.isna(error) else f" ± {error:{form.removeprefix('+z')}}")
