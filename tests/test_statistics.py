"""Intervals against SciPy's and against simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ptbench.report.statistics import bootstrap_margin, crossing, paired, unbeaten
from ptbench.results.predictions import prediction_columns

FINE = 1e-9


def test_one_comparison_is_a_paired_t_interval():
    ours, theirs = np.array([51, 56, 53.5, 52]), np.array([50, 54, 53, 50.25])
    test, expected = paired((ours - theirs)[None], FINE), stats.ttest_rel(ours, theirs).confidence_interval()
    assert [*test.mean - test.margin, *test.mean + test.margin] == pytest.approx(list(expected))


def with_p_values(p_values, seeds=5):
    noise = stats.zscore(np.arange(seeds), ddof=1) * seeds**0.5  # a standard error of 1
    return stats.t.isf(np.array(p_values) / 2, seeds - 1)[:, None] + noise


def test_holm_loosens_the_level_with_each_rejection_and_stops_at_the_first_failure():
    test = paired(with_p_values([0.04, 0.01, 0.03, 0.016]), FINE)
    assert test.real.tolist() == [False, True, False, True]  # 0.04 would pass the last step, but 0.03 fails first
    assert 2 * stats.t.sf(test.margin, 4) == pytest.approx([0.05 / 2, 0.05 / 4, 0.05 / 2, 0.05 / 3])


@given(st.lists(st.floats(1e-6, 0.2), min_size=1, max_size=8))
def test_an_interval_excludes_zero_when_the_holm_adjusted_p_value_is_small(p_values):
    ordered = np.sort(p_values)
    adjusted = np.maximum.accumulate(ordered * np.arange(len(ordered), 0, -1))
    clear = np.abs(adjusted - 0.05) > 1e-6
    assert (paired(with_p_values(ordered), FINE).real == (adjusted < 0.05))[clear].all()


def test_one_seed_has_no_interval_and_is_no_comparison():
    test = paired(np.array([[9, np.nan, np.nan], [np.nan] * 3, [1, 2, 3]]), FINE)
    assert (test.pairs.tolist(), test.mean[0], test.real.any()) == ([1, 0, 3], 9, False)
    assert np.isnan(test.margin[:2]).all()
    assert test.margin[2] == paired(np.array([[1.0, 2, 3]]), FINE).margin[0]


def simulate(effects, seeds, step=FINE, spread=1.0, tables=1500):
    """Whether each interval covers its effect. A seed moves all methods alike, and the reference's noise is shared."""
    random, effects, covered = np.random.default_rng(0), np.array(effects, float), []
    for _ in range(tables):
        noise = spread * (3 * random.normal(size=seeds) + random.normal(size=(len(effects) + 1, seeds)))
        scores = step * np.round((np.append(0, effects)[:, None] + noise) / step)
        test = paired(scores[1:] - scores[0], step)
        covered.append(np.abs(test.mean - effects) <= test.margin)
    return np.array(covered)


SLACK = 0.015  # over two and a half standard errors of a share near 0.95


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_an_interval_covers_95_times_in_100(seeds):
    assert simulate([1], seeds).mean() == pytest.approx(0.95, abs=SLACK)


@pytest.mark.parametrize("effects", [[0] * 6, [0, 0, 0, 2, 30, 30], [0, 30, 30, 30]])
def test_in_a_table_each_interval_covers_and_a_false_star_is_rare(effects):
    covered = simulate(effects, 4)
    assert covered.mean(axis=0).min() > 0.95 - SLACK
    assert 0.95 - SLACK < covered[:, np.array(effects) == 0].all(axis=1).mean() < 0.985


def test_seeds_that_agree_by_chance_on_a_small_test_set_make_no_star():
    assert simulate([0], 2, step=0.2, spread=0.2).mean() > 0.95 - SLACK


def test_the_truly_best_row_is_unbeaten_95_times_in_100_and_a_far_worse_one_seldom():
    random, effects = np.random.default_rng(0), np.array([0.01, 0, 0, 0, 0, -12])[:, None]
    found = np.mean([unbeaten(effects + random.normal(size=(6, 4)), np.zeros(6), FINE) for _ in range(1000)], axis=0)
    assert (found[0] >= 0.95, found[-1] < 0.05) == (True, True)


def resampled(correct):
    columns = prediction_columns(np.log(np.tile([0.9, 0.1], (len(correct), 1))), 1 - correct.astype(int))
    return np.array(columns["resampled"].split(), float)


def two_models(random, images):
    """Mostly right on the same images. The second is better by 2 points."""
    difficulty = random.uniform(size=images)
    return difficulty < 0.9, np.where(random.uniform(size=images) < 0.8, difficulty < 0.9, True)


def test_the_bootstrap_is_paired_and_agrees_with_scipy():
    first, second = two_models(np.random.default_rng(0), 2000)
    (margin,) = bootstrap_margin((resampled(second) - resampled(first))[None]) / 2000
    theirs = stats.bootstrap(
        (second * 1.0, first * 1.0), lambda a, b: (a - b).mean(), paired=True, n_resamples=2000, random_state=0
    )
    assert margin == pytest.approx(1.96 * theirs.standard_error, rel=0.08)
    assert margin < 0.6 * bootstrap_margin(resampled(first)[None])[0] / 2000


def test_the_bootstrap_covers_the_difference_on_all_images_95_times_in_100():
    random, covered = np.random.default_rng(0), []
    for _ in range(600):
        first, second = two_models(random, 2000)
        (margin,) = bootstrap_margin((resampled(second) - resampled(first))[None]) / 2000
        covered.append(abs(second.mean() - first.mean() - 0.02) <= margin)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def test_the_resamples_never_change():
    """Or rows written by two releases could not be paired."""
    assert resampled(np.arange(100) % 3 == 0)[:6].tolist() == [-1, -3, -2, 4, 0, 5]


@pytest.mark.parametrize(
    ("leads", "log", "expected"),
    [
        ([-3, -1, 1], False, (12, "")),
        ([-3, -1, 1], True, (8 * 2**0.5, "")),
        ([-1, 3, -1], False, (5, "")),
        ([0, 1, 2], True, (4, "")),
        ([-3, -1, 0], True, (16, "")),
        ([1, 2, 3], True, (4, "≤")),
        ([-3, -2, -1], True, (16, ">")),
    ],
)
def test_a_crossing_is_interpolated_and_never_extrapolated(leads, log, expected):
    at, error, bound = crossing(np.array([4.0, 8, 16]), np.array(leads, float)[:, None], log)
    assert (at, bound) == (pytest.approx(expected[0]), expected[1])
    assert np.isnan(error)


def test_a_crossing_has_the_standard_error_of_the_seeds_own():
    own = np.array([3.0, 4, 8])
    found = crossing(np.array([0.0, 10]), np.array([[0], [10]]) - own)
    assert (found.at, found.error) == pytest.approx((5, stats.sem(own)))
