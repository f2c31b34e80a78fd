import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptbench import Constant, CosineCycles, LinearDecay, OneCycle, split_epochs
from ptbench.describe.schedules import SCHEDULES


def factors(schedule, epochs, steps_per_epoch):
    return [schedule.factor(step, epochs, steps_per_epoch) for step in range(epochs * steps_per_epoch)]


def test_constant():
    assert factors(Constant(), 2, 2) == [1, 1, 1, 1]


def test_linear_decay_holds_for_half_and_reaches_a_hundredth_at_nine_tenths():
    assert factors(LinearDecay(), 5, 2) == pytest.approx([1, 1, 1, 1, 1, 1, 0.7525, 0.505, 0.2575, 0.01])
    assert factors(LinearDecay(), 200, 1)[180:] == pytest.approx([0.01] * 20)


def test_cosine_cycles_move_at_every_step_and_restart_after_the_snapshot():
    assert factors(CosineCycles(2), 4, 2) == pytest.approx([1, 0.853553, 0.5, 0.146447] * 2, abs=1e-6)
    assert CosineCycles(2).cycle_ends(4) == [2, 4]


def test_cosine_cycles_of_unequal_length_end_on_epochs():
    assert factors(CosineCycles(2), 5, 1) == pytest.approx([1, 0.75, 0.25, 1, 0.5])
    assert CosineCycles(2).cycle_ends(5) == [3, 5]


def test_one_cycle():
    rates = factors(OneCycle(), 1, 41)
    assert rates[:5] == pytest.approx([0.01, 0.154982, 0.505, 0.855018, 1], abs=1e-6)
    assert [rates[16], rates[22], rates[28]] == pytest.approx([0.75, 0.5, 0.25], abs=1e-6)
    assert rates[40] == pytest.approx(1e-6)
    assert rates[4:] == sorted(rates[4:], reverse=True)


@given(st.sampled_from(list(SCHEDULES.values())), st.integers(1, 12), st.integers(1, 12))
def test_every_step_has_a_positive_rate_no_higher_than_the_base(schedule, epochs, steps):
    assert all(0 < factor <= 1 for factor in factors(schedule, epochs, steps))


@given(st.integers(1, 30), st.integers(0, 200))
def test_split_epochs_spends_all_of_the_budget_evenly(parts, spare):
    lengths = split_epochs(parts + spare, parts)
    assert (len(lengths), sum(lengths)) == (parts, parts + spare)
    assert max(lengths) - min(lengths) <= 1
