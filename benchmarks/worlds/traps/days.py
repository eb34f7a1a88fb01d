"""Logs whose gain changes with the day: for good in the last few, or with every weekend."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case

MONDAY = pd.Timestamp("2026-05-04")
ROWS = 10_000


def _case(rng, day, feature, chance, effect, improvement, should_launch=False):
    """The logger treats with this `chance`; the candidate always treats."""
    treated = rng.random(ROWS) < chance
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


def late_change(seed, folder, is_improved):
    """In the last 3 of 28 days the logger starts, or stops, treating those whom it helps."""
    rng = np.random.default_rng(seed)
    day, is_helped = rng.uniform(0, 28, ROWS), rng.random(ROWS) < 0.7
    aimed, effect = np.where(is_helped, 0.95, 0.05), np.where(is_helped, 2, -2)
    chance = np.where((day >= 25) == is_improved, aimed, 0.1)
    return _case(rng, day, is_helped, chance, effect, -0.5 if is_improved else 0.72)


def weekends(seed, folder, weekday, weekend):
    """Four whole weeks that end on a Sunday, with one effect on weekdays and one at weekends."""
    rng = np.random.default_rng(seed)
    day = rng.uniform(0, 28, ROWS)
    is_weekend, gain = day % 7 >= 5, (5 * weekday + 2 * weekend) / 14
    return _case(rng, day, is_weekend, 0.5, np.where(is_weekend, weekend, weekday), gain, gain > 0)


WORLDS = {
    "a better logger in the last 3 days": partial(late_change, is_improved=True),
    "a worse logger in the last 3 days": partial(late_change, is_improved=False),
    "a gain that comes from weekends": partial(weekends, weekday=-0.5, weekend=4),
    "a gain that ends on a bad weekend": partial(weekends, weekday=2, weekend=-2),
}
