"""Results folders written by hand, for the tests of reports."""

import numpy as np

from helpers import row
from ptbench.report.contests import contests
from ptbench.report.document import Bold
from ptbench.report.pooling import read_results
from ptbench.report.tables.scores import score_table
from ptbench.results.csv_files import (
    CURVE_COLUMNS,
    PREDICTION_COLUMNS,
    SUMMARY_COLUMNS,
    TRIAL_COLUMNS,
    UNFINISHED_COLUMNS,
    write_lines,
)
from ptbench.results.predictions import prediction_columns

ENSEMBLE = {"kind": "snapshot", "members": 4}
ROWS = [
    row("single", 0, 50),
    row("single", 1, 54),
    row("snapshot", 0, 51, **ENSEMBLE),
    row("snapshot", 1, 56, **ENSEMBLE),
    row("full", 0, 60, kind="independent", members=4, epochs=32),
    row("adam", 0, 49, optimizer="adam"),
    row("adam", 1, "", optimizer="adam", status="diverged"),
    row("sgd", 0, "", optimizer="sgd", status="diverged"),
]
LABELS = [
    *("a_b & 50%", "<b>", "x|y", "$x$", r"$\nope$", "=1+1", "'quoted", "_é", "NA", "1e3", "[x]", "*a*", "`b`", "a--b"),
    *("Erdős-Łoś", "ą þ", "β=0.9", '"q"', "#1 {z}~^", "<img src=x>", "&amp;", "1. one", "- item", "a[b=c]"),
]


def write(folder, rows=ROWS, curves=(), trials=(), predictions=(), unfinished=()):
    folder.mkdir(parents=True, exist_ok=True)
    write_lines(folder / "summary.csv", SUMMARY_COLUMNS, list(rows))
    write_lines(folder / "curves.csv", CURVE_COLUMNS, list(curves))
    write_lines(folder / "trials.csv", TRIAL_COLUMNS, list(trials))
    write_lines(folder / "predictions.csv", PREDICTION_COLUMNS, list(predictions))
    write_lines(folder / "unfinished.csv", UNFINISHED_COLUMNS, list(unfinished))
    return folder


def read(folder, *rows, **files):
    return read_results([write(folder, *rows, **files)])


def score_tables(results):
    """By subject, for results of one setting."""
    return {each.subject: score_table(each) for each in contests(results.summary, results.curves)}


def column(table, header):
    """By label, for a table of one budget."""
    return {cells[0]: cells[table.headers.index(header)] for cells in table.rows}


def bold(table, header):
    return [cells[0] for cells in table.rows if isinstance(cells[table.headers.index(header)], Bold)]


def seeds(method, accuracies, **changes):
    return [row(method, seed, accuracy, **changes) for seed, accuracy in enumerate(accuracies)]


def predicted(line, correct, confidence=0.9):
    """A line of predictions.csv, for two classes."""
    probabilities = np.stack(np.broadcast_arrays(confidence, 1 - confidence, correct)[:2], 1)
    return line | prediction_columns(np.log(probabilities), 1 - np.asarray(correct, int))


def write_everything(folder, labels):
    """Results that fill every kind of table and figure but the paper's, under these labels and a sweep."""
    random, rows, curves, trials = np.random.default_rng(0), [], [], []
    kinds = {"single": {}, "adam": {"optimizer": "adam"}, "full": {"kind": "independent", "members": 4}}
    kinds |= dict.fromkeys([*labels, "swept[sparsity=0.1]", "swept[sparsity=0.5]"], ENSEMBLE)
    for label, own in kinds.items():
        for budget, seed in ((budget, seed) for budget in (8, 16) for seed in range(3)):
            cost, members = budget * (4 if label == "full" else 1), own.get("members", 1)
            line = row(label, seed, round(40 + budget + random.normal(), 2), budget=budget, epochs=cost, **own)
            line |= {"note": labels[0], "reference": labels[-1], "scaled_nll": 0.5, "tuning_epochs": 40}
            line |= {"gap": 5, "train_nll": 0.1, "train_accuracy": 70, "corrupted_accuracy": 30, "member_accuracy": 40}
            line |= {"disagreement": random.uniform() if members > 1 else "", "train_flops": cost * 10**15}
            line |= {"parameter_distance": 0.5 if members == 1 else "", "suite_command": f"ptbench run {labels[0]}"}
            rows.append(line)
            curves += [line | {"epochs": cost * (n + 1) / (members + 1), "members": n} for n in range(members + 1)]
        trials += [line | {"seed": -1, "lr": rate, "chosen": rate == 0.1} for rate in (0.01, 0.1)]
    predictions = [predicted(line, random.uniform(size=2000) < 0.6, random.uniform(0.5, 1, 2000)) for line in rows]
    return write(folder, rows, curves, trials[:6], predictions)


def lines(axes):
    return [line.get_xydata().tolist() for line in axes.lines]
