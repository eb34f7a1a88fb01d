"""The interval functions, against values worked out by hand or taken from standard tables."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wouldbe.estimators.calibrated import choose_cap
from wouldbe.estimators.scores import Scores
from wouldbe.inference.allowances import Excess, Extent, Limits, Moments, NoiseSums
from wouldbe.inference.intervals import (
    Allowance,
    Interval,
    bound,
    degrees_of_freedom,
    interval,
    score_distance,
)
from wouldbe.inference.multiplicity import tail_for_each
from wouldbe.inference.reducer import Measurement
from wouldbe.inference.terms import RatioTotals
from wouldbe.inference.uncertain import Uncertain


def mean_of(values):
    influence = (np.array(values, float) - np.mean(values)) / len(values)
    return Measurement(np.mean(values), len(values), *(np.sum(influence**k) for k in (2, 3, 4)))


EVEN = mean_of([-1, 1] * 5)  # its standard error is 1/3
EXACT = Measurement(0.0, 1000, 0.0, 0.0, 0.0)


def test_symmetric_noise_gives_students_interval():
    assert interval(EVEN, 0.025) == pytest.approx((-2.2622 / 3, 2.2622 / 3), abs=1e-4)


def test_four_events_give_the_poisson_score_bound_above_and_nearly_the_exact_one_below():
    assert 4 + score_distance(1.96, variance=4, slope=1) == pytest.approx(10.286, abs=1e-3)
    assert 4 - score_distance(1.96, variance=4, slope=-1) == pytest.approx(1.040, abs=1e-3)


def test_a_few_large_values_leave_few_degrees_of_freedom():
    assert degrees_of_freedom(mean_of([0] * 996 + [-9, 9, -9, 9])) == pytest.approx(8.03, abs=0.01)


def test_no_event_in_five_hundred_follows_the_rule_of_three():
    assert bound(EXACT, 1, 0.05, Allowance(event=1 / 500)) == pytest.approx(0.005991, abs=1e-6)


def test_room_is_added_in_full():
    assert bound(EVEN, -1, 0.025, Allowance(room=2)) == pytest.approx(-2.7541, abs=1e-4)


def test_the_pooled_skew_can_only_widen():
    # δ² = t² (1/9 + 0.1 δ)
    assert bound(EVEN, 1, 0.025, Allowance(pooled_slope=0.1)) == pytest.approx(1.0521, abs=1e-4)
    assert bound(EVEN, 1, 0.025, Allowance(pooled_slope=-0.1)) == pytest.approx(0.7541, abs=1e-4)


def test_a_ratio_follows_fieller():
    # 1 / B, with B = 1 ± 0.1: the ends are 1 / (1 ± 0.196).
    measured = Measurement(1.0, 1e9, 0.01, 0.0, 0.0)
    above = Allowance(ratio_slope=0.02, curvature=0.01)
    assert bound(measured, 1, 0.025, above) == pytest.approx(1 / 0.804, abs=1e-4)
    assert np.isnan(bound(measured, 1, 0.025, Allowance(curvature=0.3)))


def test_no_end_lies_where_the_metric_cannot():
    plain = Uncertain.plain(EVEN)
    bounded = Uncertain(plain.point, plain.low, plain.high, possible=Interval(0.1, 0.5))
    assert (bounded.estimate, *bounded.interval(0.025)) == (0.1, 0.1, 0.5)


@pytest.mark.parametrize(
    ("limits", "below", "above"),
    [
        (Limits(0, 1, is_binary=True), 0.002, 0.008),
        (Limits(0, 100, is_declared=True), 0.002, 0.998),
        (Limits(floor=0), 0.002, 0.05),
        (Limits(), 0.03, 0.05),
    ],
)
def test_room_reaches_a_firm_limit_and_otherwise_the_worst_logged_error(limits, below, above):
    # A hundredth of the mass is above the cap, and the model predicts 0.2 for it.
    noise, excess = Moments.of(np.array([-1.0, 1.0])), Excess(np.array([0, 1]), np.array([0, 0.2]))
    sums = NoiseSums(100, noise, noise, Extent(-3, 5, False), excess, RatioTotals(20, 100))
    rooms = [sums.allowance(side, limits, (0.2, 0.2), sums).room for side in (-1, 1)]
    assert rooms == pytest.approx([below, above])


def test_the_cap_spares_weights_that_are_drawn_often():
    def cap(heavy):
        weight = np.r_[np.ones(100), [51.0] * heavy, [3.0] * 100]
        return choose_cap(
            Scores(reward=weight, weight=weight, q_hat=weight, v_hat=weight), 1, 0.025
        )

    assert cap(heavy=4) > 51
    assert cap(heavy=1) == pytest.approx(1 + np.sqrt(400 / (np.log(40) - 1)), rel=0.01)


@pytest.mark.parametrize(
    ("correlation", "each"),
    [(0, 1 - 0.975**0.1), (0.5, 0.00332), (1, 0.025)],  # the second is Dunnett's 2.716
)
def test_ten_candidates_share_the_error_by_their_correlation(correlation, each):
    covariance = correlation + (1 - correlation) * np.eye(10)
    assert tail_for_each(0.025, covariance) == pytest.approx(each, rel=0.04)


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(-100, 100), min_size=3, max_size=30), st.floats(0.1, 10))
def test_intervals_follow_the_metrics_scale_and_sign_and_nest(values, scale):
    (low, high), strict = interval(mean_of(values), 0.05), interval(mean_of(values), 0.005)
    mirrored = interval(mean_of([-scale * each for each in values]), 0.05)
    assert strict.low <= low <= np.mean(values) <= high <= strict.high
    assert mirrored == pytest.approx((-scale * high, -scale * low), abs=1e-6)
