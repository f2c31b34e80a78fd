"""What the tables say, whatever they are written in."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ptbench.report.cells import Cells, figure, over_seeds
from ptbench.report.frames import is_true

DATASET_NAMES = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100"}

TUNING_COLUMN = "Tuning is the epochs of those trials, spent once for all seeds and outside the budget."


class Metric(NamedTuple):
    column: str
    header: str
    form: str


CLEAN = [Metric("accuracy", "Accuracy (%)", ".2f"), Metric("nll", "NLL", ".3f"), Metric("ece", "ECE", ".3f")]
CORRUPTED = [metric._replace(column=f"corrupted_{metric.column}") for metric in CLEAN]


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    caption: str
    headers: list[str]
    groups: dict[str, list[list[str]]]  # rows of cells by heading; the first cell is a label and the rest are figures


def setting_name(dataset: str, model: str) -> str:
    return f"{DATASET_NAMES.get(dataset, dataset)}, {model}"


def listed(values: Iterable[object]) -> str:
    names = [f"{value:g}" if isinstance(value, float) else str(value) for value in dict.fromkeys(values)]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def protocol(rows: pd.DataFrame) -> str:
    """The data, model, budgets and seeds of one data set's and model's rows."""
    first, budgets, seeds = rows.iloc[0], sorted(set(rows["budget"])), rows["seed"].nunique()
    return (
        f"{setting_name(first['dataset'], first['model'])}: trained on {first['train_images']:,.0f} images "
        f"and scored on {first['scored_images']:,.0f} {first['evaluate_on']} images at the last epoch; "
        f"budget{'s' * (len(budgets) > 1)} of {listed(budgets)} epoch{'s' * (budgets != [1])}; "
        f"{seeds} seed{'s' * (seeds > 1)}."
    )


def optimizer_name(line: Mapping[str, Any]) -> str:
    label, optimizer = str(line["method"]), str(line["optimizer"])
    return label if naming(optimizer).search(label) else f"{label} ({optimizer})"


def naming(optimizer: str) -> re.Pattern[str]:
    """Finds an optimizer's name as a word of a label, with the separator before it."""
    return re.compile(rf"(^|[\W_]){re.escape(optimizer)}(?![^\W_])", re.IGNORECASE)


def rate(line: Mapping[str, Any]) -> str:
    return f"{line['lr']:g}" + " (edge)" * is_true(line["lr_at_edge"])


def method_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The ensembles, with the reference and the single models that use an ensemble's optimizer."""
    ensembles = summary["kind"] != "single"
    if not ensembles.any():
        return summary if summary["optimizer"].nunique() < 2 else summary[:0]
    alike = summary["optimizer"].isin(summary.loc[ensembles, "optimizer"])
    return summary[alike | (summary["method"] == summary["reference"])]


def optimizer_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The single models, if they differ in their optimizer or some are missing from the table of methods."""
    singles = summary[summary["kind"] == "single"]
    all_shown = singles.index.isin(method_rows(summary).index).all()
    return singles[:0] if singles["optimizer"].nunique() < 2 and all_shown else singles


Columns = dict[str, Callable[[Mapping[str, Any]], str]]
"""By header, the cell for a line's first row."""


def method_tables(summary: pd.DataFrame) -> list[Table]:
    rows = method_rows(summary)
    columns: Columns = {
        "Method": lambda line: line["method"],
        "Members": lambda line: f"{line['members']:g}",
        "Epochs": lambda line: f"{line['epochs']:g}",
    }
    return _tables("Methods", rows, summary, columns | _tuning_columns(rows))


def optimizer_tables(summary: pd.DataFrame) -> list[Table]:
    rows = optimizer_rows(summary)
    columns: Columns = {"Optimizer": optimizer_name, "Rate": rate, "Decay": lambda line: f"{line['weight_decay']:g}"}
    if rows["batch_size"].nunique() > 1:
        columns["Updates"] = lambda line: f"{line['updates']:,.0f}"
    return _tables("Optimizers", rows, summary, columns | _tuning_columns(rows))


def _tuning_columns(rows: pd.DataFrame) -> Columns:
    if rows["tuning_epochs"].isna().all():
        return {}
    return {"Rate": rate, "Tuning": lambda line: figure(line["tuning_epochs"], float("nan"), ",.0f")}


def _tables(subject: str, chosen: pd.DataFrame, summary: pd.DataFrame, columns: Columns) -> list[Table]:
    """One table for each data set and model, with a group for each budget, and one for the rows that exceed theirs."""
    chosen = summary.assign(gain=_gains(summary)).loc[chosen.index]
    tables = []
    for (dataset, model), rows in chosen.groupby(["dataset", "model"], sort=False):
        lines = list(
            over_seeds(
                by_budget(rows), {metric.column: metric.form for metric in CLEAN} | {"gain": "+z.2f"}, paired="gain"
            )
        )
        compared = bool(rows["gain"].notna().any())
        uneven = {line.sound for line in lines} != {rows["seed"].nunique()}  # else the caption has the count
        groups: dict[str, list[list[str]]] = {}
        for line in lines:
            row = [cell(line.first) for cell in columns.values()]
            row += [line.texts[metric.column] or "diverged" for metric in CLEAN]
            groups.setdefault(budget_heading(line), []).append(
                row + [line.texts["gain"]] * compared + [line.seeds] * uneven
            )
        versus = f"vs {rows['reference'].iloc[0]}"
        tables.append(
            Table(
                title=f"{subject}: {setting_name(dataset, model)}",
                caption=caption(rows, versus if compared else ""),
                headers=[*columns, *(metric.header for metric in CLEAN), *[versus] * compared, *["Seeds"] * uneven],
                groups=groups,
            )
        )
    return tables


def by_budget(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(over=_over_budget(rows)).sort_values(["over", "budget"], kind="stable")


def budget_heading(line: Cells) -> str:
    return "Over budget" if line.first["over"] else f"Budget {line.first['budget']:g}"


def _gains(summary: pd.DataFrame) -> pd.Series:
    """Each row's accuracy less the reference's with the same seed, where both are within their budget."""
    accuracy = summary["accuracy"].where(summary["ok"] & ~_over_budget(summary))
    is_reference = summary["method"] == summary["reference"]
    pairs = accuracy.where(is_reference).groupby([summary[key] for key in ("dataset", "model", "budget", "seed")])
    return (accuracy - pairs.transform("first")).where(~is_reference)


def _over_budget(rows: pd.DataFrame) -> pd.Series:
    return rows["epochs"] > rows["budget"]


def caption(rows: pd.DataFrame, versus: str = "", tuning: str = TUNING_COLUMN) -> str:
    sentences = [protocol(rows)]
    if rows["seed"].nunique() > 1:
        sentences.append("Cells are the mean ± its standard error over seeds.")
    if rows["tuning_epochs"].notna().any():
        sentences.append(f"Tuned rates were chosen on validation images, with other seeds. {tuning}".strip())
    if rows["lr_at_edge"].map(is_true).any():
        sentences.append("A rate marked edge was the last of a grid at its largest size, so a better may lie beyond.")
    if versus:
        sentences.append(f"The column {versus} is the difference in accuracy, paired by seed.")
    if _over_budget(rows).any():
        sentences.append("Rows over budget are charged in full, and are not comparable with the others.")
    return " ".join(filter(None, [*sentences, rows["note"].iloc[0]]))
