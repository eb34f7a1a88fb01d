"""Small episode logs, with values known by hand, that the episode tests share."""

import numpy as np
import pandas as pd

import wouldbe

# The three-step world: by state, the logger's and the target's chance of A, and the rewards.
LOGGER, TARGET = np.array([0.9, 0.8, 0.5]), np.array([0.2, 0.3, 0.5])
REWARDS = np.array([[1.0, 2.0], [2.0, 3.0], [1.0, 4.0]])


def three_steps(paths):
    """An episode for each path, such as "ABA". The target's value is 7, and the logger's 5.8."""
    is_b = np.array([list(path) for path in paths]).ravel() == "B"
    episode, step = np.divmod(np.arange(len(is_b)), 3)
    return pd.DataFrame(
        {
            "episode": episode + 1,
            "step": step,
            "state": np.array(["s1", "s2", "s3"])[step],
            "action": np.where(is_b, "B", "A"),
            "reward": REWARDS[step, is_b * 1],
            "propensity": np.where(is_b, 1 - LOGGER[step], LOGGER[step]),
            "target_A": TARGET[step],
            "target_B": 1 - TARGET[step],
        }
    )


def drawn_three_steps(episodes, seed=0):
    is_a = np.random.default_rng(seed).random((episodes, 3)) < LOGGER
    return three_steps(np.where(is_a, "A", "B"))


def coin_steps(lengths, target=0.7, seed=0):
    """A fair coin picks A, which pays 1 at once and 2 more at the next step, or B.

    The state is the action before, so it is Markov. `q_*` is a poor guess at Q.
    """
    rng, rows = np.random.default_rng(seed), int(np.sum(lengths))
    step = np.arange(rows) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    is_a = rng.random(rows) < 0.5
    after_a = np.roll(is_a, 1) & (step > 0)
    return pd.DataFrame(
        {
            "episode": np.repeat(np.arange(len(lengths)), lengths),
            "step": step,
            "state": np.where(after_a, "warm", "cold"),
            "action": np.where(is_a, "A", "B"),
            "reward": is_a + 2.0 * after_a + rng.normal(0, 0.5, rows),
            "propensity": 0.5,
            "target_A": target,
            "target_B": 1 - target,
            "q_A": 2.0 + after_a,
            "q_B": 1.0,
        }
    )


def coin_value(steps, target=0.7):
    return target * (3 * steps - 2)


def episode_config(columns=(), **settings):
    mapped = {key: key for key in ("episode", "step", "action", "propensity")}
    return {
        "actions": ["A", "B"],
        "columns": mapped | {"features": ["state"], **dict(columns)},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": {"probs": "target_{action}", "held_out": True}},
    } | settings


def judge(log, columns=(), **settings):
    return wouldbe.evaluate(log, episode_config(columns, **settings)).policies["candidate"]


def values(policy):
    return {name: each.estimate for name, each in policy.metrics["reward"].estimates.items()}


def column(policy, table, name):
    return [row[name] for row in policy.tables[table].rows]
