"""Writes logs.parquet: a front page that ranks three of five stories, a row for each position.

    uv run python examples/slate/simulate.py

Prints each policy's exact gain, to hold the estimates against.
"""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

PAGES = 15_000
STORIES = np.array(["politics", "sport", "money", "culture", "weather"])
READERS = np.array(["morning", "evening"])
APPEAL = np.array([[0.5, 0.15, 0.4, 0.1, 0.3], [0.15, 0.5, 0.1, 0.4, 0.25]])  # by reader
LOGGER = np.array([2.0, 2.0, 1.5, 1.5, 1.0])  # each next story is drawn in this proportion
ORDERS = np.array(list(permutations(range(len(STORIES)), 3)))

# Reader by order by position. A reader goes down the page, and half of those who click leave.
appeal = APPEAL[:, ORDERS]
clicks = appeal * np.cumprod(1 - appeal / 2, axis=2) / (1 - appeal / 2)
score = LOGGER[ORDERS]
given_above = score / (LOGGER.sum() - score.cumsum(axis=1) + score)
chance = given_above.prod(axis=1)
marginal = np.einsum("o,okp->kp", chance, ORDERS[:, None] == ORDERS)

if __name__ == "__main__":
    rng, values = np.random.default_rng(0), clicks.sum(axis=2)
    reader, order = rng.integers(2, size=PAGES), rng.choice(len(ORDERS), PAGES, p=chance)
    click, is_reading = np.zeros((PAGES, 3), int), np.ones(PAGES, bool)
    for position in range(3):
        click[:, position] = is_reading & (rng.random(PAGES) < appeal[reader, order, position])
        is_reading &= rng.random(PAGES) >= click[:, position] / 2
    best = values.argmax(axis=1)
    log = {
        "page": np.repeat(np.arange(PAGES), 3),
        "position": np.tile([1, 2, 3], PAGES),
        "reader": np.repeat(READERS[reader], 3),
        "story": STORIES[ORDERS[order]].ravel(),
        "p_given_above": given_above[order].ravel(),
        "p_at_position": marginal[order].ravel(),
        "ranker_story": STORIES[ORDERS[best[reader]]].ravel(),
        "click": click.ravel(),
    }
    pd.DataFrame(log).to_parquet(Path(__file__).with_name("logs.parquet"), compression="zstd")
    exact = {
        "ranker": values.max(axis=1).mean(),
        "soft_news": values[:, ORDERS.tolist().index([4, 3, 2])].mean(),
        "shuffle": values.mean(),
    }
    for name, value in exact.items():
        print(f"{name}: {value - (values @ chance).mean():+.3f}")
