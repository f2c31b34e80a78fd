"""The further tables: the generalisation gap, calibration and diversity, corrupted images, and FLOPs."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from ptbench.data.source import MOST_SEEN_IMAGES
from ptbench.report.cells import figure, over_seeds
from ptbench.report.tables import CORRUPTED, Table, budget_heading, by_budget, method_rows, protocol, setting_name


class Subject(NamedTuple):
    title: str
    columns: dict[str, tuple[str, str]]  # a header and a format, by the column of summary.csv
    explanation: str
    spread: bool = True  # whether standard errors are shown
    rows: Callable[[pd.DataFrame], pd.DataFrame] = method_rows


def _rows_with_a_gap(summary: pd.DataFrame) -> pd.DataFrame:
    """All the rows of each data set and model that has one."""
    return summary[summary.groupby(["dataset", "model"])["gap"].transform("count") > 0]


SUBJECTS = {
    "gap": Subject(
        "Generalisation gap",
        {
            "train_accuracy": ("Training (%)", ".2f"),
            "accuracy": ("Held out (%)", ".2f"),
            "gap": ("Gap", "z.2f"),
            "train_nll": ("Training NLL", ".3f"),
            "nll": ("Held-out NLL", ".3f"),
            "parameter_distance": ("Twins' distance", ".4f"),
        },
        f"Training figures are from unaugmented training images, {MOST_SEEN_IMAGES:,} of them at most, in evaluation "
        "mode. The gap is the difference in accuracy.",
        rows=_rows_with_a_gap,
    ),
    "diversity": Subject(
        "Calibration and diversity",
        {
            "brier": ("Brier", ".3f"),
            "scaled_nll": ("Scaled NLL", ".3f"),
            "member_accuracy": ("Member accuracy (%)", ".2f"),
            "disagreement": ("Disagreement", ".3f"),
            "pairwise_kl": ("KL", ".3f"),
            "mask_distance": ("Mask distance", ",.0f"),
        },
        "Scaled NLL is after temperature scaling, each half of the images with the temperature fitted on the other. "
        "Disagreement and KL are means over pairs of members, and mask distance is a sum over them.",
    ),
    "corrupted": Subject(
        "Corrupted images",
        {metric.column: (metric.header, metric.form) for metric in CORRUPTED},
        "Each figure is the mean over 15 corruptions of the test images, each at five severities.",
    ),
    "flops": Subject(
        "FLOPs",
        {
            "train_flops": ("Training", ".2e"),
            "train_flops_masked_free": ("Training, masked free", ".2e"),
            "inference_flops": ("Inference", ".2e"),
            "inference_flops_masked_free": ("Inference, masked free", ".2e"),
        },
        "Training and inference (one image, all members) are as executed: a masked weight costs as much as any other. "
        "Masked free is the paper's count, in which masked weights cost nothing.",
        spread=False,
    ),
}


def detail_tables(summary: pd.DataFrame, subject: Subject) -> list[Table]:
    """One for each data set and model that has something to show. Columns with no figure are left out."""
    tables = []
    for (dataset, model), rows in subject.rows(summary).groupby(["dataset", "model"], sort=False):
        columns = {name: style for name, style in subject.columns.items() if rows[name].notna().any()}
        if not columns:
            continue
        formats = {name: form for name, (_, form) in columns.items()}
        groups: dict[str, list[list[str]]] = {}
        for line in over_seeds(by_budget(rows), formats):
            means = [figure(line.means[name], float("nan"), form) for name, form in formats.items()]
            cells = list(line.texts.values()) if subject.spread else means
            if not any(cells):
                cells[0] = "not measured" if line.sound else "diverged"
            named = [line.first["method"], f"{line.first['epochs']:g}"]
            groups.setdefault(budget_heading(line), []).append(named + cells)
        tables.append(
            Table(
                title=f"{subject.title}: {setting_name(dataset, model)}",
                caption=" ".join(filter(None, [protocol(rows), subject.explanation, rows["note"].iloc[0]])),
                headers=["Method", "Epochs", *(header for header, _ in columns.values())],
                groups=groups,
            )
        )
    return tables
