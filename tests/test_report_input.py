"""Files as spreadsheets save them, and several folders at once."""

import csv
import re

import pytest

from helpers import SINGLE, row
from ptbench.errors import BadInput
from ptbench.report.frames import read_summary
from ptbench.report.pooling import read_results
from ptbench.report.render import render, report_name
from reporting import ROWS, column, predicted, score_tables, seeds, write

SETTINGS = {"weight_decay": 0.0005, "augment": True, "masks": "random", "sparsity": 0.5}


def save_again(path, separator, mark):
    with path.open(encoding="utf-8", newline="") as file:
        lines = [line[::-1] for line in csv.reader(file)]
    spelt = {"True": "TRUE", "0.0005": "5.00E-04"}
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        for line in [*lines, [""] * len(lines[0])]:
            writer.writerow(re.sub(r"^(\d+)\.(?=[\dE-]+$)", rf"\1{mark}", spelt.get(cell, cell)) for cell in line)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", "."), (";", ","), ("\t", ",")])
def test_files_that_a_spreadsheet_saved_again_give_the_same_report(tmp_path, separator, mark):
    rows = [
        each | SETTINGS | {"method": "=1,5"} if each["method"] == "snapshot" else each | SETTINGS for each in ROWS[:4]
    ]
    folder = write(tmp_path / "suite", rows, predictions=[predicted(each, [True, False] * 9) for each in rows])
    render([folder], tmp_path / "before" / "report")
    for path in list(folder.glob("*.csv")):
        save_again(path, separator, mark)
    render([folder], tmp_path / "after" / "report")
    before, after = (
        {p.name: p.read_bytes() for p in (tmp_path / side).rglob("[!.]*.*")} for side in ("before", "after")
    )
    assert before == after
    assert {"report.html", "methods.tex", "differences.png"} < set(before)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (row("single", 1, "50,5"), "row 2 has no number in accuracy"),
        (row("single", 1, 50, budget="inf"), "row 2 has no number in budget"),
        (row("single", 1, 5050), "row 2 has an accuracy outside 0 to 100"),
        (row("single", 1, ""), "row 2 is ok but lacks a score"),
        (row("single", 0, 50), "row 2 repeats"),
        (row("single", 1, 50, status="fine"), "row 2 has a status"),
    ],
)
def test_a_summary_that_cannot_be_trusted_is_refused(tmp_path, bad, words):
    with pytest.raises(BadInput, match=words):
        read_summary(write(tmp_path, [ROWS[0], bad]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.replace(",", ";").replace(";4000;", ";4,000;"), "0.5 in nll and row 1 has 4,000 in train_i"),
        (lambda text: text.replace("\n", ",accuracy\n"), "more than one column is named accuracy"),
        (lambda text: text.replace(",nll,", ",loss,"), "it lacks nll"),
        (lambda text: text.replace(",ok,", ",", 1), "row 1 does not have one cell for each column"),
    ],
)
def test_an_ambiguous_file_names_its_cause_and_leaves_the_old_report(tmp_path, change, words):
    path = write(tmp_path) / "summary.csv"
    path.write_text(change(path.read_text()))
    with pytest.raises(BadInput, match=words):
        render([tmp_path], tmp_path / "report")
    assert not (tmp_path / "report").exists()


def test_predictions_that_were_cut_short_are_refused(tmp_path):
    with pytest.raises(BadInput, match="row 1 does not have 500 numbers in resampled"):
        read_results([write(tmp_path, predictions=[predicted(ROWS[0], [True]) | {"resampled": "1 2"}])])


def pooled(tmp_path, *rows, **options):
    return read_results([write(tmp_path / name, each) for name, each in zip("abc", rows, strict=False)], **options)


