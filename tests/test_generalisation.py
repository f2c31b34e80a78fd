"""Scores on training images, and twins."""

import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from helpers import PRUNE_TUNE, SINGLE, base_run, drive, make_step, pictures, train, weights
from ptbench.data.source import load
from ptbench.describe.run import TrainingSet
from ptbench.errors import BadInput
from ptbench.models.build import build
from ptbench.results.csv_files import write_lines
from ptbench.results.stability import parameter_distance
from ptbench.training.batches import draw_epoch

TWINS = SINGLE + "twins = true\n"
GAP = ("train_accuracy", "train_nll", "gap")


@pytest.mark.parametrize("method", ["[methods.dropout]\n", PRUNE_TUNE])
def test_training_scores_are_the_ensembles_on_unaugmented_images_in_evaluation_mode(project, method):
    project.write(method).train()
    experiment, (row,), arrays = project.experiment(), project.lines(), pictures()
    pixels = torch.from_numpy(arrays["x_train"]).double()
    inputs = ((pixels - pixels.mean((0, 1, 2))) / pixels.std((0, 1, 2), correction=0)).permute(0, 3, 1, 2)
    probabilities = []
    for member in experiment.rows[0].members:
        network = build(member.run.model).double().eval()
        network.load_state_dict(experiment.store.load_weights(member))
        probabilities.append(network(inputs).softmax(1).detach().numpy())
    mean = np.mean(probabilities, 0)
    assert float(row["train_accuracy"]) == pytest.approx(100 * (mean.argmax(1) == arrays["y_train"]).mean())
    assert float(row["train_nll"]) == pytest.approx(log_loss(arrays["y_train"], mean), abs=1e-5)
    assert float(row["gap"]) == pytest.approx(float(row["train_accuracy"]) - float(row["accuracy"]), abs=1e-5)


def test_a_large_training_set_is_scored_on_a_stratified_sample(project, monkeypatch):
    monkeypatch.setattr("ptbench.data.source.MOST_SEEN_IMAGES", 30)
    dataset = load(project.write().experiment().rows[0].source)
    assert list(np.bincount(dataset.seen.labels)) == [10, 10, 10]
    assert {each.tobytes() for each in dataset.seen.pixels} < {each.tobytes() for each in dataset.train.pixels}


def test_training_curves_are_asked_for_and_change_no_weight(project):
    project.write().train()
    project.write(top="training_curves = true").train(results="curves")
    assert [bool(point["train_nll"]) for point in project.lines("curves")] == [False, False, False, True]
    losses = [float(point["train_nll"]) for point in project.lines("curves", "curves")]
    assert len(set(losses)) == 4
    assert losses[-1] == float(project.lines()[0]["train_nll"])


def test_rows_written_without_a_gap_gain_it_from_their_stored_weights(project):
    project.write(PRUNE_TUNE).train()
    (whole,) = project.lines()
    write_lines(project.folder / "results/suite/summary.csv", [], [{k: v for k, v in whole.items() if k not in GAP}])
    for path in list(project.folder.glob(f"results/runs/*/*-{whole['data'].partition('-')[0]}.npy")):
        path.unlink()
    assert len(project.experiment().pending) == 2
    assert project.train() == 0
    assert project.lines() == [whole]


@given(images=st.integers(2, 600), batch=st.sampled_from([1, "full"]), seed=st.integers(0, 9), epoch=st.integers(0, 9))
def test_twins_see_the_same_batches_but_for_one_image(images, batch, seed, epoch):
    run = base_run(data=TrainingSet(fingerprint="", images=images), batch_size=batch, seed=seed, twin=1)
    first, second = draw_epoch(run, epoch), draw_epoch(run.replace(twin=2), epoch)
    assert torch.equal(first[:, 1:], second[:, 1:])
    first, second = (draw[:, 0][draw[:, 0] >= 0] for draw in (first, second))
    assert (first != second).sum() == 1
    assert len(first.unique()) == len(second.unique()) == images - 1
    assert set(first.tolist()) == set(draw_epoch(run, epoch + 1)[:, 0].remainder(images).flatten().tolist())


def test_a_twin_repeats_exactly_so_that_its_one_image_is_all_that_differs(device):
    run = base_run(model=dataclasses.replace(base_run().model, dropout=0.3), twin=1, batch_size=11)
    first, again, second = (weights(train(make_step(each, device))) for each in (run, run, run.replace(twin=2)))
    assert torch.equal(first, again)
    assert not torch.equal(first, second)


def test_distance_by_hand_and_without_buffers():
    first = {"a": torch.tensor([3.0]), "b": torch.tensor([[4.0]]), "running_mean": torch.tensor(9.0)}
    second = {"a": torch.tensor([3.0]), "b": torch.tensor([[-4.0]]), "running_mean": torch.tensor(0.0)}
    assert parameter_distance(first, second, ["a", "b"]) == pytest.approx((64 / 50) ** 0.5)
    assert parameter_distance(first, second, ["a"]) == 0


def test_twins_have_a_distance_and_a_gap_at_every_epoch_and_are_charged_as_one(project):
    assert project.write(TWINS + "epochs = 21\nbatch_size = 33\n").train() == 2 * 21
    experiment, (row,), curve = project.experiment(), project.lines(), project.lines("curves")
    assert (row["epochs"], row["members"], row["parameter_distance"]) == ("21", "1", curve[-1]["parameter_distance"])
    assert [(point["epochs"], bool(point["gap"])) for point in curve] == [(str(epoch), True) for epoch in range(1, 22)]
    for point in curve[0], curve[-1]:
        vectors = []
        for run in experiment.rows[0].twins:
            network = build(run.model)
            network.load_state_dict(experiment.store.load_weights(run.at(int(point["epochs"]))))
            vectors.append(torch.nn.utils.parameters_to_vector(network.parameters()).detach().double().numpy())
        expected = np.linalg.norm(vectors[0] - vectors[1]) / np.linalg.norm(vectors)
        assert 0 < float(point["parameter_distance"]) == pytest.approx(expected, rel=1e-5)


def test_twins_whose_differing_images_are_alike_stay_together(project):
    """All the images but two are the same, so the swap changes nothing."""
    arrays = pictures()
    arrays["x_train"][2:], arrays["y_train"][2:] = arrays["x_train"][0], 0
    arrays["y_train"][:2] = 1, 2
    np.savez(project.folder / "data" / "toy.npz", **arrays)
    project.write(TWINS).train()
    assert {point["parameter_distance"] for point in project.lines("curves")} == {"0.0"}


def test_a_row_waits_for_its_second_twin_and_resumes_it(project, monkeypatch):
    monkeypatch.setattr("ptbench.training.loop.TRAINING_PER_SAVE", 0)
    project.write(TWINS).train(results="whole")
    experiment = project.experiment()
    drive(experiment.jobs[0], experiment)
    drive(experiment.jobs[1], experiment, stop_at=3)
    assert experiment.write_results() == 1
    assert project.train() == 2
    assert project.figures() == project.figures("whole")


def test_twins_that_diverge_are_a_diverged_row(project):
    project.write(TWINS + "lr = 1e30\n").train()
    assert [row["status"] for row in project.lines()] == ["diverged"]


def test_twins_share_their_trials_with_a_row_that_has_none(project):
    project.write(SINGLE + 'lr = "tune"\nepochs = 1\n').train()
    assert project.write(TWINS + 'lr = "tune"\nepochs = 1\n').train() == 2


def test_an_ensemble_has_no_twins(project):
    with pytest.raises(BadInput, match=r"methods\.prune_tune: twins = true needs one network"):
        project.write(PRUNE_TUNE + "twins = true\n").experiment()
