"""Bagging, FGE, SWA and the last checkpoints."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import SINGLE, base_run, pictures
from ptbench.describe.run import charged_epochs, lineage
from ptbench.errors import BadInput
from ptbench.methods.prune_tune import PruneTune
from ptbench.models.size import measure
from ptbench.training.batches import draw_epoch
from ptbench_baselines.bagged import Bagged
from ptbench_baselines.checkpoints import Checkpoints
from ptbench_baselines.dropout import Dropout
from ptbench_baselines.fge import FGE
from ptbench_baselines.swa import SWA

LAST = "[methods.checkpoints]\nmembers = 3\n"


@given(st.integers(12, 300))
def test_the_defaults_spend_any_budget_exactly(epochs):
    for method in (Dropout(), Checkpoints(), FGE(), FGE(also_from=0.77), FGE(members=3, cycle_epochs=2), SWA()):
        members = method.checkpoints(base_run(epochs=epochs))
        assert len(set(members)) == len(members)
        assert charged_epochs(members) == epochs


@pytest.mark.parametrize(
    ("method", "cost"), [(Bagged(members=8), 14.4), (PruneTune(members=8, child_epochs=1, bagging=True), 15.2)]
)
def test_each_member_keeps_to_a_bag_of_its_own_and_is_charged_for_that(method, cost):
    members = method.checkpoints(base_run(epochs=16, batch_size=10))
    assert charged_epochs(members) == cost
    bags = []
    for member in members:
        first, second = (draw_epoch(member.run, epoch)[:, 0].flatten().tolist() for epoch in (0, 1))
        assert first != second
        assert len(first) == len(set(first)) == len({*first, *second}) == 90
        bags.append(frozenset(first))
    assert len(set(bags)) == 8


def test_fge_has_the_members_of_table_2_each_at_the_lowest_rate():
    members = FGE(also_from=0.77).checkpoints(base_run(epochs=200))
    assert list(lineage(members).values()) == [156, 22, 22]
    expected = [(start, low) for start in (120, 156) for low in (2, 6, 10, 14, 18, 22)]
    assert [(member.run.parents[0].epoch, member.epoch) for member in members] == expected
    run = members[0].run
    rates = [run.rate(step) for step in range(22 * run.steps_per_epoch)]
    by_epoch = rates[run.steps_per_epoch - 1 :: run.steps_per_epoch]
    assert by_epoch[:6] == pytest.approx([0.02525, 0.0005, 0.02525, 0.05, 0.02525, 0.0005])
    assert np.abs(np.diff(rates)) == pytest.approx(0.0495 / (2 * run.steps_per_epoch))


def test_fge_goes_on_from_its_parent(project):
    project.write("[methods.fge]\nmembers = 2\ncycle_epochs = 2\nhigh_lr = 1e-20\n").train()
    experiment = project.experiment()
    member = experiment.rows[0].members[-1]
    stems = [experiment.store.load_weights(each)["stem.conv.weight"] for each in (member, *member.run.parents)]
    assert torch.equal(*stems)


def test_swa_averages_the_last_fifth_at_a_constant_rate():
    (member,) = SWA().checkpoints(base_run(epochs=200))
    assert [parent.epoch for parent in member.run.parents] == list(range(161, 201))
    run = member.run.parents[0].run
    rates = [run.rate(epoch * run.steps_per_epoch) for epoch in (0, 80, 112, 144, 160, 199)]
    assert rates == pytest.approx([0.1, 0.1, 0.075, 0.05, 0.05, 0.05])


def test_swa_is_the_mean_of_the_weights_with_statistics_of_its_own(project):
    project.write("[methods.swa]\naveraged_epochs = 3\naugment = false\nbatch_size = 100\n").train()
    experiment, (row,) = project.experiment(), project.lines()
    (member,) = experiment.rows[0].members
    averaged, parents = experiment.store.load_weights(member), map(experiment.store.load_weights, member.run.parents)
    stem = torch.stack([each["stem.conv.weight"] for each in parents]).mean(0)
    torch.testing.assert_close(averaged["stem.conv.weight"], stem)

    pixels = torch.tensor(pictures()["x_train"]).float()
    inputs = (pixels - pixels.mean((0, 1, 2))) / pixels.std((0, 1, 2), correction=0)
    features = torch.nn.functional.conv2d(inputs.permute(0, 3, 1, 2), stem, padding=1)
    torch.testing.assert_close(averaged["stages.0.blocks.0.norm1.running_var"], features.var((0, 2, 3)))

    size = measure(member.run.model)
    assert (row["members"], row["epochs"], row["updates"], row["status"]) == ("1", "4", "4", "ok")
    assert int(row["train_flops"]) == 100 * (4 * size.train_flops + size.inference_flops)
    assert [point["epochs"] for point in project.lines("curves")] == ["1", "2", "3", "4"]


def test_swa_of_a_diverged_run_is_diverged(project):
    project.write("[methods.swa]\nlr = 1e30\n").train()
    assert project.lines()[0]["status"] == "diverged"


def test_the_last_checkpoints_cost_no_training_even_in_a_later_slice(project):
    assert project.write(SINGLE + LAST).train(results="whole") == 4
    assert project.train(only=["method=single"]) == 4
    assert project.train(only=["method=checkpoints"]) == 0
    assert project.figures() == project.figures("whole")


def test_a_slice_runs_although_another_method_does_not_fit_the_budget(project):
    assert project.write(SINGLE + "[methods.checkpoints]\nmembers = 9\n").train(only=["method=single"]) == 4


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[methods.checkpoints]\nmembers = 5", "allowed: 1 to 4"),
        ("[methods.fge]", "needs 7 epochs, and the budget is 4"),
        ("[methods.fge]\ncycle_epochs = 3", "multiple of 2"),
        ("[methods.fge]\nmembers = 3\nalso_from = 0.5", "an even number"),
        ("[methods.swa]\naveraged_epochs = 4", "allowed: below 4"),
        ("[methods.dropout]\ndropout = 1.0", "less than 1"),
        ("[methods.bagged]\nmembers = 2\nbag = 0.1", "batch_size = 16 is more than .* allowed: 1 to 10,"),
        ('[methods.single]\ncombine = "mean"', "'softmax', 'logits' or 'vote'"),
    ],
)
def test_settings_that_cannot_work_are_refused(project, table, message):
    with pytest.raises(BadInput, match=message):
        project.write(table).experiment()
