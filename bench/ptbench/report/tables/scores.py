"""The main tables: each method's or optimizer's scores, and its difference from the reference."""

import math
from collections.abc import Callable

import pandas as pd

from ptbench.report.contests import Contest, Difference
from ptbench.report.document import Table
from ptbench.report.frames import finished, is_true
from ptbench.report.labels import with_optimizer
from ptbench.report.tables.captions import caption, tuning
from ptbench.report.tables.cells import CLEAN, Cells, grouped, over_seeds
from ptbench.report.wording import other_seeds, sentences

INTERVAL = "95% interval"
DIGIT_SPACE = "\N{FIGURE SPACE}"

Columns = dict[str, Callable[[Cells], str]]


def rate(line: Cells) -> str:
    return line.shared("lr") + " (edge)" * is_true(line.first["lr_at_edge"])


def score_table(contest: Contest) -> Table:
    rows, lines = contest.rows, list(over_seeds(contest.rows, CLEAN))
    columns = _naming_columns(contest.subject, rows) | {"Seeds": lambda line: line.seeds}
    compared = _difference_columns(contest)
    cells = [
        [
            *(cell(line) for cell in columns.values()),
            *(line.texts.values() if line.sound else [line.absence, "", ""]),
            *(cell(line) if line.name in contest.differences else "" for cell in compared.values()),
        ]
        for line in lines
    ]
    return Table(
        title=contest.title,
        caption=caption(
            rows,
            lines,
            _explanation(contest, list(compared)),
            tuning(rows),
            "Tuning" in columns and "Tuning is the epochs of those trials, spent once and outside the budget.",
        ),
        headers=[*columns, *(metric.header for metric in CLEAN), *compared],
        groups=grouped(lines, cells),
        attached=list(compared)[1:],
    )


def _naming_columns(subject: str, rows: pd.DataFrame) -> Columns:
    columns: Columns
    if subject == "Methods":
        columns = {
            "Method": lambda line: line.first["method"],
            "Members": lambda line: line.shared("members"),
            "Epochs": lambda line: line.shared("epochs"),
        }
    else:
        columns = {
            "Optimizer": lambda line: with_optimizer(line.first["method"], line.first["optimizer"]),
            "Rate": rate,
            "Decay": lambda line: line.shared("weight_decay"),
        }
        if finished(rows)["batch_size"].nunique() > 1:
            columns["Updates"] = lambda line: line.shared("updates", ",.0f")
    if rows["tuning_epochs"].notna().any():
        columns |= {"Rate": rate, "Tuning": lambda line: line.shared("tuning_epochs", ",.0f")}
    return columns


def _difference_columns(contest: Contest) -> Columns:
    """Those in which some line has a figure."""
    found, columns = contest.differences, Columns()

    def difference(line: Cells) -> str:
        each = found[line.name]
        return f"{each.mean:+z.2f}{'*' * each.real}{other_seeds(each.pairs, line.sound)}"

    if found:
        columns[f"vs {contest.reference}"] = difference
    if highs := [f"{each.mean + each.margin:+z.2f}" for each in found.values() if each.pairs > 1]:
        width = max(map(len, highs))
        columns[INTERVAL] = lambda line: _interval(found[line.name], width)
    if not all(math.isnan(each.noise) for each in found.values()):
        columns[f"{contest.rows['evaluate_on'].iloc[0].capitalize()} noise"] = lambda line: (
            "" if math.isnan(noise := found[line.name].noise) else f"±{noise:.2f}"
        )
    return columns


def _interval(difference: Difference, width: int) -> str:
    low, high = (f"{difference.mean + side * difference.margin:+.2f}" for side in (-1, 1))
    return f"[{low}, {high.rjust(width, DIGIT_SPACE)}]" if difference.pairs > 1 else ""


def _explanation(contest: Contest, headers: list[str]) -> str:
    if not headers:
        return ""
    tested = sum(each.pairs > 1 for each in contest.differences.values())
    return sentences(
        f"The column {headers[0]} is the difference in accuracy, paired by seed.",
        tested
        and f"Its interval is {f'Holm-corrected for the {tested:,} comparisons' if tested > 1 else 'over seeds'}, "
        "and a star marks one that excludes 0.",
        headers[-1].endswith(" noise")
        and len(headers) > 1
        and f"{headers[-1]} is how far other images could move it (95%, paired bootstrap).",
    )
