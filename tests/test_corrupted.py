"""Scores on corrupted images, from small files in the official layout."""

import numpy as np
import pytest

from helpers import PRUNE_TUNE, SINGLE, drive, pictures
from ptbench.data.corrupted import CORRUPTIONS, survey
from ptbench.errors import BadInput
from ptbench.store.runs import Need

SCORES = ("accuracy", "nll", "ece")


@pytest.fixture(autouse=True)
def named_cifar10(project):
    (project.folder / "data" / "toy.npz").rename(project.folder / "data" / "cifar10.npz")
    project.write(f'{SINGLE}datasets = "cifar10"\n{PRUNE_TUNE}datasets = "cifar10"\n')


def supply(project, spoilt=()):
    """Every corruption leaves the images as they are, but for the spoilt ones, which swap the telling colours."""
    folder, arrays = project.folder / "data" / "CIFAR-10-C", pictures()
    folder.mkdir(exist_ok=True)
    np.save(folder / "labels.npy", np.tile(arrays["y_test"], 5).astype(np.uint8))
    for name in (*CORRUPTIONS, "spatter"):
        images = np.roll(arrays["x_test"], name in (*spoilt, "spatter"), axis=-1)
        np.save(folder / f"{name}.npy", np.tile(images, (5, 1, 1, 1)))
    survey.cache_clear()
    return folder


def scores(row, prefix=""):
    return np.array([float(row[prefix + name]) for name in SCORES])


@pytest.mark.parametrize("overrides", [[], ["test_size=30", "combine=vote"]])
def test_files_added_later_are_scored_without_training(project, overrides):
    project.train(*overrides)
    name = project.experiment(*overrides).suite.name
    before = project.lines(suite=name)
    assert not any(column.startswith("corrupted") for column in before[0])
    supply(project)
    assert set(project.experiment(*overrides).pending.values()) == {Need.EVALUATION}
    assert project.train(*overrides) == 0
    for old, new in zip(before, project.lines(suite=name), strict=True):
        assert old.items() <= new.items()
        assert scores(new, "corrupted_") == pytest.approx(scores(new), abs=1e-4)
    assert not project.experiment(*overrides).open_rows


def test_the_columns_are_means_over_the_fifteen_corruptions_and_follow_the_files(project):
    supply(project, CORRUPTIONS)
    project.train()
    worst = scores(project.lines()[0], "corrupted_")
    supply(project, ["fog", "snow", "frost"])
    assert project.train() == 0
    row = project.lines()[0]
    assert worst[0] < 20 < 80 < scores(row)[0]
    assert scores(row, "corrupted_") == pytest.approx((3 * worst + 12 * scores(row)) / 15, abs=1e-4)
    assert project.cli("report", "results/suite").exit_code == 0
    assert "Corrupted images: CIFAR-10" in (project.folder / "reports/suite/report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("gone", ["*/*.safetensors", "*/*"])
def test_rows_whose_weights_are_gone_stay_as_they_are_and_the_command_says_so(project, gone):
    project.train()
    before = project.lines()
    for path in list(project.folder.glob(f"results/runs/{gone}")):
        path.unlink()
    supply(project)
    assert not project.experiment().pending
    result = project.cli("run", "suite.toml", "--device", "cpu")
    assert (result.exit_code, project.lines()) == (0, before)
    assert "2 of the rows have no scores on these corrupted images" in result.output


def test_a_command_that_stops_before_all_are_scored_is_unfinished(project):
    project.train()
    supply(project, ["fog"])
    experiment = project.experiment()
    drive(experiment.jobs[0], experiment)
    assert experiment.write_results() == 1
    assert [bool(row["corrupted_nll"]) for row in project.lines()] == [True, False]
    assert project.train() == 0
    assert all(row["corrupted_nll"] for row in project.lines())


def test_combining_them_is_put_off_when_the_time_is_up(project):
    supply(project)
    experiment = project.experiment()
    for job in experiment.jobs:
        drive(job, experiment)
    assert experiment.write_results(deadline=0) == 2
    assert [(row["status"], "corrupted_nll" in row) for row in project.lines()] == [("ok", False)] * 2
    assert not project.experiment().pending
    project.train()
    assert all(row["corrupted_nll"] for row in project.lines())


def test_a_plan_counts_their_logits(project):
    project.train()
    supply(project, CORRUPTIONS)
    output = project.cli("plan", "suite.toml", "--device", "cpu").output
    assert "Runs to train: 0 (0 epochs); to evaluate from stored weights: 3" in output
    assert f"Estimated disk: {3 * 15 * 5 * 131 * 3 * 4 / 1000:.1f} kB" in output


@pytest.mark.parametrize("override", ["evaluate_on=validation", "corrupted=false"])
def test_they_are_not_read_for_validation_or_when_switched_off(project, override):
    (supply(project) / "fog.npy").write_text("not an array")
    assert [row.corrupted for row in project.experiment(override).rows] == [None, None]


def test_an_archive_that_is_not_extracted_is_pointed_out(project):
    (project.folder / "data" / "CIFAR-10-C.tar").touch()
    assert "CIFAR-10-C.tar where it is" in project.cli("plan", "suite.toml", "--device", "cpu").output


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "snow.npy").unlink(), "lacks snow.npy"),
        (lambda folder: (folder / "fog.npy").write_bytes((folder / "fog.npy").read_bytes()[:999]), "fog.npy is dam"),
        (lambda folder: (folder / "fog.npy").write_bytes(b""), "fog.npy is damaged"),
        (lambda folder: np.save(folder / "fog.npy", np.array([{}])), "fog.npy is damaged"),
        (lambda folder: np.save(folder / "fog.npy", np.zeros((655, 8, 8, 3))), "fog.npy is float64"),
        (lambda folder: np.save(folder / "fog.npy", pictures()["x_test"]), r"uint8 of shape \(655, 8, 8, 3\)"),
        (lambda folder: np.save(folder / "labels.npy", pictures()["y_test"]), "each of 5 severities"),
        (lambda folder: np.save(folder / "labels.npy", np.arange(655) % 100), "allowed: 0 to 2"),
    ],
)
def test_a_bad_file_is_named_before_any_training(project, spoil, message):
    spoil(supply(project))
    with pytest.raises(BadInput, match=message):
        project.experiment()
