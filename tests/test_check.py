import csv
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import PRUNE_TUNE, ROOT, SINGLE, row
from ptbench import LinearDecay
from ptbench.methods import masks
from ptbench.methods.choices import Stretch
from ptbench.results.csv_files import SUMMARY_COLUMNS, write_lines
from ptbench.training.step import Step

ROWS = [row("single", 0, 50.85), row("single", 1, 70), row("sweep[lr=0.1]", 0, 60), row("sweep[lr=0.1]", 1, 60)]


def changed(index=0, **changes):
    return [each | changes if number == index else each for number, each in enumerate(ROWS)]


def write(folder, rows):
    folder.mkdir(exist_ok=True)
    executed = [{"execution": f"{folder.name}{number}"} | each for number, each in enumerate(rows)]
    write_lines(folder / "summary.csv", SUMMARY_COLUMNS, executed)


def verdict(project, *arguments):
    result = project.cli("check", *arguments)
    return result.exit_code, " ".join(result.output.split())


@pytest.fixture
def check(project):
    def compare(after, *options, before=ROWS):
        write(project.folder / "old", before)
        write(project.folder / "new", after)
        return verdict(project, "new", "--against", "old", *options)

    return compare


def test_equal_figures_pass_in_any_order_whatever_the_seconds_and_the_tolerance_is_stated(check):
    status, output = check(changed(train_seconds=99)[::-1])
    assert status == 0
    assert "more than 1 in accuracy (%) or 0.02 in NLL" in output
    assert output.endswith("Passed: 4 of 4 rows compared.")


@pytest.mark.parametrize(
    ("after", "finding"),
    [
        (changed(accuracy=47.85), "single 0,1 accuracy 60.42 58.92 -1.5"),
        (changed(nll=0.6), "single 0,1 nll 0.500 0.550 +0.05"),
        (changed(nll="inf"), "single 0,1 nll 0.500 inf +inf"),
        (changed(epochs=9), "single 0 epochs 8 9 +1"),
        (changed(1, epochs=7), "single 1 epochs 8 7 -1"),
        (changed(updates=2), "single 0 updates 1 2 +1"),
        (changed(train_flops=2), "single 0 train_flops 1 2 +1"),
        (changed(inference_flops=2), "single 0 inference_flops 1 2 +1"),
        (changed(status="diverged", accuracy="", nll="", ece=""), "single 0 diverged"),
        (changed(data="other"), "single 0 other images"),
        (changed(execution="old0"), "single 0 same execution"),
        (ROWS[:3], "sweep[lr=0.1] 1 missing"),
        ([], "single 0,1 missing"),
    ],
)
def test_what_moved_fails_and_is_in_the_table(check, after, finding):
    status, output = check(after)
    assert status == 1
    assert "CIFAR-10, wrn_10_1, budget 8" in output
    assert finding in output


def test_seeds_are_paired_so_a_missing_one_shifts_no_mean(check):
    _, output = check([ROWS[0], *ROWS[2:]])
    assert "single 1 missing" in output
    assert "accuracy 6" not in output


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(st.integers(-4, 4), st.integers(0, 3), st.booleans())
def test_a_change_fails_just_when_it_exceeds_the_tolerance(check, tenths, allowed, two_sided):
    after = [each | {"accuracy": round(each["accuracy"] + tenths / 10, 6)} for each in ROWS]
    status, _ = check(after, "--accuracy-tolerance", str(allowed / 10), *["--two-sided"] * two_sided)
    assert status == (-tenths > allowed or (two_sided and tenths > allowed))


def test_the_nll_tolerance_is_settable(check):
    assert check(changed(nll=0.6), "--nll-tolerance", "0.05")[0] == 0
    assert [check(changed(nll=0.4), *option)[0] for option in ([], ["--two-sided"])] == [0, 1]


def test_new_rows_other_settings_and_old_divergence_are_noted_without_failing(check):
    wild = row("wild", 0, "", status="diverged")
    status, output = check([*changed(config="2"), wild, row("added", 0, 10)], before=[*ROWS, wild])
    assert status == 0
    for words in ("new, and not compared: 1", "settings than before: 1", "are not compared: 1", "4 of 5 rows"):
        assert words in output


def test_a_check_that_compares_no_scores_does_not_pass(check):
    wild = [row("wild", 0, "", status="diverged")]
    assert check(wild, before=wild)[0] == 1
    assert check(ROWS, before=[]) == (2, "error: old/summary.csv has no rows to check against")