def test_folders_add_seeds_and_labels_and_count_a_shared_row_once(tmp_path):
    whole = seeds("single", [50, 54, 52], suite_rows=1) + seeds("mine", [51, 56, 52], suite_rows=1, lr=0.3)
    results = pooled(tmp_path, whole[:2], whole[1:5], [whole[5], whole[0] | {"accuracy": 1, "execution": "other"}])
    assert score_tables(results) == score_tables(read_results([write(tmp_path / "whole", whole)]))
    assert results.remarks == ["A later folder has another training of 1 row. Only the first counts."]


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({}, {"lr": 0.3}, "lr is 1 and 0.3"),
        ({}, {"lr": 0.3, "budget": 16}, "lr is 1 and 0.3"),
        ({}, {"granularity": "neuron"}, "granularity is not given and neuron"),
        ({}, {"members": 2}, "members is 1 and 2"),
        ({}, {"seed": 0, "config": "other"}, "its code differs"),
        ({"label_config": "a"}, {"label_config": "b"}, "its code differs"),
        (
            {"label_config": "a", "tuning_epochs": 9},
            {"label_config": "a", "tuning_epochs": 9, "lr": 2},
            "lr is 1 and 2",
        ),
        ({}, {"method": "other", "data": "2", "train_images": 500}, "images differ: .*4,000 training.*500 training"),
    ],
)
def test_rows_that_differ_under_one_label_are_not_pooled(tmp_path, first, second, words):
    with pytest.raises(BadInput, match=f"cannot pool.*{words}"):
        pooled(tmp_path, [row("single", 0, 50) | first], [row("single", 1, 50) | second])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"augment": True, "lr": 0.0005}, {"augment": "TRUE", "lr": "5.00E-04", "hardware": "H100"}),
        ({"tuning_epochs": 9}, {"tuning_epochs": 9, "lr": 2, "budget": 16}),
        ({}, {"dataset": "cifar100", "lr": 0.3, "data": "2"}),
        ({"label_config": "a"}, {}),
    ],
)
def test_rows_that_only_seem_to_differ_are_pooled(tmp_path, first, second):
    assert len(pooled(tmp_path, [row("single", 0, 50) | first], [row("single", 1, 50) | second]).summary) == 2


def test_nor_are_they_pooled_in_one_file_that_was_joined_by_hand(tmp_path):
    with pytest.raises(BadInput, match="lr is 1 and 2"):
        pooled(tmp_path, [row("single", 0, 50, label_config="a"), row("single", 1, 50, label_config="b", lr=2)])
    assert len(pooled(tmp_path, [row("single", 0, 50), row("single", 1, 50, label_config="b", more=2)]).summary) == 2


def test_a_slice_leaves_out_other_rows_and_their_clashes(tmp_path):
    results = pooled(tmp_path, ROWS, [row("snapshot", 2, 1, lr=9)], only=["method=single", "seed=1"])
    assert (column(score_tables(results)["Methods"], "Accuracy (%) ↑"), results.remarks) == ({"single": "54.00"}, [])


def test_a_report_is_named_after_its_folders(tmp_path):
    names = [report_name([tmp_path / name for name in names], None) for names in ("a", "abc", "abcd")]
    assert names == ["a", "a+b+c", "a+3-more"]


def test_the_command_pools_real_results_and_says_how_to_make_them_again(project):
    project.write(SINGLE + "[methods.snapshot]\nmembers = 2\n", top="seeds = 2").train(only=["seed=0"])
    project.train(only=["seed=1"], results="other")
    done = project.cli("report", "results/suite", "other/suite", "--name", "both", "--reference", "snapshot")
    assert done.exit_code == 0
    assert all(words in done.output for words in ("vs snapshot", "95% interval", "Test noise"))
    assert "Only" not in done.output
    page = (project.folder / "reports/both/report.md").read_text(encoding="utf-8")
    assert page.endswith("ptbench run suite.toml\n    ptbench report results/suite other/suite --reference snapshot\n")

    project.train("lr=0.01", only=["method=single", "seed=1"])
    changed = f"results/{project.experiment('lr=0.01').suite.name}"
    assert project.lines(suite=changed[8:])[0]["suite_command"] == "ptbench run suite.toml --set lr=0.01"
    for arguments, words in {
        (changed,): "lr is 0.05 and 0.01",
        ("--reference", "snapshto"): "did you mean 'snapshot'",
        ("--name", "../out"): "plain name",
        ("--only", "seed=1"): "is finished",
    }.items():
        refused = project.cli("report", "results/suite", *arguments)
        assert (refused.exit_code, words in refused.output) == (2, True)
