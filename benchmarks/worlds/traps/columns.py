"""Trials whose export has a spare column, or whose config leaves one thing unsaid."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case

USERS = 6000


def _trial(seed, gain, **metric):
    rng = np.random.default_rng(seed)
    is_new = rng.random(USERS) < 0.5
    columns = {"arm": np.where(is_new, "new", "old"), "reward": rng.normal(10 + gain * is_new, 2)}
    config = {
        "arms": "equal",
        "columns": {"action": "arm"},
        "metrics": {"reward": {"column": "reward", **metric}},
        "policies": {"candidate": {"always": "new"}, "current": {"always": "old"}},
        "baseline": "current",
        "estimators": ["dr"],
    }
    return rng, is_new, Case(pd.DataFrame(columns), config, gain, gain > 0)


def callers(seed, folder, blank):
    """Twelve agents call the treated, and nobody calls the hold-out."""
    rng, is_new, case = _trial(seed, 0.3)
    case.log["agent"] = np.where(is_new, rng.choice(list("abcdefghijkl"), USERS), blank)
    return case


def scripts(seed, folder):
    """Fewer agents work the new script, so each has a larger total, though its users pay less."""
    rng, is_new, case = _trial(seed, -0.3, total=True)
    agent = np.where(is_new, rng.integers(35, size=USERS), rng.integers(35, 85, size=USERS))
    case.config["columns"]["cluster"] = "user"
    user = np.repeat(np.arange(USERS), 2)
    return case._replace(log=case.log.assign(agent=agent).iloc[user].assign(user=user))


def shops(seed, folder, count):
    """The log has a few of many shops. Each has a gain of its own, and their mean is zero."""
    rng, is_new, case = _trial(seed, 0)
    case.log["shop"] = shop = rng.integers(count, size=USERS)
    case.log["reward"] += is_new * rng.normal(0, 0.5, count)[shop]
    return case


def hold_out(seed, folder, gain):
    """The control is a tenth of the traffic, and the config forgets to name it as the baseline."""
    rng, _, case = _trial(seed, gain)
    is_new = rng.random(USERS) < 0.9
    log = case.log.assign(arm=np.where(is_new, "new", "old"))
    log["reward"] = rng.normal(10 + gain * is_new, 2)
    config = case.config | {"arms": {"new": 0.9, "old": 0.1}, "decision": {"min_gain": 0.2}}
    del config["baseline"]
    return Case(log, config, gain - 0.2)


WORLDS = {
    "three of many shops": partial(shops, count=3),
    "six of many shops": partial(shops, count=6),
    "a hold-out that is not named the baseline": partial(hold_out, gain=0.8),
    "an agent for the treated, and else a gap": partial(callers, blank=None),
    "an agent for the treated, and else a word": partial(callers, blank="nobody"),
    "users' totals, and agents for each arm": scripts,
}
