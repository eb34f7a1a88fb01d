"""How often the checks and the tests of dependence change the verdict on a sound log.

uv run python benchmarks/healthy.py --runs 50
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import trials
from tables import show
from worlds import episodes, one_step, recommenders
from worlds.traps import switchbacks

import wouldbe

# The doubts that no check raises.
FROM_TESTS = {"carry_over", "gain_faded", "jump", "not_markov", "rests_on_features"}


def with_bystanders(world, seed, mapped=(("time", "at"),)):
    """Adds times, users who return and a region, none of which bears on anything."""
    (log, config, *_), rng = world(seed), np.random.default_rng([seed, 2])
    key = config["columns"].get("slate") or config["columns"].get("episode")
    unit = pd.factorize(log[key])[0] if key else np.arange(len(log))
    units = unit.max() + 1
    seconds = np.sort(rng.integers(28 * 86_400, size=units))[unit]
    log = log.assign(
        at=np.datetime64("2026-01-01T00:00:00") + seconds.astype("timedelta64[s]"),
        visitor=rng.integers(units // 4, size=units)[unit],
        region=rng.integers(8, size=units)[unit],
    )
    config["columns"].update(mapped)
    return log, config


USERS = ("time", "at"), ("cluster", "visitor")
WORLDS = {
    "one step, users declared": partial(with_bystanders, one_step.Synthetic(2000), mapped=USERS),
    "one step, time unmapped": partial(with_bystanders, one_step.Synthetic(2000), mapped=()),
    "300,000 rows, users declared": partial(
        with_bystanders, one_step.Synthetic(300_000), mapped=USERS
    ),
    "one step": partial(with_bystanders, one_step.Synthetic(rows=500)),
    "one step, chosen probability only": partial(with_bystanders, one_step.Synthetic(whole=False)),
    "clicks": partial(with_bystanders, one_step.Synthetic(4000, outcome="click", base_rate=0.05)),
    "catalogue": partial(with_bystanders, partial(recommenders.catalogue, actions=200, rows=9000)),
    "price": partial(with_bystanders, recommenders.price),
    "slate": recommenders.slate,
    "episodes": episodes.WORLDS["Varying length"],
    "episodes, markov": episodes.WORLDS["Gridworld, markov"],
    "slate, users declared": partial(with_bystanders, recommenders.slate, mapped=USERS),
    "episodes, users declared": partial(
        with_bystanders, episodes.WORLDS["Varying length"], mapped=USERS
    ),
    "switchback": partial(switchbacks.cities, _=None, now=0.15),
}


def change(world, seed):
    """The reason for which the verdict differs from that of no checks and independent rows."""
    log, config, *_ = world(seed)
    try:
        policy = wouldbe.evaluate(log, trials.quick(config)).policies["candidate"]
    except wouldbe.DataError:
        return "refused"
    bare = trials.unchecked(log, config | {"independent": True}).policies["candidate"]
    reason = policy.reasons[0].code
    return reason if policy.verdict != bare.verdict or reason in FROM_TESTS else None


def summary(name, runs):
    reasons = Counter(filter(None, (change(WORLDS[name], seed) for seed in range(runs))))
    return {"World": name, "Changed": f"{reasons.total()} of {runs}", "Why": ", ".join(reasons)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--only", nargs="+", choices=WORLDS, default=WORLDS, metavar="WORLD")
    asked = parser.parse_args()
    show("Verdicts changed on sound logs", (summary(name, asked.runs) for name in asked.only))
