"""From the rows of several seeds to the cells of one line of a table."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ptbench.report.contests import LineName
from ptbench.report.document import Bold
from ptbench.report.statistics import mean_and_error, unbeaten

NAMING = ["method", "budget", "epochs", "members", "optimizer", "over", "follows"]
TRAINING = ["lr", "lr_at_edge", "weight_decay", "updates", "tuning_epochs"]
COUNTING = ["seed", "ok", "status", "ranked", "scored_images"]

WRITTEN_STEP = 1e-6  # the CSV files have six decimals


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
    rows = rows[[*NAMING, *TRAINING, *COUNTING, *(metric.column for metric in metrics)]]
    rows = rows.sort_values(["over", "budget"], kind="stable")
    line, (seed, seeds) = rows.groupby(["budget", "method"], sort=False).ngroup().to_numpy(), rows["seed"].factorize()
    ok, firsts = rows["ok"].to_numpy(), rows.iloc[np.unique(line, return_index=True)[1]]
    sound, diverged = (np.bincount(line, which).astype(int) for which in (ok, rows["status"] == "diverged"))
    ranked = np.bincount(line, rows["ranked"]) > 0
    means, texts = {}, {}
    for column, _, form, direction, spread in metrics:
        scores = np.full((len(firsts), len(seeds)), np.nan)
        scores[line[ok], seed[ok]] = rows[column].to_numpy()[ok]
        scores[(~np.isnan(scores)).sum(axis=1) < sound] = np.nan
        means[column], errors = mean_and_error(scores)
        texts[column] = [
            figure(mean, error if spread else math.nan, form) for mean, error in zip(means[column], errors, strict=True)
        ]
        if rank and direction:
            step = 100 / firsts["scored_images"].iloc[0] if column.endswith("accuracy") else WRITTEN_STEP
            rivals = direction * np.where(ranked[:, None], scores.clip(max=1e100), np.nan)  # NLL can be infinite
            for place in np.flatnonzero(unbeaten(rivals, firsts["budget"].to_numpy(), step)).tolist():
                texts[column][place] = Bold(texts[column][place])
    counts = zip(sound.tolist(), diverged.tolist(), np.bincount(line).tolist(), strict=True)
    for place, (first, count) in enumerate(zip(firsts.to_dict("records"), counts, strict=True)):
        yield Cells(first, {key: means[key][place] for key in means}, {key: texts[key][place] for key in texts}, *count)


def figure(mean: float, error: float, form: str) -> str:
    """One seed has no spread, and none is shown."""
    if math.isnan(mean):
        return ""
    if mean >= 1e4 and form == ".3f":  # the NLL of a run that all but diverged
        form = ".1e"
    mean, error = round(float(mean), 9), round(float(error), 9)  # or the order of summing would decide a tie
    return f"{mean:{form}}" + ("" if math.isnan(error) else f" ± {error:{form.removeprefix('+z')}}")


def grouped(lines: Sequence[Cells], rows: Sequence[list[str]]) -> dict[str, list[list[str]]]:
    groups: dict[str, list[list[str]]] = {}
    for line, row in zip(lines, rows, strict=True):
        groups.setdefault(line.heading, []).append(row)
    return groups
