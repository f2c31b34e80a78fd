"""Result rows with filler for figures, for suites that would take years to train."""

import itertools

import numpy as np

from ptbench.report.frames import OPTIONAL_NUMBERS
from ptbench.results.csv_files import (
    CURVE_COLUMNS,
    PREDICTION_COLUMNS,
    SUMMARY_COLUMNS,
    Result,
    write_lines,
)
from ptbench.results.predictions import prediction_columns

RANDOM = np.random.default_rng(0)
PREDICTIONS = [
    prediction_columns(np.log(RANDOM.dirichlet([0.2] * 10, 10_000)), RANDOM.integers(10, size=10_000)) for _ in range(7)
]
USUAL = dict.fromkeys([*SUMMARY_COLUMNS, *OPTIONAL_NUMBERS], "1") | {
    **{"optimizer": "nesterov", "status": "ok", "evaluate_on": "test", "scored_images": 10_000, "note": ""},
    **{"reference": "single", "tuning_epochs": ""},
}


def filled(**cells):
    """A row with every column, 20 points of progress, and predictions."""
    budget, members = cells["budget"], 1 if cells["kind"] == "single" else 4
    nll, ece, disagreement = RANDOM.uniform(size=3).round(6)
    line = USUAL | cells | {"accuracy": round(RANDOM.normal(90, 1), 2), "nll": nll, "ece": ece, "scaled_nll": nll}
    line |= {"epochs": budget, "members": members, "disagreement": disagreement if members > 1 else ""}
    line |= {"train_flops": budget * 10**15, "train_seconds": round(budget * RANDOM.uniform(4, 5), 3)}
    point = {column: line[column] for column in (*CURVE_COLUMNS, "scaled_nll")}
    curve = [point | {"epochs": budget * step / 20, "members": max(step - 20 + members, 0)} for step in range(1, 21)]
    name = {column: line[column] for column in PREDICTION_COLUMNS if column in line}
    return Result(line, curve, name | PREDICTIONS[RANDOM.integers(len(PREDICTIONS))])


def write_results(folder, models, labels, budgets, seeds):
    """Beside the single model, the labels are a sweep of two keys."""
    kinds = {"single": "single"} | {
        f"prune_tune[sparsity={number % 10 / 10},tuning_lr={(number // 10 + 1) / 1000}]": "prune_tune"
        for number in range(labels - 1)
    }
    results = [
        filled(dataset="cifar10", model=f"wrn_16_{width}", method=label, kind=kinds[label], budget=20 * step, seed=seed)
        for width, label, step, seed in itertools.product(
            range(1, models + 1), kinds, range(1, budgets + 1), range(seeds)
        )
    ]
    folder.mkdir(parents=True)
    write_lines(folder / "summary.csv", SUMMARY_COLUMNS, [each.summary for each in results])
    write_lines(folder / "curves.csv", CURVE_COLUMNS, [point for each in results for point in each.curve])
    write_lines(folder / "predictions.csv", PREDICTION_COLUMNS, [each.predictions for each in results])


# Each has 10,000 rows: so many models, labels, budgets and seeds.
SHAPES = {"sweep": (2, 250, 2, 10), "labels": (1, 10_000, 1, 1), "models": (100, 10, 2, 5), "seeds": (1, 2, 2, 2500)}
