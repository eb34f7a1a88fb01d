"""Tests randomised by city, whose config calls the city something else or names a finer cluster."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from worlds.traps.case import Case

ROWS, USERS, CITIES = 5000, 2000, 50


def cities(seed, folder, effect, drawn_by="city", cluster=None, segments=()):
    """Each user lives in one city, and each city has a level of its own."""
    rng = np.random.default_rng(seed)
    user = rng.integers(0, USERS, ROWS)
    city = user % CITIES
    treated = rng.permutation(CITIES if drawn_by == "city" else USERS) % 2 == 0
    treated = treated[city if drawn_by == "city" else user]
    reward = 10 + rng.normal(0, 2, CITIES)[city] + effect * treated + rng.normal(0, 3, ROWS)
    log = pd.DataFrame({"user": user, "city": [f"c{each}" for each in city], "reward": reward})
    config = {
        "columns": {"action": "action", "propensity": "p", "cluster": cluster},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": {"always": "new"}},
        "segments": list(segments),
        "estimators": ["dr"],
    }
    log = log.assign(action=np.where(treated, "new", "old"), p=0.5)
    return Case(log, config, effect / 2, effect > 0)


WORLDS: dict[str, Callable[[int, Path], Case]] = {
    "one draw for each city, users declared": partial(cities, effect=-0.1, cluster="user"),
    "one draw for each city, a segment": partial(cities, effect=-0.1, segments=["city"]),
    "one draw for each user, in cities": partial(cities, effect=1, drawn_by="user", cluster="user"),
}
