"""The CSV files as checked data frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ptbench.errors import BadInput
from ptbench.results.csv_files import (
    CURVE_COLUMNS,
    PREDICTION_COLUMNS,
    RESAMPLES,
    ROW_NAME,
    SUMMARY_COLUMNS,
    TRIAL_COLUMNS,
    UNFINISHED_COLUMNS,
    Line,
    read_lines,
)
from ptbench.results.metrics import ECE_BINS

SETTING = ["dataset", "model"]
LABEL = [*SETTING, "method"]
LINE = [*LABEL, "budget"]
ROW = list(ROW_NAME)

SCORES = ("accuracy", "nll", "ece")
OF_TRAINING = ("train_accuracy", "train_nll", "gap", "parameter_distance")
OPTIONAL_NUMBERS = (
    *(*OF_TRAINING, "tuning_epochs", "tuning_trials"),
    *("brier", "scaled_nll", "member_accuracy", "disagreement", "pairwise_kl", "mask_distance"),
    *("corrupted_accuracy", "corrupted_nll", "corrupted_ece", "train_flops_masked_free", "inference_flops_masked_free"),
)
OPTIONAL_TEXT = (
    *("execution", "follows", "lr_at_edge", "twin_run", "corrupted_data"),
    *("suite_command", "label_config", "model_code"),
)
NUMBERS = (
    *("budget", "seed", "members", "epochs", "lr", "weight_decay", "train_images", "scored_images", "suite_rows"),
    *("updates", "train_flops", "inference_flops", "train_seconds"),
)
LISTS = {"bin_images": ECE_BINS, "bin_correct": ECE_BINS, "bin_confidence": ECE_BINS, "resampled": RESAMPLES}


def read_summary(folder: Path) -> pd.DataFrame:
    path = folder / "summary.csv"
    if not path.is_file():
        raise BadInput(f"{path} does not exist; give the folder of one suite's results, such as results/demo")
    summary = _frame(path, SUMMARY_COLUMNS, optional=[*OPTIONAL_TEXT, *OPTIONAL_NUMBERS], others=True)
    _require(summary["status"].isin(["ok", "diverged"]), path, "has a status other than ok or diverged")
    _require(~summary.duplicated(list(ROW_NAME)), path, "repeats an earlier row's method, budget and seed")
    ok = summary["status"] == "ok"
    _require(~ok | summary[list(SCORES)].notna().all(axis=1), path, "is ok but lacks a score")
    for column, most in {"accuracy": 100, "ece": 1}.items():
        _require(~ok | summary[column].between(0, most), path, f"has an {column} outside 0 to {most}")
    return pd.concat([summary, ok.rename("ok")], axis=1)


def read_curves(folder: Path) -> pd.DataFrame:
    return _frame(folder / "curves.csv", CURVE_COLUMNS, optional=[*OF_TRAINING, "scaled_nll"])


def read_trials(folder: Path) -> pd.DataFrame:
    trials = _frame(folder / "trials.csv", TRIAL_COLUMNS)
    return trials.assign(chosen=trials["chosen"].map(is_true).astype(bool))


def read_unfinished(folder: Path) -> pd.DataFrame:
    return _frame(folder / "unfinished.csv", UNFINISHED_COLUMNS)


def read_predictions(folder: Path) -> pd.DataFrame:
    """Each cell of `LISTS` becomes an array."""
    path = folder / "predictions.csv"
    predictions = _frame(path, PREDICTION_COLUMNS)
    _require(~predictions.duplicated(list(ROW_NAME)), path, "repeats an earlier row's method, budget and seed")
    for column, length in LISTS.items():
        predictions[column] = predictions[column].map(_numbers)
        _require(predictions[column].map(len) == length, path, f"does not have {length} numbers in {column}")
    return predictions[[*ROW_NAME, *LISTS]]


def _numbers(cell: str) -> np.ndarray[tuple[int], np.dtype[np.float32]]:
    try:
        return np.array(cell.split(), np.float32)
    except ValueError:
        return np.empty(0, np.float32)


def finished(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that are sound or diverged. Pooling adds the others, which have a name and no figures."""
    return rows[rows["status"] != "unfinished"]


def row_name(row: Line) -> tuple[str, ...]:
    return tuple(row[key] if isinstance(row[key], str) else f"{row[key]:.12g}" for key in ROW_NAME)


def is_true(cell: str) -> bool:
    """A spreadsheet saves True as TRUE."""
    return cell.lower() == "true"


def _frame(path: Path, columns: Sequence[str], optional: Sequence[str] = (), others: bool = False) -> pd.DataFrame:
    """`others` keeps the file's further columns, in an order that does not depend on the file's."""
    lines, names = read_lines(path, columns), [*columns, *optional]
    names += sorted(lines[0].keys() - {*names, "", "ok"}) if others and lines else []
    frame = pd.DataFrame(lines, columns=names, dtype=object).fillna("")
    converted = {}
    for column in (each for each in names if each in (*NUMBERS, *SCORES, *OPTIONAL_NUMBERS)):
        numbers = converted[column] = pd.to_numeric(frame[column], errors="coerce").astype(float)
        usable = np.isfinite(numbers) if column in NUMBERS else numbers.notna() | (frame[column] == "")
        _require(usable, path, f"has no number in {column}; write it like 12.5")
    return frame.assign(**converted).copy()


def _require(holds: pd.Series, path: Path, problem: str) -> None:
    if not holds.all():
        raise BadInput(f"{path}: row {holds.to_numpy().argmin() + 1} {problem}")
