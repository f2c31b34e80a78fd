"""Rows that differ in their optimizer, side by side."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ptbench.report.cells import over_seeds
from ptbench.report.tables import Table, budget_heading, by_budget, caption, naming, rate, setting_name


def families(summary: pd.DataFrame) -> dict[str, str]:
    """Each label without its optimizer: `pt_adam` and `pt[optimizer=sgd]` are both `pt`, and `adam` is its kind."""
    labels = summary.drop_duplicates("method")[["method", "kind", "optimizer"]]
    labels["family"] = [_family(line) for line in labels.to_dict("records")]
    # No two labels may take one place, or one place hold two kinds of method.
    clash = labels.duplicated(["family", "optimizer"]) | (
        labels["kind"] != labels.groupby("family")["kind"].transform("first")
    )
    return dict(zip(labels["method"], labels["family"].mask(clash, labels["method"]), strict=True))


def _family(line: Mapping[str, Any]) -> str:
    name, _, sweep = line["method"].partition("[")
    name = naming(line["optimizer"]).sub("", name, count=1).strip(" _-") or line["kind"]
    points = [
        point for point in sweep.removesuffix("]").split(",") if point not in ("", f"optimizer={line['optimizer']}")
    ]
    return f"{name}[{','.join(points)}]" if points else str(name)


def crossed_tables(summary: pd.DataFrame) -> list[Table]:
    """One for each data set and model on which some method other than a single model has several optimizers."""
    tables = []
    summary = summary.assign(family=summary["method"].map(families(summary)))
    for (dataset, model), rows in summary.groupby(["dataset", "model"], sort=False):
        ensembles = _with_several_optimizers(rows[rows["kind"] != "single"])
        optimizers = list(ensembles["optimizer"].unique())
        shown = _with_several_optimizers(rows[rows["optimizer"].isin(optimizers)])
        if shown.empty:
            continue
        cells: dict[tuple[str, str, float], dict[str, list[str]]] = {}
        for line in over_seeds(by_budget(shown), {"accuracy": ".2f"}):
            first, accuracy = line.first, line.texts["accuracy"] or "diverged"
            if line.sound not in (0, shown["seed"].nunique()):
                accuracy += f" ({line.sound} seed{'s' * (line.sound > 1)})"
            place = budget_heading(line), first["family"], first["epochs"]
            cells.setdefault(place, {})[first["optimizer"]] = [accuracy, rate(first)]
        groups: dict[str, list[list[str]]] = {}
        for (heading, family, epochs), each in cells.items():
            figures = [cell for optimizer in optimizers for cell in each.get(optimizer, ["", ""])]
            groups.setdefault(heading, []).append([family, f"{epochs:g}", *figures])
        tables.append(
            Table(
                title=f"Methods by optimizer: {setting_name(dataset, model)}",
                caption=f"Accuracy (%) under each optimizer, and its rate. {caption(shown, tuning='')}",
                headers=["Method", "Epochs", *(header for name in optimizers for header in (name, "Rate"))],
                groups=groups,
            )
        )
    return tables


def _with_several_optimizers(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.groupby("family")["optimizer"].transform("nunique") > 1]
