import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import base_run
from ptbench import Constant, OneCycle
from ptbench.describe.run import charged_epochs, lineage
from ptbench.methods.prune_tune import PruneTune
from ptbench_baselines.independent import Independent
from ptbench_baselines.single import Single
from ptbench_baselines.snapshot import Snapshot


@given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 60))
def test_every_method_is_charged_exactly_its_budget(pairs, child_epochs, parent_epochs):
    members = 2 * pairs
    base = base_run(epochs=members * child_epochs + parent_epochs)
    assert charged_epochs(Single().checkpoints(base)) == base.epochs
    for method in (
        Independent(members=members),
        Snapshot(members=members),
        PruneTune(members=members, child_epochs=child_epochs),
    ):
        checkpoints = method.checkpoints(base)
        assert len(set(checkpoints)) == members
        assert charged_epochs(checkpoints) == base.epochs


@pytest.mark.parametrize(("member_epochs", "cost"), [("full", 160), (40, 160), (5, 20)])
def test_independent_members_of_a_given_length_are_charged_in_full(member_epochs, cost):
    assert charged_epochs(Independent(member_epochs=member_epochs).checkpoints(base_run(epochs=40))) == cost


def test_the_default_is_the_papers_large_budget_and_the_parent_is_no_member():
    children = PruneTune().checkpoints(base_run(epochs=200))
    assert list(lineage(children).values()) == [140, 10, 10, 10, 10, 10, 10]
    assert {(child.run.schedule, child.run.lr) for child in children} == {(OneCycle(), 0.1)}
    assert {child.run.parents for child in children} == {(base_run(epochs=140).end(),)}


def test_constant_tuning_goes_on_at_the_parents_last_rate_unless_one_is_given():
    child = PruneTune(tuning="constant").checkpoints(base_run(epochs=40))[0].run
    assert (child.schedule, child.lr) == (Constant(), pytest.approx(0.001))
    assert PruneTune(tuning="constant", tuning_lr=0.02).checkpoints(base_run(epochs=40))[0].run.lr == 0.02


def test_methods_share_the_runs_that_are_equal():
    base = base_run()
    assert Independent(member_epochs="full").checkpoints(base)[0] == Single().checkpoints(base)[0]
    few, many = (PruneTune(members=members, parent_epochs=6).checkpoints(base) for members in (2, 4))
    assert few == many[:2]
    control = PruneTune(members=2, masks="random", sparsity=0).checkpoints(base)
    assert charged_epochs(few + control) == 6 + 4


def test_a_child_does_not_replay_its_parents_batches():
    child = PruneTune(members=2).checkpoints(base_run())[0].run
    parent = child.parents[0].run
    assert child.seed_for("batches") not in {parent.seed_for("batches", epoch) for epoch in range(parent.epochs)}
