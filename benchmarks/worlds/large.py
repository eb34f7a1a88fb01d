"""Logs of any size for timing: twelve features, six policies, and a new world for each seed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import softmax
from worlds.one_step import draw_actions

FEATURES = [f"x{k}" for k in range(12)]
POLICIES = {
    "uniform": {"uniform": True},
    "first": {"always": 0},
    "rule": {"sql": "case when x0 > 0 then 1 else 2 end"},
    "soft_rule": {"sql": "case when x1 > 0.5 then 3 else 0 end", "epsilon": 0.3},
    "model": {"column": "model_choice", "held_out": True},
    "soft_model": {"column": "model_choice", "held_out": True, "epsilon": 0.15},
}


def config(path):
    return {
        "logs": str(path),
        "columns": {"action": "action", "propensity": "propensity", "features": FEATURES},
        "metrics": {"reward": {"column": "reward"}},
        "policies": POLICIES,
    }


def simulate(rows, actions, seed, part=0):
    """The means are linear by action, plus waves, steps and products of random features."""
    world, rng = np.random.default_rng(seed), np.random.default_rng([seed, part + 1])
    x = rng.normal(size=(rows, 12))
    linear = x @ (world.normal(0, 0.5, (12, 1)) + world.normal(0, 0.25, (12, actions)))
    a, b, c, d, e, f = x.T[world.permutation(12)[:6]]
    shapes = np.array([np.sin(2 * a), b > 0.5, c * d, (e > 0) * np.tanh(f)]).T
    means = linear + shapes @ (1 + world.normal(0, 0.5, (4, actions)))
    logging = 0.8 * softmax(x @ world.normal(0, 0.2, (12, actions)), axis=1) + 0.2 / actions
    chosen = np.arange(rows), draw_actions(rng, logging)
    return pd.DataFrame(x, columns=FEATURES).assign(
        action=chosen[1],
        propensity=logging[chosen],
        reward=means[chosen] + rng.normal(0, 2, rows),
        model_choice=linear.argmax(axis=1),
    )


def write(path, rows, actions, seed, with_keys=False):
    """`with_keys` adds each decision's id, and users of five decisions on average."""
    step = min(rows, 1_000_000)

    def table(part):
        log = simulate(step, actions, seed, part)
        user = np.random.default_rng([seed, part, 1]).integers(rows // 5, size=step)
        return pa.table(log.assign(id=log.index + part * step, user=user) if with_keys else log)

    parts = map(table, range(rows // step))
    first = next(parts)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first, row_group_size=125_000)
        for part in parts:
            writer.write_table(part, row_group_size=125_000)
    return path
