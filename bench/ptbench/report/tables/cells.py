"""From the rows of several seeds to the cells of one line of a table."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ptbench.report.contests import LineName, leaders, ranked
from ptbench.report.document import Bold

NAMING = ["method", "budget", "epochs", "members", "optimizer", "over", "follows"]
TRAINING = ["lr", "lr_at_edge", "weight_decay", "updates", "tuning_epochs"]


class Metric(NamedTuple):
    column: str
    name: str
    form: str
    direction: int = 0  # 1 if more is better, -1 if less is, and 0 if lines are not ranked by it
    spread: bool = True  # whether its standard error is shown

    @property
    def header(self) -> str:
        return self.name + {1: " ↑", -1: " ↓", 0: ""}[self.direction]


ACCURACY = Metric("accuracy", "Accuracy (%)", ".2f", 1)
CLEAN = [ACCURACY, Metric("nll", "NLL", ".3f", -1), Metric("ece", "ECE", ".3f", -1)]
CORRUPTED = [metric._replace(column=f"corrupted_{metric.column}") for metric in CLEAN]
SCALED_NLL = Metric("scaled_nll", "Scaled NLL", ".3f", -1)


class Cells(NamedTuple):
    first: dict[str, Any]  # what the seeds share
    means: dict[str, float]  # over the seeds that did not diverge
    texts: dict[str, str]  # the same, with their standard errors
    sound: int
    diverged: int
    planned: int

    @property
    def name(self) -> LineName:
        return self.first["budget"], self.first["method"]

    @property
    def heading(self) -> str:
        return "Over budget" if self.first["over"] else f"Budget {self.first['budget']:g}"

    @property
    def seeds(self) -> str:
        unfinished = self.sound + self.diverged < self.planned
        return f"{self.sound}{f' of {self.planned}' * unfinished}{f' ({self.diverged} diverged)' * (self.diverged > 0)}"

    @property
    def absence(self) -> str:
        """What stands in place of figures that the line lacks."""
        return "not measured" if self.sound else "diverged" if self.diverged else "unfinished"

    def shared(self, column: str, form: str = "g") -> str:
        return figure(self.first[column], math.nan, form)


def over_seeds(rows: pd.DataFrame, metrics: Sequence[Metric], rank: bool = True) -> Iterator[Cells]:
    """A line for each budget and method, by budget, with those that exceed theirs last.

    A figure that some sound seed lacks is left out, or the line would compare other seeds in each cell.
    """
    columns = [metric.column for metric in metrics]
    rows = rows[[*NAMING, *TRAINING, "seed", "ok", "status", "scored_images", *columns]]
    rows = rows.sort_values(["over", "budget"], kind="stable")
    line = rows.groupby(["budget", "method"], sort=False).ngroup()
    figures, sound = rows[columns].where(rows["ok"], axis=0).groupby(line), rows["ok"].groupby(line).sum()
    means = figures.mean().where(figures.count().eq(sound, axis=0))
    diverged = (rows["status"] == "diverged").groupby(line)
    whole = rows.assign(**{column: rows[column].where(line.map(means[column].notna())) for column in columns})
    rivals = ranked(whole)
    best = {m.column: leaders(rivals, m.column, m.direction) if rank and m.direction else set() for m in metrics}
    frames = rows[~line.duplicated()], means, figures.sem()
    for first, mean, error, *counts in zip(
        *(frame.to_dict("records") for frame in frames), sound, diverged.sum(), diverged.size(), strict=True
    ):
        texts = {}
        for column, _, form, _, spread in metrics:
            text = figure(mean[column], error[column] if spread else math.nan, form)
            texts[column] = Bold(text) if (first["budget"], first["method"]) in best[column] else text
        yield Cells(first, mean, texts, *counts)


def figure(mean: float, error: float, form: str) -> str:
    """One seed has no spread, and none is shown."""
    if math.isnan(mean):
        return ""
    if mean >= 1e4 and form == ".3f":  # the NLL of a run that all but diverged
        form = ".1e"
    return f"{mean:{form}}" + ("" if math.isnan(error) else f" ± {error:{form.removeprefix('+z')}}")


def grouped(lines: Sequence[Cells], rows: Sequence[list[str]]) -> dict[str, list[list[str]]]:
    groups: dict[str, list[list[str]]] = {}
    for line, row in zip(lines, rows, strict=True):
        groups.setdefault(line.heading, []).append(row)
    return groups
