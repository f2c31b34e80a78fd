"""Sharing and resuming."""

import gc
import json
import shutil
import weakref
from itertools import combinations

import numpy as np
import pytest
import torch

from helpers import EVERY_METHOD, PRUNE_TUNE, SINGLE, drive, pictures
from ptbench.errors import BadInput
from ptbench.store.runs import Need
from ptbench.training.step import Step


@pytest.fixture(autouse=True)
def save_every_epoch(monkeypatch):
    monkeypatch.setattr("ptbench.training.loop.TRAINING_PER_SAVE", 0)


def forget_rows(project):
    shutil.rmtree(project.folder / "results" / "suite")


def remove(project, pattern):
    for path in list((project.folder / "results" / "runs").glob(pattern)):
        path.unlink()


def test_shared_runs_are_trained_once_and_charged_to_every_row(project):
    # Both parents are the first independent member.
    assert project.write(EVERY_METHOD).train() == 6 * 4 - 2 * 2
    assert {row["epochs"] for row in project.lines()} == {"4"}
    before = project.figures()
    assert project.train() == 0
    forget_rows(project)
    assert project.train() == 0
    assert project.figures() == before


def test_labels_and_the_order_of_methods_change_no_figure(project):
    project.write(SINGLE + PRUNE_TUNE).train()
    project.write(PRUNE_TUNE.replace("prune_tune]", 'mine]\nkind = "prune_tune"') + SINGLE).train(results="other")
    assert [row["nll"] for row in project.lines()] == [row["nll"] for row in project.lines(results="other")][::-1]


def test_members_differ_and_children_leave_their_parent_unchanged(project):
    experiment = project.write(EVERY_METHOD).experiment()
    store, parent = experiment.store, experiment.rows[1].members[0].run.parents[0]
    drive(next(job for job in experiment.jobs if job.run == parent.run), experiment)
    before = store.load_weights(parent)
    project.train()
    assert all(torch.equal(tensor, before[name]) for name, tensor in store.load_weights(parent).items())
    for row in experiment.rows:
        for one, other in combinations([store.load_weights(m)["stem.conv.weight"] for m in row.members], 2):
            assert not torch.equal(one, other)
    stems = [store.load_weights(child)["stem.conv.weight"] for child in experiment.rows[1].members]
    assert torch.equal(stems[0] == 0, stems[1] != 0)


def test_a_child_starts_from_its_parents_weights(project):
    project.write(PRUNE_TUNE + 'tuning = "constant"\ntuning_lr = 1e-12\n').train()
    experiment = project.experiment()
    children = experiment.rows[0].members
    halves = [experiment.store.load_weights(child)["stem.conv.weight"] for child in children]
    assert torch.equal(sum(halves), experiment.store.load_weights(children[0].run.parents[0])["stem.conv.weight"])


@pytest.mark.parametrize("optimizer", ["sgd", "nesterov", "adam"])
@pytest.mark.parametrize(
    "method",
    [
        "[methods.snapshot]\nmembers = 4\n",
        "[methods.dropout]\n",
        PRUNE_TUNE.replace("= 1", "= 3\nparent_epochs = 3\nbagging = true"),
    ],
)
def test_an_interrupted_run_continues_and_ends_with_the_same_weights(project, method, optimizer):
    project.write(f'{method}optimizer = "{optimizer}"\n').train(results="whole")
    experiment = project.experiment()
    for job in experiment.jobs:
        assert drive(job, experiment, stop_at=3) == [1, 2]
        assert {j.run: left for j, left in project.experiment().epochs_left.items()}[job.run] == job.epochs - 2
        assert drive(job, experiment) == list(range(3, job.epochs + 1))
        assert (
            experiment.store.record(job.run).weights
            == project.experiment(results="whole").store.record(job.run).weights
        )
    experiment.write_results()
    assert project.figures() == project.figures("whole")
    assert not list(project.folder.glob("results/runs/*/resume*"))


@pytest.mark.parametrize("setting", ["momentum_ema", "adagrad", "rmsprop", "adamw", 'adam"\nbatch_size = "full'])
def test_so_does_one_of_any_other_optimizer_or_with_full_batches(project, setting):
    np.savez(project.folder / "data" / "toy.npz", **pictures(train=301))
    project.write(f'{SINGLE}lr = 0.01\noptimizer = "{setting}"\n').train(results="whole")
    experiment = project.experiment()
    drive(experiment.jobs[0], experiment, stop_at=3)
    assert project.train() == 2
    assert project.figures() == project.figures("whole")


