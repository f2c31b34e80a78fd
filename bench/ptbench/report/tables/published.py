"""Measured figures beside published ones, for the rows that follow a protocol of the paper."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ptbench.paper import SUITES
from ptbench.paper.published import published
from ptbench.report.document import Table
from ptbench.report.tables.cells import CLEAN, CORRUPTED, Cells, Metric, figure, over_seeds
from ptbench.report.wording import listed, protocol, setting_name

CONTROLS = "No published figure for this protocol"
QUOTED = "Quoted only: not run here"
BESIDE = ["Published", "Difference"]


def published_tables(summary: pd.DataFrame) -> list[Table]:
    """One for each table or figure of the paper, data set and model, and one more for corrupted images."""
    following, theirs = summary[summary["follows"] != ""], published()
    suites = following["follows"].map(lambda follows: follows.partition("/")[0])
    tables = []
    for (suite, dataset, model), rows in following.groupby([suites, "dataset", "model"], sort=False):
        lines = theirs[(theirs["suite"] == suite) & (theirs["dataset"] == dataset) & (theirs["model"] == model)]
        title = f"{SUITES.get(suite, suite)} of the paper, measured and published: {setting_name(dataset, model)}"
        tables.append(_table(title, rows, lines, CLEAN))
        if rows["corrupted_accuracy"].notna().any() and lines["corrupted_accuracy"].notna().any():
            lines = lines[lines["corrupted_accuracy"].notna()]
            tables.append(_table(f"{title}, corrupted", rows, lines, CORRUPTED))
    return tables


def _table(title: str, rows: pd.DataFrame, lines: pd.DataFrame, metrics: list[Metric]) -> Table:
    compared = [metric for metric in metrics if lines[metric.column].notna().any()]
    shown = [metric for metric in metrics if metric in compared or metric in metrics[:2]]
    measured = list(over_seeds(rows, shown, rank=False))
    groups: dict[str, list[list[str]]] = {}
    notes: dict[str, list[str]] = {}
    for heading, ours, line in _pairs(measured, lines):
        named = ours.first if ours else line
        cells = [named["method"], f"{named['epochs']:g}", ours.seeds if ours else ""]
        for metric in shown:
            cells += _cells(metric, ours, line)[: 3 if metric in compared else 1]
        if not ours or not ours.sound:
            cells[3] = "diverged" if ours else "quoted" if heading == QUOTED else "not measured"
        groups.setdefault(heading, []).append(cells)
        if pd.notna(line.get("note")):
            notes.setdefault(line["note"], []).append(named["method"])
    headers = ["Method", "Epochs", "Seeds"]
    for metric in shown:
        headers += [metric.header, *BESIDE * (metric in compared)]
    sentences = [
        protocol(rows),
        "A figure after ± is a standard error, and a difference is measured less published.",
        *["The published rows mix different sets of corruptions."] * (metrics is CORRUPTED),
        *["Published figures are read from the plot."] * bool(lines["panel"].notna().any()),
        *(f"For {_named(labels)}, {note}." for note, labels in notes.items()),
    ]
    return Table(title=title, caption=" ".join(sentences), headers=headers, groups=groups, attached=BESIDE)


def _pairs(measured: list[Cells], lines: pd.DataFrame) -> Iterator[tuple[str, Cells | None, dict[str, Any]]]:
    """A heading, our line and theirs. A source of which nothing is measured is left out."""
    followed, quoted = {each.first["follows"] for each in measured}, lines["follows"].isna()
    for source, of_source in lines[~quoted].groupby("source", sort=False):
        if followed & set(of_source["follows"]):
            for line in of_source.to_dict("records"):
                ours: list[Cells | None] = [each for each in measured if each.first["follows"] == line["follows"]]
                yield from ((source, each, line) for each in ours or [None])
    yield from ((CONTROLS, each, {}) for each in measured if each.first["follows"] not in set(lines["follows"]))
    yield from ((QUOTED, None, line) for line in lines[quoted].to_dict("records"))


def _cells(metric: Metric, ours: Cells | None, line: dict[str, Any]) -> list[str]:
    nothing = float("nan")
    theirs = line.get(metric.column, nothing)
    difference = ours.means[metric.column] - theirs if ours else nothing
    return [
        ours.texts[metric.column] if ours else "",
        figure(theirs, line.get(f"{metric.column}_se", nothing), metric.form),
        figure(difference, nothing, f"+z{metric.form}"),
    ]


def _named(labels: list[str]) -> str:
    """Many points of a sweep go by its name."""
    return listed(labels if len(labels) <= 2 else (label.partition("[")[0] for label in labels))
