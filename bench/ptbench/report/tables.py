"""What the tables say, whatever they are written in."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

DATASET_NAMES = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100"}
DECIMALS = {"accuracy": 2, "nll": 3, "ece": 3}


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    caption: str
    headers: list[str]
    groups: list[list[list[str]]]  # the rows of cells that may be compared with each other


def setting_name(dataset: str, model: str) -> str:
    return f"{DATASET_NAMES.get(dataset, dataset)}, {model}"


def listed(values: Iterable[object]) -> str:
    names = [f"{value:g}" if isinstance(value, float) else str(value) for value in dict.fromkeys(values)]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def protocol(rows: pd.DataFrame) -> str:
    """The data, model, budgets and seeds of one data set's and model's rows."""
    first, budgets, seeds = rows.iloc[0], sorted(set(rows["budget"])), rows["seed"].nunique()
    return (
        f"{setting_name(first['dataset'], first['model'])}: trained on {first['train_images']:,} images and scored on "
        f"{first['scored_images']:,} {first['evaluate_on']} images at the last epoch; "
        f"budget{'s' * (len(budgets) > 1)} of {listed(budgets)} epoch{'s' * (budgets != [1])}; "
        f"{seeds} seed{'s' * (seeds > 1)}."
    )


def optimizer_name(line: pd.Series) -> str:
    label, optimizer = str(line["method"]), str(line["optimizer"])
    return label if optimizer in re.split(r"\W", label) else f"{label} ({optimizer})"


def method_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The ensembles, with the reference and the single models that use an ensemble's optimizer."""
    ensembles = summary["kind"] != "single"
    if not ensembles.any():
        return summary
    alike = summary["optimizer"].isin(summary.loc[ensembles, "optimizer"])
    return summary[alike | (summary["method"] == summary["reference"])]


def optimizer_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The single models, if they differ in their optimizer or some are missing from the table of methods."""
    singles = summary[summary["kind"] == "single"]
    all_shown = singles.index.isin(method_rows(summary).index).all()
    return singles[:0] if singles["optimizer"].nunique() < 2 and all_shown else singles


def method_tables(summary: pd.DataFrame) -> list[Table]:
    def cells(line: pd.Series) -> list[str]:
        return [line["method"], f"{line['members']:g}", f"{line['epochs']:g}"]

    return _tables("Methods", method_rows(summary), summary, ["Method", "Members", "Epochs"], cells)


def optimizer_tables(summary: pd.DataFrame) -> list[Table]:
    def cells(line: pd.Series) -> list[str]:
        return [optimizer_name(line), f"{line['lr']:g}", f"{line['weight_decay']:g}"]

    return _tables("Optimizers", optimizer_rows(summary), summary, ["Optimizer", "Rate", "Decay"], cells)


def _tables(
    subject: str,
    chosen: pd.DataFrame,
    summary: pd.DataFrame,
    headers: list[str],
    cells: Callable[[pd.Series], list[str]],
) -> list[Table]:
    """One table for each data set and model, with a group for each budget, and one for the rows that exceed theirs."""
    references = summary[summary["ok"] & (summary["method"] == summary["reference"]) & ~over_budget(summary)]
    pairing = ["dataset", "model", "budget", "seed"]
    chosen = chosen.merge(references[[*pairing, "accuracy"]], on=pairing, how="left", suffixes=("", "_reference"))
    chosen = chosen.assign(gain=chosen["accuracy"] - chosen["accuracy_reference"], over=over_budget(chosen))
    tables = []
    for (dataset, model), rows in chosen.groupby(["dataset", "model"], sort=False):
        reference = rows["reference"].iloc[0]
        compared = bool(rows["gain"].notna().any())
        groups: dict[float, list[list[str]]] = {}
        for (budget, _), seeds in rows.sort_values("budget", kind="stable").groupby(["budget", "method"], sort=False):
            first, sound = seeds.iloc[0], seeds[seeds["ok"]]
            row = [f"over {budget:g}" if first["over"] else f"{budget:g}", *cells(first)]
            row += [_mean(sound[column], decimals) for column, decimals in DECIMALS.items()]
            if compared:
                row.append("" if first["over"] or first["method"] == reference else _gain(sound["gain"].dropna()))
            diverged = len(seeds) - len(sound)
            row.append(f"{len(sound)} ({diverged} diverged)" if diverged else str(len(sound)))
            groups.setdefault(float("inf") if first["over"] else budget, []).append(row)
        tables.append(
            Table(
                title=f"{subject}: {setting_name(dataset, model)}",
                caption=_caption(rows, compared),
                headers=["Budget", *headers, "Accuracy (%)", "NLL", "ECE", *[f"vs {reference}"] * compared, "Seeds"],
                groups=[groups[budget] for budget in sorted(groups)],
            )
        )
    return tables


def over_budget(rows: pd.DataFrame) -> pd.Series:
    return rows["epochs"] > rows["budget"]


def _caption(rows: pd.DataFrame, compared: bool) -> str:
    sentences = [protocol(rows)]
    if rows["seed"].nunique() > 1:
        sentences.append("Cells are the mean ± its standard error over seeds.")
    if compared:
        sentences.append(f"'vs {rows['reference'].iloc[0]}' is the difference in accuracy, paired by seed.")
    if rows["over"].any():
        sentences.append("Rows marked 'over' cost more than their budget and are not comparable with the others.")
    return " ".join(filter(None, [*sentences, rows["note"].iloc[0]]))


def _mean(values: pd.Series, decimals: int) -> str:
    if values.empty:
        return "diverged"
    mean = f"{values.mean():.{decimals}{'f' if values.mean() < 1e4 else 'e'}}"
    return f"{mean} ± {values.sem():.{decimals}{'f' if values.sem() < 1e4 else 'e'}}" if len(values) > 1 else mean


def _gain(values: pd.Series) -> str:
    if values.empty:
        return ""
    return f"{values.mean():+z.2f}" + (f" ± {values.sem():.2f}" if len(values) > 1 else "")
