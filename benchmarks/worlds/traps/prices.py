"""Prices that the log holds, though not for the items that a candidate would ask them for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from worlds.traps.case import Case


def markup(seed, folder, jitter, by, rows=8000):
    """The cheaper books cost `by` times the most jitter more. Readers leave at a markup of 22%.

    The logger moves a list price by up to 8%; or by 2, round a price that bends with the pages; or
    by 8% for novels and 40% for the rest, and then only novels are marked up.
    """
    rng = np.random.default_rng(seed)
    pages, is_novel = rng.uniform(50, 900, rows), rng.random(rows) < 0.4
    listed = 25 + (pages - 400) ** 2 / 4000 if jitter == "additive" else 5 + pages / 10
    share = np.where(is_novel | (jitter == "proportional"), 0.08, 0.4)
    reach = np.full(rows, 2.0) if jitter == "additive" else share * listed
    is_raised = is_novel if jitter == "by genre" else listed < 45
    price, asked = listed + reach * rng.uniform(-1, 1, rows), listed + by * reach * is_raised

    def sales(price):
        return 30 * expit((1.22 - price / listed) / 0.03)

    def margin(price):
        return price - 0.7 * listed

    log = pd.DataFrame({"pages": pages, "genre": np.where(is_novel, "novel", "other")})
    log = log.assign(listed=listed, asked=asked, price=price, density=0.5 / reach)
    config = {
        "columns": {"action": "price", "density": "density", "features": ["pages", "genre"]},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {
            "candidate": {"column": "asked", "held_out": True},
            "list": {"column": "listed", "held_out": True},
        },
        "baseline": "list",
        "estimators": ["dr"],
    }
    gain = np.mean(sales(asked) * margin(asked) - sales(listed) * margin(listed))
    return Case(log.assign(reward=rng.poisson(sales(price)) * margin(price)), config, gain, by <= 1)


JITTERS = "proportional", "additive", "by genre"
WORLDS: dict[str, Callable[[int, Path], Case]] = {
    f"a price {where} its jitter, {jitter}": partial(markup, jitter=jitter, by=by)
    for jitter in JITTERS
    for where, by in (("beyond", 4), ("at the edge of", 1))
}
