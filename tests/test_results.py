"""What the CSV files say, and how rows add up in a folder."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import log_loss

from helpers import EVERY_METHOD, PRUNE_TUNE, SINGLE, pictures, save
from ptbench.data.source import load
from ptbench.methods.masks import prunable_weights
from ptbench.models.build import build
from ptbench.models.size import measure
from ptbench.results.csv_files import SUMMARY_COLUMNS, write_lines


def test_a_row_holds_its_cost_and_the_scores_of_its_last_epoch(project):
    project.write(PRUNE_TUNE).train()
    experiment, (row,) = project.experiment(), project.lines()
    size = measure(experiment.jobs[0].run.model)
    assert (row["members"], row["epochs"], row["updates"], row["status"]) == ("2", "4", "24", "ok")
    assert int(row["train_flops"]) == 24 * 16 * size.train_flops
    assert int(row["inference_flops"]) == 2 * size.inference_flops
    seconds = [experiment.store.record(job.run).seconds for job in experiment.jobs]
    assert float(row["train_seconds"]) == pytest.approx(sum(map(sum, seconds)), abs=1e-3)
    assert row["runs"].split() == [job.run.key for job in experiment.jobs]
    assert "torch" in row["versions"]

    test = row["data"].partition("-")[2]
    exponentials = [np.exp(np.load(path).astype(float)) for path in project.folder.glob(f"results/runs/*/*-{test}.npy")]
    assert len(exponentials) == 2
    mean, labels = np.mean([e / e.sum(1, keepdims=True) for e in exponentials], 0), pictures()["y_test"]
    assert float(row["accuracy"]) == pytest.approx(100 * (mean.argmax(1) == labels).mean())
    assert float(row["nll"]) == pytest.approx(log_loss(labels, mean), abs=1e-6)


def test_curves_follow_the_network_in_training_and_then_the_growing_ensemble(project):
    project.write(EVERY_METHOD).train()
    curves = project.lines("curves")
    for row in project.lines():
        curve = [point for point in curves if point["method"] == row["method"]]
        shape = {"single": "1:0 2:0 3:0 4:1", "prune_tune": "1:0 2:0 3:1 4:2"}.get(row["kind"], "1:0 2:1 4:2")
        assert " ".join(f"{point['epochs']}:{point['members']}" for point in curve) == shape
        assert curve[-1]["nll"] == row["nll"]
    assert float(project.lines()[0]["accuracy"]) > 80


@pytest.mark.parametrize("epochs", [1, 20, 21, 41, 200])
def test_a_run_has_at_most_twenty_points(project, epochs):
    points = project.write().experiment(f"epochs={epochs}").jobs[0].progress_epochs
    assert min(epochs, 10) <= len(points) <= 20
    assert epochs in points


def test_a_diverged_run_is_recorded_with_its_children_and_not_tried_again(project):
    project.write(PRUNE_TUNE + "lr = 1e30\n" + SINGLE).train()
    assert [(row["status"], row["accuracy"] == "") for row in project.lines()] == [("diverged", True), ("ok", False)]
    shutil.rmtree(project.folder / "results" / "suite")
    assert not project.experiment().pending


def test_predictions_add_up_to_their_row_and_independent_networks_have_a_scaled_nll_at_each_size(project):
    project.write(EVERY_METHOD + '[methods.full]\nkind = "independent"\nmembers = 2\nmember_epochs = "full"\n').train()
    for row, line in zip(project.lines(), project.lines("predictions"), strict=True):
        images, correct, confidence = (
            np.array(line[f"bin_{each}"].split(), float) for each in ("images", "correct", "confidence")
        )
        assert 100 * correct.sum() / images.sum() == pytest.approx(float(row["accuracy"]))
        assert np.abs(correct - confidence).sum() / 131 == pytest.approx(float(row["ece"]), abs=1e-4)
    sizes = [
        point["scaled_nll"] for point in project.lines("curves") if point["method"] == "full" and point["scaled_nll"]
    ]
    assert sizes == [project.lines()[place]["scaled_nll"] for place in (0, -1)]


def test_swept_keys_have_columns(project):
    project.write(PRUNE_TUNE + 'masks = "random"\nsparsity = [0.2, 0.8]\n').train()
    expected = [(f"prune_tune[sparsity={value}]", value) for value in ("0.2", "0.8")]
    assert [(row["method"], row["sparsity"]) for row in project.lines()] == expected


def test_slices_add_up_to_the_whole(project):
    project.write(SINGLE + PRUNE_TUNE, top="seeds = 2").train(results="whole")
    project.train(only=["seed=1", "method=prune_tune"])
    assert (len(project.lines()), len(project.lines("unfinished"))) == (1, 3)
    project.train(only=["seed=0"])
    project.train(only=["method=single"])
    assert project.figures() == project.figures("whole")
    assert project.lines("predictions") == project.lines("predictions", "whole")
    assert not (project.folder / "results/suite/unfinished.csv").exists()


def test_a_slice_needs_only_its_own_data_and_keeps_the_other_rows(project):
    save(project, pictures(seed=1), "other")
    project.write(SINGLE + 'datasets = ["toy", "other"]\n').train(only=["dataset=other"])
    (project.folder / "data" / "other.npz").unlink()
    load.cache_clear()
    project.train(only=["dataset=toy"])
    assert [row["dataset"] for row in project.lines()] == ["toy", "other"]


def test_a_finished_row_stays_when_its_runs_are_gone(project):
    project.write().train()
    before = project.lines(), project.lines("curves")
    shutil.rmtree(project.folder / "results" / "runs")
    assert project.train() == 0
    assert (project.lines(), project.lines("curves")) == before


@pytest.mark.parametrize("change", ["setting", "data"])
def test_a_changed_suite_or_data_set_sets_its_old_rows_aside(project, change):
    project.write().train()
    old = project.lines()
    if change == "setting":
        project.write(SINGLE + "lr = 0.01\n")
    else:
        save(project, pictures(seed=1))
    assert project.train() == 4
    assert [row["nll"] != old[0]["nll"] for row in project.lines()] == [True]
    assert len(project.lines("curves")) == 4
    assert project.lines("superseded") == old
    assert len(list(project.folder.glob("results/runs/*/run.json"))) == 2


def test_test_labels_change_no_weight(project):
    project.write(PRUNE_TUNE).train()
    arrays = pictures()
    save(project, arrays | {"y_test": (arrays["y_test"] + 1) % 3})
    project.train(results="other")
    stored = [{p.name for p in project.folder.glob(f"{name}/runs/*/*.safetensors")} for name in ("results", "other")]
    assert len(stored[0]) == 3
    assert stored[0] == stored[1]  # the names hold digests
    assert project.figures() != project.figures("other")


def test_validation_never_reads_the_test_set(project):
    save(project, {name: array for name, array in pictures().items() if name.endswith("train")})
    project.write(top='evaluate_on = "validation"').train()
    (row,) = project.lines()
    assert (row["evaluate_on"], row["train_images"], row["scored_images"]) == ("validation", "90", "10")


def test_a_users_method_is_found_beside_the_suite(project):
    (project.folder / "last_epochs.py").write_text(
        "from ptbench import Method\n"
        "class Last(Method):\n"
        "    members: int = 2\n"
        "    def checkpoints(self, base):\n"
        "        return [base.at(base.epochs - back) for back in reversed(range(self.members))]\n"
    )
    assert project.write(SINGLE + '[methods.last]\nkind = "last_epochs:Last"\nmembers = 3\n').train() == 4
    assert [(row["members"], row["epochs"]) for row in project.lines()] == [("1", "4"), ("3", "4")]


def test_another_way_to_combine_trains_nothing(project):
    project.write(PRUNE_TUNE).train()
    (before,) = project.lines()
    assert project.write(PRUNE_TUNE + 'combine = ["softmax", "logits", "vote"]\n').train() == 0
    rows = project.lines()
    assert [row["combine"] for row in rows] == ["softmax", "logits", "vote"]
    assert len({row["nll"] for row in rows}) == 3
    assert rows[0]["nll"] == before["nll"]
    assert {row["member_accuracy"] for row in rows} == {before["member_accuracy"]}


def test_masks_count_as_free_only_in_their_own_columns(project):
    project.write(EVERY_METHOD).train()
    rows = {row["method"]: row for row in project.lines()}
    model = project.experiment().jobs[0].run.model
    size, pruned = measure(model), rows["prune_tune"]
    classifier = 2 * 64 * 3
    share = (classifier + (size.inference_flops - classifier) / 2) / size.inference_flops
    assert pruned["train_flops"] == rows["single"]["train_flops"]
    assert int(pruned["train_flops_masked_free"]) == pytest.approx(int(pruned["train_flops"]) * (1 + share) / 2)
    assert int(pruned["inference_flops_masked_free"]) == size.inference_flops + classifier
    weights = sum(weight.numel() for weight in prunable_weights(build(model)).values())
    assert float(pruned["mask_distance"]) == pytest.approx(2 * weights**0.5, abs=1e-3)
    assert [rows[name]["mask_distance"] for name in ("unpruned", "snapshot", "single")] == ["0.0", "", ""]
    for name in ("unpruned", "snapshot", "single"):
        assert rows[name]["train_flops_masked_free"] == rows[name]["train_flops"]


def as_first_released(project):
    """Rows with only the columns that reading requires, and runs without their masks."""
    rows = [{column: row[column] for column in SUMMARY_COLUMNS} for row in project.lines()]
    write_lines(project.folder / "results/suite/summary.csv", [], rows)
    for path in [*project.folder.glob("results/runs/*/masks.bits"), project.folder / "results/suite/predictions.csv"]:
        path.unlink()


def test_rows_with_fewer_columns_gain_the_rest_from_their_stored_runs(project):
    project.write(EVERY_METHOD).train()
    whole = [project.lines(file) for file in ("summary", "curves", "predictions")]
    as_first_released(project)
    assert project.cli("report", "results/suite").exit_code == 0
    assert project.train() == 0
    assert [project.lines(file) for file in ("summary", "curves", "predictions")] == whole


def test_without_their_weights_they_gain_what_logits_give(project):
    project.write(PRUNE_TUNE).train()
    (whole,) = project.lines()
    as_first_released(project)
    for path in list(project.folder.glob("results/runs/*/*.safetensors")):
        path.unlink()
    assert project.train() == 0
    of_masks = ("mask_distance", "train_flops_masked_free", "inference_flops_masked_free")
    assert project.lines() == [{column: cell for column, cell in whole.items() if column not in of_masks}]


def test_they_gain_nothing_from_another_execution_of_their_runs(project):
    project.write().train()
    as_first_released(project)
    (row,) = project.lines()
    write_lines(project.folder / "results/suite/summary.csv", [], [row | {"train_seconds": "99.0"}])
    assert project.train() == 0
    (after,) = project.lines()
    assert after.items() >= (row | {"train_seconds": "99.0"}).items()
    assert after.keys() - row.keys() == {"suite_command", "label_config"}
    assert not (project.folder / "results/suite/predictions.csv").exists()
