"""Logs whose gain changes with the day: slowly, for good in the last few, or with every weekend."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case, without_time

MONDAY = pd.Timestamp("2026-05-04")
ROWS = 10_000


def _case(rng, day, feature, chance, effect, improvement, should_launch=False):
    """The logger treats with this `chance`; the candidate always treats."""
    treated = rng.random(len(day)) < chance
    log = pd.DataFrame(
        {
            "action": np.where(treated, "new", "old"),
            "p": np.where(treated, chance, 1 - chance),
            "at": MONDAY + pd.to_timedelta(day, unit="D"),
            "x": feature,
            "reward": rng.normal(10 + treated * effect, 3),
        }
    )
    config = {
        "columns": {"action": "action", "propensity": "p", "time": "at", "features": ["x"]},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": {"always": "new"}},
        "estimators": ["dr"],
    }
    return Case(log, config, improvement, should_launch)


def late_change(seed, folder, is_improved, days=3):
    """In the last few of 28 days the logger starts, or stops, treating those whom it helps."""
    rng = np.random.default_rng(seed)
    day, is_helped = rng.uniform(0, 28, ROWS), rng.random(ROWS) < 0.7
    aimed, effect = np.where(is_helped, 0.95, 0.05), np.where(is_helped, 2, -2)
    chance = np.where((day >= 28 - days) == is_improved, aimed, 0.1)
    return _case(rng, day, is_helped, chance, effect, -0.5 if is_improved else 0.72)


def ramp_up(seed, folder):
    """In the last 2 of 28 days the logger treats half the rows, not a tenth. The gain remains."""
    rng = np.random.default_rng(seed)
    day = rng.uniform(0, 28, ROWS)
    return _case(rng, day, rng.random(ROWS) < 0.7, np.where(day >= 26, 0.5, 0.1), 0.6, 0.3, True)


def slow_novelty(seed, folder, lasting):
    """An effect of 1.2 that halves every four days, beside one that lasts."""
    rng = np.random.default_rng(seed)
    day = rng.uniform(0, 28, 2 * ROWS)
    effect = 1.2 * np.exp(-day / 6) + lasting
    return _case(rng, day, rng.random(len(day)) < 0.7, 0.5, effect, lasting / 2, lasting > 0)


def unmapped_time(seed, folder, is_ripe):
    """The old action's orders take six days, and the new one's hours. No time is mapped."""
    rng = np.random.default_rng(seed)
    day, gain = rng.uniform(0, 10, ROWS), 0.025 if is_ripe else -0.025
    log, config, *_ = _case(rng, day, rng.random(ROWS) < 0.7, 0.5, 0, gain)
    is_new = log.action == "new"
    has_come = is_ripe | (day + rng.exponential(np.where(is_new, 0.3, 6)) < 10)
    log["reward"] = 1 * (has_come & (rng.random(ROWS) < 0.25 + 2 * gain * is_new))
    del config["columns"]["time"]
    return Case(log, config, gain, is_ripe)


def retained(seed, folder, is_ripe):
    """The new action puts off leaving by twenty days. Unless the log is ripe, more leave for it."""
    rng = np.random.default_rng(seed)
    day, gain = rng.uniform(0, 60, ROWS), 0.05 if is_ripe else -0.03
    log, config, *_ = _case(rng, day, rng.random(ROWS) < 0.7, 0.5, 0, gain)
    is_new = log.action == "new"
    has_come = is_ripe | (day + 20 * is_new + rng.exponential(5, ROWS) < 60)
    log["reward"] = 1 - (has_come & (rng.random(ROWS) < 0.3 - gain * is_new))
    return Case(log, config, gain, is_ripe)


def last_visit(seed, folder):
    """One campaign, with no time. The export has each user's last visit, long ago if they left."""
    case, rng = retained(seed, folder, is_ripe=True), np.random.default_rng([seed, 1])
    ago = np.where(case.log.reward, rng.exponential(4, ROWS), rng.uniform(20, 60, ROWS))
    del case.config["columns"]["time"]
    return case._replace(log=case.log.assign(at=MONDAY - pd.to_timedelta(ago, unit="D")))


def weekends(seed, folder, weekday, weekend):
    """Four whole weeks that end on a Sunday, with one effect on weekdays and one at weekends."""
    rng = np.random.default_rng(seed)
    day = rng.uniform(0, 28, ROWS)
    is_weekend, gain = day % 7 >= 5, (5 * weekday + 2 * weekend) / 14
    return _case(rng, day, is_weekend, 0.5, np.where(is_weekend, weekend, weekday), gain, gain > 0)


WORLDS = {
    "a better logger in the last 3 days": partial(late_change, is_improved=True),
    "a worse logger in the last 3 days": partial(late_change, is_improved=False),
    "a better logger on the last day": partial(late_change, is_improved=True, days=1),
    "a ramp-up in the last 2 days": ramp_up,
    "slow novelty": partial(slow_novelty, lasting=-0.09),
    "slow novelty, and a gain that lasts": partial(slow_novelty, lasting=0.25),
    "slow novelty, time unmapped": without_time(partial(slow_novelty, lasting=-0.09)),
    "a gain that lasts, time unmapped": without_time(partial(slow_novelty, lasting=0.25)),
    "unripe outcomes, time unmapped": partial(unmapped_time, is_ripe=False),
    "ripe outcomes, time unmapped": partial(unmapped_time, is_ripe=True),
    "retention that has yet to fall": partial(retained, is_ripe=False),
    "retention that is ripe": partial(retained, is_ripe=True),
    "the day of a last visit": last_visit,
    "a gain that comes from weekends": partial(weekends, weekday=-0.5, weekend=4),
    "a gain that ends on a bad weekend": partial(weekends, weekday=2, weekend=-2),
}
