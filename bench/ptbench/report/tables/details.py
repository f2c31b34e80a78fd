"""The further tables: the generalisation gap, calibration and diversity, corrupted images, and cost."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from ptbench.data.source import MOST_SEEN_IMAGES
from ptbench.report.clocks import clock_name, clocks
from ptbench.report.contests import method_rows
from ptbench.report.document import Table
from ptbench.report.frames import SETTING
from ptbench.report.tables.captions import caption
from ptbench.report.tables.cells import CORRUPTED, SCALED_NLL, Metric, grouped, over_seeds
from ptbench.report.wording import setting_name

SECONDS = Metric("train_seconds", "Seconds", ",.1f")


class Subject(NamedTuple):
    title: str
    metrics: list[Metric]
    explanation: str
    rows: Callable[[pd.DataFrame], pd.DataFrame] = method_rows


def _rows_with_a_gap(summary: pd.DataFrame) -> pd.DataFrame:
    """All the rows of each data set and model that has one."""
    return summary[summary.groupby(SETTING)["gap"].transform("count") > 0]


SUBJECTS = {
    "diversity": Subject(
        "Calibration and diversity",
        [
            Metric("brier", "Brier", ".3f", -1),
            SCALED_NLL,
            Metric("member_accuracy", "Member accuracy (%)", ".2f"),
            Metric("disagreement", "Disagreement", ".3f"),
            Metric("pairwise_kl", "KL", ".3f"),
            Metric("mask_distance", "Mask distance", ",.0f"),
        ],
        "Scaled NLL is after temperature scaling, each half of the images with the temperature fitted on the other. "
        "Disagreement and KL are means over pairs of members, and mask distance is a sum over them.",
    ),
    "corrupted": Subject(
        "Corrupted images",
        CORRUPTED,
        "Each figure is the mean over 15 corruptions of the test images, each at five severities.",
    ),
    "gap": Subject(
        "Generalisation gap",
        [
            Metric("train_accuracy", "Training (%)", ".2f"),
            Metric("accuracy", "Held out (%)", ".2f"),
            Metric("gap", "Gap", "z.2f"),
            Metric("train_nll", "Training NLL", ".3f"),
            Metric("nll", "Held-out NLL", ".3f"),
            Metric("parameter_distance", "Twins' distance", ".4f"),
        ],
        f"Training figures are from unaugmented training images, {MOST_SEEN_IMAGES:,} of them at most, in evaluation "
        "mode. The gap is the difference in accuracy.",
        rows=_rows_with_a_gap,
    ),
    "flops": Subject(
        "FLOPs and seconds",
        [
            Metric("train_flops", "Training", ".2e", spread=False),
            Metric("train_flops_masked_free", "Training, masked free", ".2e", spread=False),
            Metric("inference_flops", "Inference", ".2e", spread=False),
            Metric("inference_flops_masked_free", "Inference, masked free", ".2e", spread=False),
            SECONDS,
        ],
        "FLOPs of training and inference (one image, all members) are as executed: a masked weight costs as much as "
        "any other. Masked free is the paper's count, in which masked weights cost nothing.",
    ),
}


def detail_tables(summary: pd.DataFrame, subject: Subject) -> list[Table]:
    """One for each data set and model that has something to show. Columns with no figure are left out."""
    tables = []
    for (dataset, model), rows in subject.rows(summary).groupby(SETTING, sort=False):
        metrics, timing = [each for each in subject.metrics if rows[each.column].notna().any()], ""
        if SECONDS in metrics:
            timed = list(clocks(rows))
            if len(timed) == 1 and len(timed[0]) == rows["ok"].sum():
                timing = f"Seconds are of training steps, on {clock_name(timed[0])}."
            else:
                metrics.remove(SECONDS)
                timing = "Seconds are left out, since they are not all from one hardware and number of workers."
        if not metrics:
            continue
        lines = list(over_seeds(rows, metrics))
        cells = [[line.first["method"], line.shared("epochs"), line.seeds, *line.texts.values()] for line in lines]
        for line, row in zip(lines, cells, strict=True):
            row[3] = row[3] if any(row[3:]) else line.absence
        tables.append(
            Table(
                title=f"{subject.title}: {setting_name(dataset, model)}",
                caption=caption(rows, lines, subject.explanation, timing),
                headers=["Method", "Epochs", "Seeds", *(metric.header for metric in metrics)],
                groups=grouped(lines, cells),
            )
        )
    return tables
