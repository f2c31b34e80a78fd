"""`lr = "tune"`: the grid, what may and may not change a choice, and trials as stored runs."""

import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import PRUNE_TUNE, SINGLE, drive, pictures, save
from ptbench.data.source import Source, load
from ptbench.errors import BadInput
from ptbench.results.csv_files import write_lines
from ptbench.tuning.grid import DIVERGED, MOST_RATES, Outcome, search

TUNED = SINGLE + 'lr = "tune"\nepochs = 1\n'


@pytest.fixture
def project(project):
    """With enough validation images to tell rates apart."""
    save(project, pictures(train=300))
    return project


def peaked(peak, diverging=math.inf, width=math.inf):
    """Accuracy falls away from a peak, and is that of guessing beyond a width."""

    def outcome(power):
        if power >= diverging:
            return DIVERGED
        return Outcome(90 - abs(power - peak), 1) if abs(power - peak) <= width else Outcome(10 + power % 3 / 10, 2.3)

    return outcome


@given(peak=st.integers(-15, 15), margin=st.integers(1, 9))
def test_the_grid_grows_just_until_the_best_rate_is_inside_it(peak, margin):
    powers, winner = search(peaked(peak, diverging=peak + margin), guessing=12)
    assert winner == peak
    assert powers == range(min(-2, peak - 1), max(2, peak + 1) + 1)


@pytest.mark.parametrize("peak", [-8, 7])
def test_noise_among_networks_that_learnt_nothing_does_not_end_the_search(peak):
    assert search(peaked(peak, width=2), guessing=12).winner == peak


@given(
    st.lists(st.just(DIVERGED) | st.builds(Outcome, st.integers(0, 30), st.integers(0, 3)), min_size=41, max_size=41)
)
def test_a_search_ends_on_the_best_of_its_rates_whatever_the_outcomes(outcomes):
    powers, winner = search(lambda power: outcomes[power], guessing=12)
    assert 5 <= len(powers) <= MOST_RATES
    assert all(outcomes[winner].accuracy >= outcomes[power].accuracy for power in powers)
    assert powers[0] < winner < powers[-1] or len(powers) >= MOST_RATES - 1


def test_equal_accuracy_is_decided_by_nll_and_a_missing_trial_decides_nothing():
    assert search(lambda power: Outcome(100, abs(power - 1)), guessing=12).winner == 1
    assert search(lambda power: None if power == 3 else peaked(5)(power), guessing=12) == (range(-2, 4), None)


def test_every_optimizer_starts_from_five_rates_a_factor_of_two_apart(project):
    experiment = project.write(TUNED + 'optimizer = ["sgd", "adagrad", "adam"]\n').experiment()
    rates = {}
    for job in experiment.pending:
        rates.setdefault(job.run.optimizer, []).append(job.run.lr)
    assert rates == {
        "sgd": [0.025, 0.05, 0.1, 0.2, 0.4],
        "adagrad": [0.0025, 0.005, 0.01, 0.02, 0.04],
        "adam": [0.00025, 0.0005, 0.001, 0.002, 0.004],
    }
    output = project.cli("plan", "suite.toml", "--device", "cpu").output
    assert all(words in output for words in ("Runs to train: 18 (18 epochs)", "Rates to tune: 3", "Estimated time"))


def test_the_winner_is_trained_again_on_all_the_images_with_fresh_seeds(project):
    trained = project.write(TUNED + 'optimizer = "adagrad"\n', top="seeds = 2").train()
    rows, trials = project.lines(), project.lines("trials")
    best = max(trials, key=lambda trial: (float(trial["accuracy"]), -float(trial["nll"])))
    assert [trial for trial in trials if trial["chosen"] == "True"] == [best]
    assert best in trials[1:-1]
    assert {(trial["seed"], trial["train_images"], trial["scored_images"]) for trial in trials} == {("-1", "270", "30")}
    assert [(row["seed"], row["lr"], row["train_images"]) for row in rows] == [
        (seed, best["lr"], "300") for seed in "01"
    ]
    assert trained == len(trials) + 2
    for row in rows:
        assert (row["epochs"], row["tuning_trials"], row["lr_at_edge"]) == ("1", str(len(trials)), "False")
        assert float(row["tuning_epochs"]) == pytest.approx(0.9 * len(trials))
    assert all((project.folder / "results/runs" / trial["runs"] / "run.json").exists() for trial in trials)

    # They are the very runs of a suite that states that rate.
    assert (
        project.write(f'{SINGLE}epochs = 1\noptimizer = "adagrad"\nlr = {best["lr"]}\n', top="seeds = 2").train() == 0
    )
    assert [row["nll"] for row in project.lines()] == [row["nll"] for row in rows]
    assert (project.lines("trials"), project.lines("superseded_trials")) == ([], trials)


