"""Accuracy against cost, from the ends of separate budgets; and progress inside the largest, which is no such thing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from ptbench.report.clocks import clock_name, clocks
from ptbench.report.contests import Contest
from ptbench.report.figures.lines import Axis, accuracy_axis, line_panel, means, stacked
from ptbench.report.figures.sheets import Panel, Plot
from ptbench.report.figures.styles import Styles
from ptbench.report.frames import LABEL, LINE

BANDS = "Points are means over seeds, and with several seeds a band or bar spans one standard error each way."
ENDS = (
    "Each point is the end of a separately scheduled budget, at the cost that it is charged. "
    f"Single points of equal cost stand side by side. {BANDS}"
)

EPOCHS_SO_FAR = Axis("epochs", "Epochs trained so far")


def cost_plots(contests: Sequence[Contest], styles: Styles) -> list[Plot]:
    def panel(contest: Contest, rows: pd.DataFrame, x: Axis, more: str = "") -> Panel:
        # Along the cost, so that a sweep whose points differ in it is a line, and not a range.
        steps = means(rows, "epochs", x.column, "accuracy", styles.crowds)
        return line_panel(contest.title + more, steps, x, accuracy_axis(rows), styles.of)

    def epochs(contest: Contest) -> Iterator[Panel]:
        if len(rows := contest.rows[contest.rows["ok"]]):
            yield panel(contest, rows, Axis("epochs", "Training cost (epochs)", log=True, measured=True))

    def flops(contest: Contest) -> Iterator[Panel]:
        # An optimizer's own arithmetic is not counted, so beside the methods' figure theirs would say nothing new.
        if len(rows := contest.rows[contest.rows["ok"]]) and contest.subject == contests[0].subject:
            power = int(np.clip(np.log10(max(rows["train_flops"].min(), 1)) // 3, 2, 6))
            x = Axis("scaled", f"Training cost ({'MGTPE'[power - 2]}FLOPs, as executed)", log=True, measured=True)
            yield panel(
                contest, rows.assign(scaled=[float(f"{each / 1000**power:.3g}") for each in rows["train_flops"]]), x
            )

    def seconds(contest: Contest) -> Iterator[Panel]:
        for rows in clocks(contest.rows):
            yield panel(
                contest, rows, Axis("train_seconds", "Training time (seconds)", log=True), f"\n{clock_name(rows)}"
            )

    timing = "Seconds are of training steps alone, and a panel holds only rows with the same hardware and workers."
    return [
        Plot("accuracy_vs_epochs", "Accuracy against epochs", ENDS, by_subject(contests, epochs)),
        Plot("accuracy_vs_flops", "Accuracy against FLOPs", ENDS, by_subject(contests, flops)),
        Plot("accuracy_vs_seconds", "Accuracy against seconds", f"{ENDS} {timing}", by_subject(contests, seconds)),
    ]


def progress_plot(contests: Sequence[Contest], styles: Styles) -> Plot:
    def panels(contest: Contest) -> Iterator[Panel]:
        if len(points := contest.curves.merge(largest_budgets(contest.rows[~contest.rows["over"]]))):
            steps = means(points, "epochs", "epochs", "accuracy", styles.crowds)
            yield line_panel(contest.title, steps, EPOCHS_SO_FAR, accuracy_axis(contest.rows), styles.of)

    return Plot(
        "progress",
        "Training progress",
        "Inside the largest budget: the network in training until the first member is finished, and then the ensemble "
        "of the finished members. A run that is halfway has not lowered its rate yet, so these points say nothing "
        f"about cost. Methods that share a run overlap, and rows over budget are left out. {BANDS}",
        by_subject(contests, panels),
    )


def largest_budgets(rows: pd.DataFrame) -> pd.DataFrame:
    """The line of each label that has its largest budget and a sound seed."""
    return rows.loc[rows["ok"], LINE].groupby(LABEL, as_index=False, sort=False).max()


def by_subject(contests: Sequence[Contest], panels: Callable[[Contest], Iterable[Panel]]) -> Iterator[list[Panel]]:
    """Methods and optimizers never share a file, since they have different legends."""
    for _, alike in groupby(contests, lambda contest: contest.subject):
        yield from stacked(panel for contest in alike for panel in panels(contest))