def test_a_truncated_state_is_trained_again_from_the_start(project):
    experiment = project.write().experiment()
    drive(experiment.jobs[0], experiment, stop_at=3)
    (state,) = project.folder.glob("results/runs/*/resume.safetensors")
    state.write_bytes(state.read_bytes()[:-100])
    assert project.train() == 4


def test_missing_logits_come_from_stored_weights(project):
    project.write(EVERY_METHOD).train()
    before = project.figures()
    forget_rows(project)
    remove(project, "*/*.npy")
    assert set(project.experiment().pending.values()) == {Need.EVALUATION}
    assert project.train() == 0
    assert project.figures() == before


def test_other_scored_images_train_nothing(project):
    project.write(PRUNE_TUNE).train()
    assert project.write(PRUNE_TUNE, top="test_size = 30").train() == 0
    assert project.lines()[0]["scored_images"] == "30"


def test_missing_weights_matter_only_when_they_are_needed(project):
    fixed_parent = "[methods.prune_tune]\nparent_epochs = 2\nchild_epochs = 1\nmembers = {}\n"
    project.write(fixed_parent.format(2)).train()
    forget_rows(project)
    remove(project, "*/*.safetensors")
    assert project.train() == 0
    project.write(fixed_parent.format(4))
    assert "weights that are needed now are missing" in project.cli("plan", "suite.toml", "--device", "cpu").output
    assert project.train() == 2 + 2  # the parent comes out the same, so its first two children stand


def test_children_of_another_parent_are_not_combined(project):
    project.write(PRUNE_TUNE).train()
    forget_rows(project)
    experiment = project.experiment()
    path = experiment.store.folder(experiment.rows[0].members[1].run) / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"parents": ["0" * 16]}))
    assert experiment.write_results() == 1
    assert project.train() == 1


def test_training_again_for_another_checkpoint_keeps_the_first(project):
    experiment = project.write().experiment()
    (job,) = experiment.jobs
    drive(job, experiment)
    job.members = {2}
    assert drive(job, experiment) == [1, 2, 3, 4]
    assert set(experiment.store.record(job.run).weights) == {2, 4}


def test_a_newer_format_is_refused(project):
    project.write().train()
    forget_rows(project)
    (path,) = project.folder.glob("results/runs/*/run.json")
    path.write_text('{"format": 2}')
    with pytest.raises(BadInput, match="upgrade ptbench"):
        project.experiment()


def test_damaged_logits_give_no_row_and_are_made_again_from_the_weights(project):
    project.write().train()
    before = project.figures()
    forget_rows(project)
    (path,) = (each for each in project.folder.glob("results/runs/*/*.npy") if np.load(each).shape == (131, 3))
    path.write_bytes(path.read_bytes()[:200])
    experiment = project.experiment()
    assert experiment.write_results() == 1
    assert [f"{path} is damaged" in str(each) for each in experiment.set_aside_damaged()] == [True]
    assert (project.train(), project.figures()) == (0, before)


def test_weights_with_one_changed_bit_are_never_loaded(project):
    project.write().train()
    ((path, content),) = project.stored("*.safetensors").items()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    experiment = project.experiment()
    with pytest.raises(BadInput, match="is damaged"):
        experiment.store.load_weights(experiment.rows[0].members[0])


def test_a_finished_run_frees_its_tensors_without_waiting_for_the_garbage_collector(project, monkeypatch, request):
    """Otherwise a device's memory would grow with the number of children."""
    project.write(SINGLE + PRUNE_TUNE).train(only=["method=single"])  # torch's first optimizer is left in a cycle
    held = []
    monkeypatch.setattr(Step, "close", lambda step: held.extend(map(weakref.ref, step.network.parameters())))
    gc.disable()
    request.addfinalizer(gc.enable)
    project.train()
    assert held
    assert all(parameter() is None for parameter in held)


def test_tied_weights_can_be_stored(project):
    project.write().train()
    experiment, tied = project.experiment(), torch.arange(6.0)
    (member,) = experiment.rows[0].members
    record = experiment.store.record(member.run)
    experiment.store.save_weights(member, record, {"first": tied, "second": tied})
    experiment.store.finish(member.run, record)
    assert torch.equal(experiment.store.load_weights(member)["second"], tied)