def choices(project, results="results"):
    trials = [(each["lr"], each["accuracy"], each["nll"], each["chosen"]) for each in project.lines("trials", results)]
    return trials, [(row["lr"], row["runs"], row["tuning_epochs"]) for row in project.lines(results=results)]


def test_test_labels_change_no_choice(project):
    project.write(TUNED + 'optimizer = ["sgd", "adam"]\n').train()
    arrays = pictures(train=300)
    save(project, arrays | {"y_test": (arrays["y_test"] + 1) % 3})
    project.train(results="other")
    assert choices(project, "other") == choices(project)
    assert project.figures("other") != project.figures()


def test_the_labels_of_the_validation_images_do(project):
    project.write(TUNED).train()
    arrays = pictures(train=300)
    held_out = load(Source(folder=project.folder / "data", name="toy", trial=True)).scored.pixels
    validation = (arrays["x_train"][:, None] == held_out).all(axis=(2, 3, 4)).any(axis=1)
    arrays["x_train"][validation] = np.roll(arrays["x_train"][validation], 1, axis=3)  # as if of the next class
    save(project, arrays)
    project.train(results="other")
    assert project.lines(results="other")[0]["lr"] != project.lines()[0]["lr"]


def images(part):
    return {pixels.tobytes() for pixels in part.pixels}


@pytest.mark.parametrize(
    "top", ["", 'evaluate_on = "validation"', "train_size = 50\ntest_size = 9", "train_size = 299"]
)
def test_trials_are_scored_on_images_that_neither_train_them_nor_score_the_row(project, top):
    experiment = project.write(TUNED, top).experiment()
    trial, row = load(next(iter(experiment.pending)).source), load(experiment.rows[0].source)
    assert len(trial.scored) >= 27
    assert images(trial.scored).isdisjoint(images(trial.train) | images(row.scored))
    assert images(trial.train).isdisjoint(images(row.scored))
    assert 0.9 * len(row.train) <= len(trial.train) <= len(row.train)


def test_a_diverged_trial_is_just_a_bad_one(project, monkeypatch):
    monkeypatch.setattr("ptbench.suites.schema.USUAL_RATES", {"sgd": 4.0})
    save(project, pictures(train=300, side=16))
    project.write(TUNED + 'optimizer = "sgd"\nmodels = "lenet_s"\n').train()
    (row,), trials = project.lines(), project.lines("trials")
    assert (trials[-1]["status"], trials[-1]["accuracy"], trials[-1]["lr"]) == ("diverged", "", "16.0")
    assert (row["status"], row["tuning_trials"]) == ("ok", str(len(trials)))
    assert float(row["lr"]) < 1 < len(trials) - 4
    assert float(row["accuracy"]) > 60
    assert project.cli("report", "results/suite").exit_code == 0


def test_a_search_that_finds_no_inner_rate_says_so(project, monkeypatch):
    monkeypatch.setattr("ptbench.tuning.grid.MOST_RATES", 6)
    project.write(TUNED + "weight_decay = 1e30\n").train()
    (row,) = project.lines()
    assert (row["status"], row["lr"], row["lr_at_edge"]) == ("diverged", "0.0125", "True")
    assert "0.0125 (edge)" in project.cli("report", "results/suite").output


def test_several_trial_seeds_are_averaged(project):
    project.write(TUNED + "trial_seeds = 2\n").train()
    means = {}
    for trial in project.lines("trials"):
        means[trial["lr"]] = means.get(trial["lr"], 0) + np.array([float(trial["accuracy"]), -float(trial["nll"])])
    (row,) = project.lines()
    assert row["lr"] == max(means, key=lambda rate: tuple(means[rate].round(4)))
    assert int(row["tuning_trials"]) == 2 * len(means)


def test_an_ensemble_is_tuned_as_a_whole(project):
    project.write(PRUNE_TUNE + 'lr = "tune"\nepochs = 3\n').train()
    assert {(len(trial["runs"].split()), trial["epochs"]) for trial in project.lines("trials")} == {(3, "2.7")}
    assert {job.run.lr for job in project.experiment().jobs if not job.source.trial} == {
        float(project.lines()[0]["lr"])
    }


