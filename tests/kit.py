"""Small logs and configs that many tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wouldbe

SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the reference data is absent")
ACTIONS = ["a", "b", "c"]


def three_actions(rows=1200, seed=0, effects=(0.0, 1.0, -1.0), logger=(0.5, 0.3, 0.2), noise=1.0):
    """The reward is 2x, plus the action's effect, plus noise. `q_*` is a biased prediction."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    table = np.broadcast_to(logger(x) if callable(logger) else logger, (rows, 3))
    action = rng.multinomial(1, table).argmax(axis=1)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "x": x,
            "action": np.array(ACTIONS)[action],
            "p": table[np.arange(rows), action],
            "reward": 2 * x + np.array(effects)[action] + rng.normal(0, noise, rows),
            **{f"p_{label}": table[:, k] for k, label in enumerate(ACTIONS)},
            **{f"q_{label}": 1.8 * x + effects[k] / 2 for k, label in enumerate(ACTIONS)},
        }
    )


def config_for(policies, columns=(), **settings):
    mapped = {"action": "action", "propensity": "p", "logging_probs": "p_{action}"}
    mapped |= {"features": ["x"], **dict(columns)}
    return {
        "columns": {key: value for key, value in mapped.items() if value is not None},
        "metrics": {"reward": {"column": "reward"}},
        "policies": policies,
    } | settings


def judge_one(log, policy, columns=(), **settings):
    """The result for a single candidate."""
    config = config_for({"candidate": policy}, columns, **settings)
    return wouldbe.evaluate(log, config).policies["candidate"]


def codes(policy):
    return [reason.code for reason in policy.reasons]


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high
