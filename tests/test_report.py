"""What the main tables and the findings say."""

import subprocess
import sys

import numpy as np
import pytest

from helpers import ROOT, row
from ptbench.report.contests import contests
from ptbench.report.findings import findings
from ptbench.report.pooling import read_results
from ptbench.report.readings import worths
from ptbench.report.render import render
from ptbench.report.tables.details import SUBJECTS, detail_tables
from ptbench.report.tables.worth import equivalents_table, reach_table
from reporting import ENSEMBLE, ROWS, bold, column, predicted, read, score_tables, seeds, write

ACCURACY = "Accuracy (%) ↑"
CONTEST = [
    *seeds("single", [50, 54, 52, 51]),
    *seeds("ahead", [53, 57.1, 54.9, 54], **ENSEMBLE, nll=0.4),
    *seeds("close", [54, 56, 53, 55], **ENSEMBLE),
    *seeds("behind", [40, 44.2, 42, 40.8], **ENSEMBLE),
]


def said(results):
    compared = list(contests(results.summary, results.curves))
    return " ".join(findings(results, compared, list(worths(results.summary, results.curves))))


def test_methods_are_averaged_paired_and_set_apart_when_over_budget(tmp_path):
    table = score_tables(read(tmp_path))["Methods"]
    assert table.headers[3:] == ["Seeds", ACCURACY, "NLL ↓", "ECE ↓", "vs single", "95% interval"]
    assert table.groups == {
        "Budget 8": [
            ["single", "1", "8", "2", "52.00 ± 2.00", "0.500 ± 0.000", "0.250 ± 0.000", "", ""],
            ["snapshot", "4", "8", "2", "53.50 ± 2.50", "0.500 ± 0.000", "0.250 ± 0.000", "+1.50", "[-4.85, +7.85]"],
        ],
        "Over budget": [["full", "4", "32", "1", "60.00", "0.500", "0.250", "", ""]],
    }
    assert bold(table, ACCURACY) == ["single", "snapshot"]
    for fact in ("4,000 images", "2,000 test images", "8 epochs", "1 to 2 seeds", "not ranked", "Too small."):
        assert fact in table.caption


def test_stars_bold_and_findings_agree(tmp_path):
    results = read(tmp_path, CONTEST)
    table = score_tables(results)["Methods"]
    assert column(table, "vs single") == {"single": "", "ahead": "+3.00*", "close": "+2.75*", "behind": "-10.00*"}
    assert (bold(table, ACCURACY), bold(table, "NLL ↓")) == (["ahead", "close"], ["ahead"])
    assert "Holm-corrected for the 3 comparisons" in table.caption
    assert "ahead has the highest mean accuracy (54.75%) and the lowest NLL (0.400)" in said(results)
    assert "ahead (+3.00) and close (+2.75) are better; behind (-10.00) is worse." in said(results)


def test_another_reference_and_another_order_of_rows_keep_the_pairs(tmp_path):
    results = read_results([write(tmp_path, CONTEST[:8][::-1] + CONTEST[8:])], reference="ahead")
    differences = column(score_tables(results)["Methods"], "vs ahead")
    assert differences == {"ahead": "", "single": "-3.00*", "close": "-0.25", "behind": "-13.00*"}
    assert "close (-0.25) cannot be told from it with 4 seeds" in said(results)


def test_one_seed_has_no_spread_and_no_verdict(tmp_path):
    results = read(tmp_path, CONTEST[::4])
    table = score_tables(results)["Methods"]
    assert table.headers[-1] == "vs single"
    assert not any(mark in cell for cells in table.rows for cell in cells for mark in "±*")
    assert (bold(table, ACCURACY), "nothing is tested" in table.caption) == (["close"], True)
    assert "are not tested, with one seed" in said(results)
    assert "better" not in said(results)


def test_a_difference_says_when_it_has_fewer_seeds_than_its_line(tmp_path):
    table = score_tables(read(tmp_path, CONTEST[2:8]))["Methods"]
    assert column(table, "vs single")["ahead"] == "+2.95* (2 seeds)"


def test_budgets_are_ranked_apart_and_a_diverged_seed_wins_nothing(tmp_path):
    lucky = [row("lucky", 0, 99, **ENSEMBLE), row("lucky", 1, "", status="diverged", **ENSEMBLE)]
    longer = [each | {"budget": 16, "epochs": 16, "accuracy": 120 - each["accuracy"]} for each in CONTEST]
    results = read(tmp_path, CONTEST + lucky + longer)
    assert bold(score_tables(results)["Methods"], ACCURACY) == ["ahead", "close", "behind"]
    assert "1 row diverged: lucky." in said(results)


def test_test_noise_is_given_apart_and_only_where_every_pair_has_predictions(tmp_path):
    images = np.arange(2000)
    correct = {"single": images < 1000, "apart": images >= 980, "alike": images < 1020, "partly": images < 1020}
    rows = [each for label, right in correct.items() for each in seeds(label, [100 * right.mean()] * 3)]
    results = read(tmp_path, rows, predictions=[predicted(each, correct[each["method"]]) for each in rows[:-1]])
    noise = column(score_tables(results)["Methods"], "Test noise")
    for label in ("apart", "alike"):
        exact = 196 * (correct[label] * 1.0 - correct["single"]).std() / 2000**0.5
        assert float(noise[label].removeprefix("±")) == pytest.approx(exact, rel=0.08)
    assert noise["partly"] == ""
    assert "But for apart that is within the test set's noise" in said(results)


