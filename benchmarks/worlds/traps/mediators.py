"""Users who keep one action, which may change a feature of their later rows."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case


def worn_down(seed, folder, wear, users=2000, visits=6, **settings):
    """The action adds 0.6 a visit, and may wear down the engagement that earns the rest."""
    rng = np.random.default_rng(seed)
    user, visit = np.divmod(np.arange(users * visits), visits)
    is_new = (rng.random(users) < 0.5)[user]
    engagement = rng.normal(10, 2, users)[user] + rng.normal(-wear * is_new * visit, 0.5)
    day = rng.uniform(0, 26, users)[user] + visit / 3
    log = pd.DataFrame({"user": user, "action": 1 * is_new, "engagement": engagement})
    log["at"] = pd.Timestamp("2026-03-02") + pd.to_timedelta(day, "D")
    log["reward"] = rng.normal(2 * engagement + 0.6 * is_new, 4)
    columns = {"action": "action", "cluster": "user", "time": "at", "features": ["engagement"]}
    config = {
        "columns": columns | ({} if "arms" in settings else {"propensity": "0.5"}),
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": {"always": 1}, "control": {"always": 0}},
        "baseline": "control",
    }
    gain = 0.6 - wear * (visits - 1)
    return Case(log.sample(frac=1, random_state=seed), config | settings, gain, gain > 0)


WORLDS = {
    "an action that wears down a feature": partial(worn_down, wear=0.25),
    "an action that leaves a feature alone": partial(worn_down, wear=0),
}