def test_trials_come_back_from_the_store_and_serve_later_seeds_without_it(project):
    project.write(TUNED, top="seeds = 2").train(only=["seed=1"])
    before = choices(project)
    shutil.rmtree(project.folder / "results/suite")
    assert project.train(only=["seed=1"]) == 0
    assert choices(project) == before

    # Saved by a spreadsheet, and on a machine without the runs.
    shutil.rmtree(project.folder / "results/runs")
    resaved = [
        line | {"lr": f"{float(line['lr']):.2E}", "chosen": line["chosen"].upper()} for line in project.lines("trials")
    ]
    write_lines(project.folder / "results/suite/trials.csv", sorted(resaved[0]), resaved[::-1])
    assert project.train() == 1
    assert {row["lr"] for row in project.lines()} == {before[1][0][0]}


def test_finished_rows_are_not_tuned_again_when_their_trials_are_gone(project):
    project.write(TUNED).train()
    before = project.lines()
    shutil.rmtree(project.folder / "results/runs")
    (project.folder / "results/suite/trials.csv").unlink()
    assert project.train() == 0
    assert project.lines() == before


def test_the_seeds_of_a_row_never_have_different_rates(project):
    project.write(TUNED, top="seeds = 2").train(only=["seed=0"])
    (row,) = project.lines()
    write_lines(project.folder / "results/suite/summary.csv", [], [row | {"lr": 2 * float(row["lr"])}])
    project.train()
    assert [each["lr"] for each in project.lines()] == [row["lr"]] * 2
    assert len(project.lines("superseded")) == 1


def test_a_slice_keeps_the_other_trials_and_other_data_sets_them_aside(project):
    project.write(TUNED + 'optimizer = ["sgd", "adam"]\n').train(results="whole")
    for optimizer in ("adam", "sgd"):
        project.train(only=[f"method=single[optimizer={optimizer}]"])
    assert choices(project) == choices(project, "whole")
    before = project.lines("trials")
    save(project, pictures(train=300, seed=1))
    assert project.train() == len(project.lines("trials")) + 2
    assert project.lines("superseded_trials") == before


def test_a_stopped_search_writes_its_finished_trials_and_no_row(project):
    experiment = project.write(TUNED).experiment()
    for job in list(experiment.pending)[:2]:
        drive(job, experiment)
    assert experiment.write_results() == 1
    assert (project.lines(), [trial["chosen"] for trial in project.lines("trials")]) == ([], ["False"] * 2)
    assert project.train() == len(project.lines("trials")) - 2 + 1


def test_bad_input_shows_before_any_trial(project):
    with pytest.raises(BadInput, match="of toy that are left for a trial; allowed: 1 to 270"):
        project.write(TUNED).experiment("batch_size=300")
    with pytest.raises(BadInput, match="should be a valid number or should be 'tune'"):
        project.experiment("methods.single.lr=auto")
    project.train()
    write_lines(project.folder / "results/suite/trials.csv", [], [project.lines("trials")[0] | {"accuracy": "50,5"}])
    with pytest.raises(BadInput, match=r"trials\.csv: row 1 has no number in accuracy"):
        project.experiment()


def test_the_command_tunes_in_rounds_and_goes_on_past_a_trial_that_fails(project):
    (project.folder / "fragile.py").write_text(
        "from dataclasses import dataclass\n"
        "from ptbench import Method, Schedule\n"
        "@dataclass(frozen=True)\n"
        "class Broken(Schedule):\n"
        "    def factor(self, *_):\n"
        "        raise MemoryError('too large')\n"
        "class Fragile(Method):\n"
        "    def checkpoints(self, base):\n"
        "        return [(base.replace(schedule=Broken()) if base.lr == 0.4 else base).end()]\n"
    )
    tuned = TUNED + 'optimizer = "adagrad"\nweight_decay = 0.0\neps = 1.0\n'  # which needs a far higher rate than usual
    project.write(tuned + '[methods.fragile]\nkind = "fragile:Fragile"\nlr = "tune"\nepochs = 1\n')
    result = project.cli("run", "suite.toml", "--device", "cpu")
    assert result.exit_code == 1
    assert result.output.count("trial of 0.4: failed: out of memory") == 1
    assert "Tuning 2 rates: 10 runs" in result.output
    (row,) = project.lines()
    assert (row["method"], row["lr_at_edge"]) == ("single", "False")
    assert float(row["lr"]) > 0.04
    assert (project.folder / "reports/suite/figures/accuracy_vs_rate.png").exists()