def test_a_slice_is_checked_against_the_same_slice(check):
    assert check(ROWS[3:], "--only", "method=sweep", "--only", "seed=1")[0] == 0
    assert check(ROWS[3:], "--only", "method=sweep")[0] == 1
    status, output = check(ROWS, "--only", "method=singel")
    assert status == 2
    assert "did you mean 'single'" in output


def test_rows_without_an_execution_are_copies_only_if_all_their_seconds_agree(check):
    unmarked = [each | {"execution": ""} for each in ROWS]
    assert "same execution" in check(ROWS, before=unmarked)[1]
    assert check(changed(train_seconds=2), before=unmarked)[0] == 0


def test_a_summary_saved_by_a_spreadsheet_gives_the_same_verdict(project):
    rows = [each | {"method": f"={each['method']}", "train_flops": 1234564999999, "execution": "a"} for each in ROWS]
    write(project.folder / "new", rows)
    (project.folder / "old").mkdir()
    with (project.folder / "old" / "summary.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, sorted(rows[0]))
        writer.writeheader()
        writer.writerows(each | {"train_flops": "1.23456E+12", "budget": "8.0", "execution": "b"} for each in rows)
    assert verdict(project, "new", "--against", "old")[0] == 0


def test_bad_input_is_named(check, project):
    assert "row 1 has no number in updates" in check(changed(updates="many"))[1]
    assert check(ROWS, "--nll-tolerance", "-1")[0] == 2
    status, output = verdict(project, "nowhere", "--against", "old")
    assert status == 2
    assert "nowhere/summary.csv does not exist" in output


def test_a_check_needs_no_torch(check, project):
    check(ROWS)
    program = (
        f"import sys; sys.path[:0] = {[str(ROOT / 'bench'), str(ROOT / 'baselines')]}; sys.modules['torch'] = None\n"
        "from ptbench.cli import main; main()"
    )
    subprocess.run([sys.executable, "-c", program, "check", "new", "--against", "old"], check=True)


def test_a_second_training_passes_but_not_a_copy_nor_rows_from_the_same_store(project):
    project.write(SINGLE + PRUNE_TUNE).train()
    project.train(results="again")
    assert verdict(project, "again/suite", "--against", "results/suite", "--two-sided", "--nll-tolerance=0")[0] == 0

    shutil.copytree("results/suite", "copy")
    shutil.rmtree("results/suite")
    assert project.train() == 0
    for other in ("copy", "results/suite"):
        status, output = verdict(project, "results/suite", "--against", other)
        assert status == 1
        assert "single 0 same execution prune_tune 0 same execution" in output


def keep_all_or_nothing(monkeypatch):
    """One child of a pair keeps every weight, and so the other none."""
    made = masks.random_masks
    monkeypatch.setattr(
        masks, "random_masks", lambda model, kept, *rest: made(model, Stretch(0, kept.end // 1), *rest[:3])
    )


def ignore_the_masks(monkeypatch):
    monkeypatch.setattr("ptbench.methods.masks.prunable_weights", lambda _: {})


def decay_at_once(monkeypatch):
    monkeypatch.setattr(LinearDecay, "factor", lambda *_: 0.01)


def never_decay(monkeypatch):
    monkeypatch.setattr(LinearDecay, "factor", lambda *_: 1.0)


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        (keep_all_or_nothing, []),
        (ignore_the_masks, ["--two-sided"]),
        (decay_at_once, []),
        (never_decay, ["--two-sided"]),
    ],
)
def test_the_regression_suite_catches_a_broken_mask_and_a_wrong_schedule(project, monkeypatch, fault, options):
    """Two of these faults make the figures better."""
    (project.folder / "suite.toml").write_text('extends = "regression"\nseeds = 1')
    project.train(only=["method=prune_tune"], results="sound")
    fault(monkeypatch)
    project.train(only=["method=prune_tune"])
    status, output = verdict(project, "results/suite", "--against", "sound/suite", *options)
    assert status == 1
    assert "prune_tune 0 nll" in output


def test_a_mask_that_lets_weights_grow_back_fails_its_run_and_so_the_check(project, monkeypatch):
    project.write(SINGLE + PRUNE_TUNE).train(results="sound")
    monkeypatch.setattr(Step, "mask_gradients", lambda _: None)
    with pytest.raises(RuntimeError, match="pruned weights"):
        project.train()
    project.experiment().write_results()
    status, output = verdict(project, "results/suite", "--against", "sound/suite")
    assert status == 1
    assert "prune_tune 0 missing" in output