def test_diverged_and_unfinished_rows_stay_visible(tmp_path):
    unfinished = [row("single", 2, ""), row("rmsprop", 0, "", optimizer="rmsprop"), row("single", 0, "", model="big")]
    results = read(tmp_path, ROWS, unfinished=unfinished)
    assert [(cells[0], *cells[3:5]) for cells in score_tables(results)["Optimizers"].rows] == [
        ("single (nesterov)", "2 of 3", "52.00 ± 2.00"),
        ("adam", "1 (1 diverged)", "49.00"),
        ("sgd", "0 (1 diverged)", "diverged"),
        ("rmsprop", "0 of 1", "unfinished"),
    ]
    assert "Only 8 of 11 rows are finished. Nothing is finished on CIFAR-10 with big." in said(results)


def test_a_table_of_which_nothing_is_finished_says_so(tmp_path):
    table = score_tables(read(tmp_path, ROWS[2:3], unfinished=ROWS[5:]))["Optimizers"]
    assert (set(column(table, ACCURACY).values()), "2,000 test images" in table.caption) == ({"unfinished"}, True)


def test_single_models_alone_get_one_table(tmp_path):
    assert list(score_tables(read(tmp_path, [each for each in ROWS if each["kind"] == "single"]))) == ["Optimizers"]


@pytest.mark.parametrize("change", [{}, {"hardware": "H100"}, {"workers": "4"}, {"workers": "1; 4"}])
def test_seconds_are_compared_only_on_one_hardware_with_as_many_workers(tmp_path, change):
    (table,) = detail_tables(read(tmp_path, [*ROWS[:3], ROWS[3] | change]).summary, SUBJECTS["flops"])
    assert ("Seconds" in table.headers, "Seconds are left out" in table.caption) == (not change, bool(change))


def budgets(label, accuracies, cost=1, **changes):
    return [
        row(label, 0, accuracy, budget=budget, epochs=cost * budget, **changes)
        for budget, accuracy in zip((4, 16), accuracies, strict=False)
    ]


def test_epochs_to_reach_come_from_the_ends_of_budgets_at_their_charged_cost(tmp_path):
    rows = budgets("single", [50, 60]) + budgets("once", [70], **ENSEMBLE) + budgets("slow", [40, 59], **ENSEMBLE)
    rows += budgets("quick", [55, 65], **ENSEMBLE) + budgets("dear", [61, 70], cost=4, **ENSEMBLE)
    results = read(tmp_path, rows, [row("slow", 0, 99, budget=16, epochs=2, members=0)])
    ((rows, reach, equivalents),) = worths(results.summary, results.curves)
    expected = {"single": "16.0", "slow": "> 16", "quick": "8.0", "dear": "≤ 16"}
    assert (column(reach_table(rows, reach), "Epochs to reach ↓"), equivalents) == (expected, None)
    assert "quick is the cheapest ensemble to reach the accuracy that single has after 16 epochs" in said(results)


def test_the_equivalent_counts_independent_networks_of_the_same_budget(tmp_path):
    scaled = {"single": 1.0, "between": 0.75, "worse": 1.2, "better": 0.5}
    rows = [
        row(label, 0, 50, scaled_nll=nll, **({} if label == "single" else ENSEMBLE)) for label, nll in scaled.items()
    ]
    full = row("full", 0, 50, kind="independent", members=3, epochs=24, scaled_nll=0.7)
    sharing = full | {"method": "sharing", "members": 4, "epochs": 8}
    curves = [
        each | {"members": n, "scaled_nll": nll} for each in (sharing, full) for n, nll in [(1, 1), (2, 0.8), (3, 0.7)]
    ]
    results = read(tmp_path, [*rows, sharing, full], curves)
    ((rows, reach, equivalents),) = worths(results.summary, results.curves)
    expected = {"single": "1.00", "between": "2.50", "worse": "≤ 1", "better": "> 3", "sharing": "3.00"}
    assert (column(equivalents_table(rows, equivalents), "Networks ↑"), reach) == (expected, None)
    assert "better has the scaled NLL of more than 3 independent networks" in said(results)
    assert next(worths(results.summary[:-1], results.curves)).equivalents is None


def test_sections_with_nothing_to_show_are_left_out(tmp_path):
    render([write(tmp_path, ROWS[-1:])], tmp_path / "report")
    lines = (tmp_path / "report/report.md").read_text(encoding="utf-8").splitlines()
    titles = ["Findings", "Results", "Cost", "Configuration", "Hardware and software", "To reproduce"]
    assert [line[3:] for line in lines if line.startswith("## ")] == titles
    assert not list(tmp_path.glob("report/figures/*.p*"))


def test_a_report_renders_without_torch(tmp_path):
    program = (
        f"import sys; sys.path[:0] = {[str(ROOT / 'bench'), str(ROOT / 'baselines')]}; sys.modules['timm'] = None\n"
        "from ptbench.cli import app; app(sys.argv[1:], standalone_mode=False); assert 'torch' not in sys.modules"
    )
    folder = write(tmp_path / "suite")
    subprocess.run([sys.executable, "-c", program, "report", folder, "--reports", tmp_path / "out"], check=True)
    for name in ("report.html", "tables/methods.tex", "tables/optimizers.tex", "figures/accuracy_vs_epochs.pdf"):
        assert (tmp_path / "out/suite" / name).exists()
    assert "Only 8 of the 9 rows of suite" in (tmp_path / "out/suite/report.md").read_text(encoding="utf-8")
