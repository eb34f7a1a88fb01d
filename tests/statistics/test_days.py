"""Weekdays as strata, and a gain that changes in the log's last days."""

import numpy as np
import pytest
from worlds.traps.days import WORLDS

import wouldbe
from wouldbe.config import load_config
from wouldbe.diagnostics.timeline import Timeline
from wouldbe.inference.groups import GroupSums, measurement_over_days


def sums(gains):
    """Days of one size, each with a standard error of 1."""
    ones = np.ones(count := len(gains))
    totals = (gains - gains.mean()) / count
    return GroupSums(np.arange(count), ones, totals, ones / count**2, 0 * ones)


def weekly(count, weekend):
    return weekend * (np.arange(count) % 7 >= 5)


@pytest.fixture(scope="module")
def faded():
    config = load_config(WORLDS["a gain that comes from weekends"](0, None).config)

    def reasons(gains):
        timeline = Timeline(config, sums(gains), gains.mean(), len(gains) ** -0.5)
        return [reason.message for reason in (*timeline.change("reward"), *timeline.decay())][:1]

    return reasons


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a better logger in the last 3 days", "gain_faded"),
        ("a worse logger in the last 3 days", "gain_faded"),
        ("a ramp-up in the last 2 days", "gain_shown"),
        ("slow novelty", "gain_faded"),
        ("slow novelty, and a gain that lasts", "gain_shown"),
        ("slow novelty, time unmapped", "gain_faded"),
        ("a gain that lasts, time unmapped", "gain_shown"),
        ("retention that has yet to fall", "unripe_outcomes"),
        ("the day of a last visit", "gain_shown"),
        ("unripe outcomes, time unmapped", "unripe_outcomes"),
        ("ripe outcomes, time unmapped", "gain_shown"),
        ("a gain that comes from weekends", "gain_shown"),
        ("a gain that ends on a bad weekend", "gain_shown"),
    ],
)
def test_the_reason_that_decides(name, code):
    log, config, *_ = WORLDS[name](1, None)
    assert wouldbe.evaluate(log, config).policies["candidate"].reasons[0].code == code


@pytest.mark.parametrize(
    ("name", "day"),
    [("a better logger in the last 3 days", "05-29"), ("a better logger on the last day", "05-31")],
)
def test_a_change_of_logger_is_dated_by_the_propensities(name, day):
    log, config, *_ = WORLDS[name](2, None)
    reason = wouldbe.evaluate(log, config).policies["candidate"].reasons[0]
    assert f"the logger changed on 2026-{day}" in reason.message
    config["policies"]["old"] = {"always": "old"}
    against_a_rule = wouldbe.evaluate(log, config | {"baseline": "old"})
    assert against_a_rule.policies["candidate"].verdict == "launch"


def test_a_date_that_is_a_feature_or_has_gaps_is_not_the_decisions_time():
    log, config, *_ = WORLDS["unripe outcomes, time unmapped"](1, None)

    def is_blocked(log):
        checks = wouldbe.evaluate(log, config).checks
        return any(check.name == "unripe_outcomes" and check.blocks_launch for check in checks)

    assert not is_blocked(log.assign(at=log["at"].where(log.index % 50 > 0)))
    config["columns"]["features"].append("at")
    assert not is_blocked(log)


def test_a_slow_decay_is_caught_where_no_run_of_days_stands_out(faded):
    [message] = faded(0.1 + 2.8 * np.exp(-np.arange(28) / 6))
    assert "wears off" in message
    assert not faded(0.7 + 2.8 * np.exp(-np.arange(28) / 6))


def test_whole_weeks_leave_only_the_spread_within_weekdays():
    gains = np.random.default_rng(0).normal(weekly(28, 20))
    within = gains.reshape(4, 7).var(axis=0, ddof=1).mean()
    assert measurement_over_days(sums(gains), 0).se == pytest.approx(np.sqrt(within / 28))


def test_an_extra_weekend_counts_as_error():
    gains = weekly(21, 20.0)[5:]
    assert measurement_over_days(sums(gains), 0).se == pytest.approx(20 * (6 / 16 - 2 / 7))


@pytest.mark.parametrize(("count", "weekend"), [(13, 20), (28, 0)])
def test_weekdays_that_do_not_recur_or_differ_are_no_strata(count, weekend):
    days = sums(np.random.default_rng(0).normal(weekly(count, weekend)))
    assert measurement_over_days(days, 0) == days.measurement(0)


@pytest.mark.parametrize("weekend", [0, -1, -8])
def test_a_steady_gain_seldom_seems_to_fade(faded, weekend):
    logs = np.random.default_rng(0).normal(1 + weekly(28, weekend) - weekend * 2 / 7, 1, (500, 28))
    assert np.mean([bool(faded(gains)) for gains in logs]) <= 0.01


def test_a_good_weekend_does_not_hide_a_fall(faded):
    gains = 2.0 + weekly(28, 14)
    gains[-2:] -= 8
    [message] = faded(gains)
    assert "allowing for the weekday" in message


def test_a_fall_that_the_gain_survived_is_not_found_again(faded):
    assert not faded(np.repeat([8, 1.2], 14))
    assert faded(np.repeat([8, 1.2, -6], [14, 12, 2]))


def test_a_bad_weekend_after_a_fall_that_the_gain_survived_is_no_fade(faded):
    assert not faded(np.repeat([30, 5], [21, 7]) + weekly(28, -10))


def test_unripe_retention_shows_in_revenue_too():
    log, config, *_ = WORLDS["retention that has yet to fall"](1, None)
    found = wouldbe.evaluate(log.assign(reward=log.reward * (20 + 10 * log.x)), config)
    assert "the zeros of 'reward'" in found.policies["candidate"].reasons[0].message


def test_a_date_that_spans_most_of_a_year_is_not_taken_for_the_time():
    log, config, *_ = WORLDS["slow novelty, time unmapped"](1, None)
    log["at"] = log["at"].min() + 10 * (log["at"] - log["at"].min())
    assert wouldbe.evaluate(log, config).policies["candidate"].verdict == "launch"
