"""Rows that differ in their optimizer, side by side."""

import pandas as pd

from ptbench.report.document import Table
from ptbench.report.frames import SETTING, finished
from ptbench.report.labels import families
from ptbench.report.tables.captions import caption, tuning
from ptbench.report.tables.cells import ACCURACY, over_seeds
from ptbench.report.tables.scores import rate
from ptbench.report.wording import other_seeds, setting_name


def crossed_tables(summary: pd.DataFrame) -> list[Table]:
    """One for each data set and model on which some method other than a single model has several optimizers."""
    tables, family = [], families(summary)
    for (dataset, model), rows in summary.assign(family=summary["method"].map(family)).groupby(SETTING, sort=False):
        ensembles = _with_several_optimizers(rows[rows["kind"] != "single"])
        optimizers = list(ensembles["optimizer"].unique())
        shown = _with_several_optimizers(rows[rows["optimizer"].isin(optimizers)])
        if finished(shown).empty:
            continue
        lines = list(over_seeds(shown, [ACCURACY]))
        most = max(line.sound + line.diverged for line in lines)
        cells: dict[tuple[str, str, float], dict[str, list[str]]] = {}
        for line in lines:
            accuracy = line.texts["accuracy"] or line.absence
            if line.sound:
                accuracy = type(accuracy)(accuracy + other_seeds(line.sound, most))
            place = cells.setdefault((line.heading, family[line.first["method"]], line.first["budget"]), {})
            place[line.first["optimizer"]] = [accuracy, rate(line), line.shared("epochs")]
        groups: dict[str, list[list[str]]] = {}
        for (heading, name, _), each in cells.items():
            figures = [cell for optimizer in optimizers for cell in each.get(optimizer, ["", ""])[:2]]
            epochs = ", ".join(dict.fromkeys(filter(None, (cell[2] for cell in each.values()))))
            groups.setdefault(heading, []).append([name, epochs, *figures])
        tables.append(
            Table(
                title=f"Methods by optimizer: {setting_name(dataset, model)}",
                caption=f"Accuracy (%) under each optimizer, and its rate. {caption(shown, lines, tuning(shown))}",
                headers=["Method", "Epochs", *(header for name in optimizers for header in (f"{name} ↑", "Rate"))],
                groups=groups,
                attached=["Rate"],
            )
        )
    return tables


def _with_several_optimizers(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.groupby("family")["optimizer"].transform("nunique") > 1]
