"""The CSV files as checked data frames."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ptbench.errors import BadInput
from ptbench.results.csv_files import CURVE_COLUMNS, ROW_NAME, SUMMARY_COLUMNS, TRIAL_COLUMNS, read_lines

SCORES = ("accuracy", "nll", "ece")
OF_TRAINING = ("train_accuracy", "train_nll", "gap", "parameter_distance")
OPTIONAL_NUMBERS = (
    *(*OF_TRAINING, "tuning_epochs"),
    *("brier", "scaled_nll", "member_accuracy", "disagreement", "pairwise_kl", "mask_distance"),
    *("corrupted_accuracy", "corrupted_nll", "corrupted_ece", "train_flops_masked_free", "inference_flops_masked_free"),
)
NUMBERS = ("budget", "seed", "members", "epochs", "lr", "weight_decay", "train_images", "scored_images", "suite_rows")


def read_summary(folder: Path, more_numbers: Sequence[str] = ()) -> pd.DataFrame:
    """`more_numbers` names the columns that the caller needs as numbers, beyond those that a report does."""
    path = folder / "summary.csv"
    if not path.is_file():
        raise BadInput(f"{path} does not exist; give the folder of one suite's results, such as results/demo")
    numbers = (*NUMBERS, "updates", "train_flops", "inference_flops", *more_numbers)
    summary = _frame(path, SUMMARY_COLUMNS, numbers, optional=["execution", "follows", "lr_at_edge", *OPTIONAL_NUMBERS])
    _require(summary["status"].isin(["ok", "diverged"]), path, "has a status other than ok or diverged")
    _require(~summary.duplicated(list(ROW_NAME)), path, "repeats an earlier row's method, budget and seed")
    summary["ok"] = summary["status"] == "ok"
    _require(~summary["ok"] | summary[list(SCORES)].notna().all(axis=1), path, "is ok but lacks a score")
    return summary


def read_curves(folder: Path) -> pd.DataFrame:
    return _frame(folder / "curves.csv", CURVE_COLUMNS, NUMBERS, optional=OF_TRAINING)


def read_trials(folder: Path) -> pd.DataFrame:
    trials = _frame(folder / "trials.csv", TRIAL_COLUMNS, NUMBERS)
    return trials.assign(chosen=trials["chosen"].map(is_true).astype(bool))


def is_true(cell: str) -> bool:
    """A spreadsheet saves True as TRUE."""
    return cell.lower() == "true"


def _frame(path: Path, columns: Sequence[str], numeric: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    frame = pd.DataFrame(read_lines(path, columns), columns=[*columns, *optional], dtype=object).fillna("")
    for column in (each for each in frame.columns if each in (*numeric, *SCORES, *OPTIONAL_NUMBERS)):
        numbers = pd.to_numeric(frame[column], errors="coerce")
        may_be_empty = (frame[column] == "") & (column not in numeric)
        _require(numbers.notna() | may_be_empty, path, f"has no number in {column}; write it like 12.5")
        frame[column] = numbers
    return frame


def _require(holds: pd.Series, path: Path, problem: str) -> None:
    if not holds.all():
        raise BadInput(f"{path}: row {holds.to_numpy().argmin() + 1} {problem}")
