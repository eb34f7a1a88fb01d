"""The fall of a level toward a log's end: found where outcomes are unripe, and seldom elsewhere."""

import numpy as np
import pandas as pd
import pytest
from worlds.traps.support import WORLDS

import wouldbe
from wouldbe.validation.feed.falls import chance_if_even, first_low_age, pooled, steepest_fall
from wouldbe.validation.feed.ripeness import FALL, LEVEL, falls_shown
from wouldbe.validation.suite import FEED

AGE = np.arange(28)
SOUND = {
    "flat": lambda _: np.full(28, 0.1),
    "few events": lambda _: np.full(28, 0.0003),
    "ends on a weekend": lambda _: np.where(AGE % 7 < 2, 0.01, 0.1),
    "one week that ends on a weekend": lambda _: np.where(AGE[:7] < 2, 0.01, 0.1),
    "holiday": lambda _: np.where(abs(AGE - 14) < 3, 0.01, 0.1),
    "sale": lambda _: np.where(abs(AGE - 14) < 2, 0.3, 0.1),
    "trend": lambda _: 0.06 + 0.04 * AGE / 28,
    "daily swings": lambda rng: 0.1 * rng.lognormal(0, 0.3, 28),
}


def drawn(rng, rate, rows=2000, action=0):
    events = rng.binomial(rows, rate).astype(float)
    sums = {"weight": rows * 1.0, "total": events, "squares": events}
    return pd.DataFrame({"action": action, "age": AGE[: len(rate)], **sums})


def is_blocked(days):
    return not FEED.allows({FALL: steepest_fall(days, LEVEL).least})


@pytest.mark.parametrize("shape", SOUND)
def test_sound_levels_seldom_block(shape):
    rng = np.random.default_rng(0)
    assert sum(is_blocked(drawn(rng, SOUND[shape](rng)).set_index("age")) for _ in range(200)) <= 1


def test_a_fall_is_found_and_dated():
    days = pooled(drawn(np.random.default_rng(0), np.where(AGE < 10, 0, 0.3)))
    assert is_blocked(days)
    assert first_low_age(days) == 9


def test_a_shift_to_an_action_with_a_lower_level_is_no_fall():
    rng = np.random.default_rng(0)
    old, new = drawn(rng, np.full(28, 0.3)), drawn(rng, np.full(28, 0.02), action=1)
    assert not is_blocked(pooled(pd.concat([old[7:], new], ignore_index=True)))


@pytest.mark.parametrize(("delay", "is_even"), [(10, True), (5, False)])
def test_unlike_delays_are_told_from_like_ones(delay, is_even):
    rng = np.random.default_rng(0)
    slow = drawn(rng, -0.2 * np.expm1(-AGE / 10))
    other = drawn(rng, -0.3 * np.expm1(-AGE / delay), action=1)
    assert (chance_if_even(pd.concat([slow, other], ignore_index=True)) > 0.05) == is_even


def blocks_two_actions(rng, rates, hours):
    cells = pd.concat([drawn(rng, rate, action=i) for i, rate in enumerate(rates)])
    cells = cells.assign(decisions=cells["weight"], latest=pd.Timestamp("2026-05-11"))
    shown = falls_shown(cells.reset_index(drop=True), hours, if_even=None)
    return not all(FEED.allows({each.quantity: each.size}) for each in shown)


@pytest.mark.parametrize(
    ("hours", "own", "other", "blocks"),
    [
        (24, 0.12 + AGE / 350, 0.2, True),
        (24, 0.12 + AGE / 350, 0.24 + AGE / 175, False),  # a trend that both share
        (24, 0.47 + AGE / 400, 0.5, False),  # too small to matter
        (24, 0.2, 0.3 - AGE / 200, False),  # the other rises
        (24, np.where(AGE % 7 < 2, 0.05, 0.2), 0.2, False),  # one action's weekends
        (3, 0.05 + AGE / 200, 0.2, True),
        (3, np.where(AGE % 8 < 3, 0.05, 0.2), 0.2, False),  # one action's nights
        (3, np.where(AGE < 16, 0.05, 0.2), 0.2, False),  # one action's only weekend
    ],
)
def test_a_fall_under_half_blocks_if_it_is_one_actions_own(hours, own, other, blocks):
    rates = [np.broadcast_to(each, 28) for each in (own, other)]
    assert blocks_two_actions(np.random.default_rng(0), rates, hours) == blocks


def test_an_even_fall_blocks_where_the_size_of_the_gain_decides(tmp_path):
    case = WORLDS["evenly unripe column"](0, tmp_path)
    result = wouldbe.evaluate(case.log, case.config | {"decision": {"min_gain": 0.04}})
    policy = result.policies["candidate"]
    assert (policy.verdict, policy.reasons[0].code) == ("pilot", "unripe_outcomes")
