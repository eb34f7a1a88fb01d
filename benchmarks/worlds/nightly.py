"""A log that grows night by night, with four actions drawn evenly and three candidates."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from scipy.special import ndtri

START = datetime(2026, 1, 1, tzinfo=UTC)
ACTIONS, DAILY, LAST_DAY = "abcd", 96, 56
MEAN_REWARD = np.exp((0.3**2 + 1) / 2)  # of `returning_users`
TAIL = 0.025 / 3
DRIFT = ndtri(0.85) - ndtri(TAIL)  # in standard errors, on the last day
BY = {"decision": {"by": (START + timedelta(LAST_DAY - 1)).date()}}
CONFIG = {
    "columns": {"action": "action", "propensity": "p", "time": "at", "features": ["x"]},
    "metrics": {"reward": {"column": "reward"}},
    "policies": {action: {"always": action} for action in ACTIONS[:3]},
}


def simulate(seed, days, drift=0.0):
    """The first action gains `drift` standard errors of day 56 on the logger; the next two, 0."""
    rng, rows = np.random.default_rng(seed), days * DAILY
    x, action = rng.normal(size=rows), rng.integers(4, size=rows)
    gain = drift * np.sqrt(3 / (LAST_DAY * DAILY))
    reward = x + np.array([gain, 0, 0, -gain])[action] + rng.normal(size=rows)
    at = pd.date_range(START, periods=rows, freq=timedelta(1) / DAILY)
    columns = {"action": np.array(list(ACTIONS))[action], "p": 0.25, "reward": reward}
    return pd.DataFrame({"at": at, "x": x, **columns})


def returning_users(seed, days, users=300):
    """Lognormal rewards. The actions suit each user differently, and none is better over all."""
    log, rng = simulate(seed, days), np.random.default_rng([seed, 1])
    user, action = rng.integers(users, size=len(log)), log.action.map(ACTIONS.index)
    taste = rng.lognormal(0, 0.3, (users, 4))[user, action]
    return log.assign(user=user, reward=taste * rng.lognormal(0, 1, len(log)))


def fitted_choices(log, days):
    """Gives each row the action that earned most in the first `days`, by the sign of x.

    `days` may differ by row. With none to go by, it is the first action.
    """
    action, side = pd.Index(list(ACTIONS)).get_indexer(log.action), 1 * (log.x > 0).to_numpy()
    shape = (len(log) // DAILY + 1, 2, len(ACTIONS))
    cell = np.ravel_multi_index((np.arange(len(log)) // DAILY + 1, side, action), shape)
    totals, counts = (
        np.bincount(cell, each, np.prod(shape)).reshape(shape).cumsum(axis=0)
        for each in (log.reward, None)
    )
    return np.array(list(ACTIONS))[(totals / np.maximum(counts, 1)).argmax(axis=2)[days, side]]
