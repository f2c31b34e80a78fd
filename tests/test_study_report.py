"""The optimizer study's tables and figures."""

import pandas as pd
import pytest

from helpers import row
from ptbench.report.labels import families
from ptbench.report.tables.crossed import crossed_tables
from ptbench.report.tables.details import SUBJECTS, detail_tables
from reporting import lines, read, score_tables, write

TUNED = {"tuning_epochs": 43.2, "lr_at_edge": False}


@pytest.mark.parametrize(
    ("label", "optimizer", "family"),
    [
        ("adam", "adam", "single"),
        ("Adam-long", "adam", "long"),
        ("momentum_ema_no_decay", "momentum_ema", "no_decay"),
        ("pt_sgd_short", "sgd", "pt_short"),
        ("madam", "adam", "madam"),
        ("sgd[batch_size=8]", "sgd", "single[batch_size=8]"),
        ("mine[lr=0.1,optimizer=adam,eps=1]", "adam", "mine[lr=0.1,eps=1]"),
    ],
)
def test_a_family_is_a_label_without_its_optimizer(label, optimizer, family):
    assert families(pd.DataFrame([row(label, 0, 50, optimizer=optimizer)])) == {label: family}


def test_two_labels_never_take_one_place():
    rows = [row("single", 0, 1), row("nesterov", 0, 2), row("single_adam", 0, 3, optimizer="adam", kind="swa")]
    assert list(families(pd.DataFrame(rows)).values()) == ["single", "nesterov", "single_adam"]


def test_methods_are_crossed_with_the_optimizers_of_the_ensembles(tmp_path):
    rows = [
        row(name, seed, 50 + 10 * place + 2 * seed, optimizer=name, lr=0.1 / 10**place)
        for place, name in enumerate(["sgd", "adam", "rmsprop"])
        for seed in (0, 1)
    ]
    assert not crossed_tables(read(tmp_path, rows).summary)
    ensemble = {"kind": "snapshot", "members": 4, "lr": 0.5}
    rows += [
        row("snap[optimizer=sgd]", 0, 70, optimizer="sgd", **ensemble),
        row("snap[optimizer=sgd]", 1, "", optimizer="sgd", status="diverged", **ensemble),
        row("snap_adam", 0, "", optimizer="adam", status="diverged", **ensemble),
        row("alone", 0, 99, optimizer="sgd", **ensemble),
    ]
    (table,) = crossed_tables(read(tmp_path, rows).summary)
    assert table.headers == ["Method", "Epochs", "sgd ↑", "Rate", "adam ↑", "Rate"]
    assert table.groups == {
        "Budget 8": [
            ["single", "8", "51.00 ± 1.00", "0.1", "61.00 ± 1.00", "0.01"],
            ["snap", "8", "70.00 (1 seed)", "0.5", "diverged", "0.5"],
        ]
    }


def test_the_optimizer_table_has_tuned_rates_their_cost_and_unequal_updates(tmp_path):
    rows = [
        row("sgd", 0, 50, optimizer="sgd", lr=0.025, batch_size="full", updates=8, **TUNED),
        row("single", 0, 50, updates=2048),
    ]
    table = score_tables(read(tmp_path, rows))["Optimizers"]
    assert table.headers[:5] == ["Optimizer", "Rate", "Decay", "Updates", "Tuning"]
    assert [cells[:5] for cells in table.groups["Budget 8"]] == [
        ["sgd", "0.025", "1", "8", "43"],
        ["single (nesterov)", "1", "1", "2,048", ""],
    ]
    assert "chosen on validation images" in table.caption


def test_the_gap_stands_beside_the_held_out_figures(tmp_path):
    assert not detail_tables(read(tmp_path, [row("single", 0, 50)]).summary, SUBJECTS["gap"])
    summary = read(tmp_path, [row("single", 0, 50, train_accuracy=80, train_nll=0.125, gap=30)]).summary
    (table,) = detail_tables(summary, SUBJECTS["gap"])
    assert table.groups == {"Budget 8": [["single", "8", "1", "80.00", "50.00", "30.00", "0.125", "0.500"]]}


def test_the_curves_are_means_over_seeds(tmp_path, drawn):
    rows = [row("adam", seed, 50, optimizer="adam", budget=2) for seed in (0, 1)]
    curves = [
        each
        | {"epochs": epoch, "members": epoch - 1, "accuracy": 10 * epoch, "train_accuracy": 20 * epoch + 2 * seed}
        | {"train_nll": 1 / epoch, "gap": 10 * epoch + 2 * seed, "parameter_distance": epoch / 4 + seed / 2}
        for seed, each in enumerate(rows)
        for epoch in (1, 2)
    ]
    figures = drawn(write(tmp_path, rows, curves))
    assert list(map(lines, figures["learning_curves"].axes)) == [
        [[[1, 1], [2, 0.5]]],
        [[[1, 21], [2, 41]]],
        [[[1, 10], [2, 20]]],
    ]
    assert list(map(lines, figures["stability"].axes)) == [
        [[[1, 0.5], [2, 0.75]]],
        [[[1, 11], [2, 21]]],
        [[[11, 0.5], [21, 0.75]]],
    ]
    assert "accuracy_vs_rate" not in figures


def test_the_trials_are_drawn_with_the_chosen_and_the_diverged_marked(tmp_path, drawn):
    label = r"$\nope$ <b>"
    trials = [
        row(label, -1, accuracy, lr=rate, chosen="TRUE" if rate == 0.2 else "FALSE")
        for rate, accuracy in [(0.1, 40), (0.2, 45), (1.6, "")]
    ]
    figures = drawn(write(tmp_path, [row(label, 0, 50, **TUNED)], trials=trials))
    (axes,) = figures["accuracy_vs_rate"].axes
    assert lines(axes) == [[[0.1, 40], [0.2, 45]], [[1.6, 0.03]]]
    assert axes.collections[0].get_offsets().tolist() == [[0.2, 45]]
    assert (axes.get_xscale(), axes.get_xlim()[1] > 1.6) == ("log", True)
    assert not {"learning_curves", "stability"} & set(figures)
