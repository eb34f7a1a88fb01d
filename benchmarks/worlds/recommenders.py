"""Catalogues, slates and prices with a known truth.

Each world takes a seed, and gives a log, a config whose one policy is "candidate", and that
policy's population gain over the logger.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

World = tuple[pd.DataFrame, dict, float]


def catalogue(
    seed: int, rows: int = 3000, actions: int = 300, categories: int = 20, direct: float = 0.0
) -> World:
    """A uniform logger. The reward depends on an item's category and, by `direct`, on the item."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng([seed, 1])
    category = np.arange(actions) % categories
    appeal = fixed.normal(size=(10, categories))  # to each of ten audiences
    means = 2 + appeal[:, category] + direct * fixed.normal(size=actions)
    favourite = appeal.argmax(axis=1) + categories * np.arange(10)
    audience, item = rng.integers(10, size=rows), rng.integers(actions, size=rows)
    log = pd.DataFrame(
        {
            "audience": pd.Categorical.from_codes(audience, list("abcdefghij")),
            "item": item,
            "choice": favourite[audience],
            "reward": rng.normal(means[audience, item]),
        }
    )
    config = {
        "columns": {"action": "item", "propensity": f"1 / {actions}", "features": ["audience"]},
        "catalogue": {"source": _items(actions, categories), "embedding": ["category"]},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": {"column": "choice", "held_out": True, "epsilon": 0.1}},
    }
    return log, config, 0.9 * (means[np.arange(10), favourite].mean() - means.mean())


@cache
def _folder() -> TemporaryDirectory:
    return TemporaryDirectory()


@cache
def _items(actions: int, categories: int) -> str:
    path, item = Path(_folder().name) / f"{actions}_{categories}.parquet", np.arange(actions)
    pd.DataFrame({"item": item, "category": [f"c{k}" for k in item % categories]}).to_parquet(path)
    return str(path)


def slate(
    seed: int,
    slates: int = 2000,
    above: float = 0.5,
    below: float = 0.0,
    epsilon: float = 0.3,
    **settings: str,
) -> World:
    """Three of five items, drawn by Plackett-Luce. Attractive neighbours take an item's clicks."""
    rng, orders = np.random.default_rng(seed), np.array(list(permutations(range(5), 3)))
    quality = np.array([[0.7, 0.55, 0.4, 0.3, 0.2], [0.25, 0.3, 0.45, 0.7, 0.6]])[:, orders]
    scores = np.array([[2, 1.5, 1, 1, 1], [1, 1, 1.5, 1.5, 1]])
    shown = scores[:, orders]  # audience by order by position, like all that follows
    propensity = shown / (scores.sum(axis=1)[:, None, None] - shown.cumsum(axis=2) + shown)
    chance = propensity.prod(axis=2)
    marginal = np.einsum("ao,opk->apk", chance, orders[:, None] == orders)
    neighbours = np.pad(quality, ((0, 0), (0, 0), (1, 1)))
    clicks = quality * (1 - above * neighbours[..., :-2]) * (1 - below * neighbours[..., 2:])
    clicks *= [1, 0.8, 0.6]
    best = quality.dot([1, 0.8, 0.6]).argmax(axis=1)
    audience = rng.integers(2, size=slates)
    drawn = audience, rng.multinomial(1, chance[audience]).argmax(axis=1)
    log = pd.DataFrame(
        {
            "request": np.repeat(np.arange(slates), 3),
            "position": np.tile([1, 2, 3], slates),
            "audience": np.repeat(audience, 3),
            "item": orders[drawn[1]].ravel(),
            "p": propensity[drawn].ravel(),
            "p_slot": marginal[drawn].ravel(),
            "choice": orders[best[audience]].ravel(),
            "click": rng.binomial(1, clicks[drawn]).ravel(),
        }
    )
    columns = {"slate": "request", "position": "position", "action": "item", "propensity": "p"}
    config = {
        "columns": columns | {"marginal_propensity": "p_slot", "features": ["audience"]},
        "metrics": {"clicks": {"column": "click"}},
        "policies": {"candidate": {"column": "choice", "held_out": True, "epsilon": epsilon}},
    }
    values = clicks.sum(axis=2)
    candidate = (1 - epsilon) * values[[0, 1], best].mean() + epsilon * values.mean()
    return log, config | settings, candidate - (chance * values).sum(axis=1).mean()


def price(seed: int, rows: int = 3000) -> World:
    """Normal jitter round a list price. The candidate aims at the peak of a curved revenue."""

    def buys(amount: np.ndarray, wealth: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(0.8 * (amount - 11 - 1.5 * wealth)))

    rng = np.random.default_rng(seed)
    wealth, jitter = rng.uniform(-1, 1, rows), rng.normal(size=rows)
    amount = 10 + wealth + 2 * jitter
    log = pd.DataFrame(
        {
            "wealth": wealth,
            "price": amount,
            "density": np.exp(-(jitter**2) / 2) / (2 * np.sqrt(2 * np.pi)),
            "reward": amount * rng.binomial(1, buys(amount, wealth)),
        }
    )
    grid, (nodes, masses) = np.linspace(-1, 1, 401)[1::2], np.polynomial.hermite_e.hermegauss(40)
    logged, own = 10 + grid + 2 * nodes[:, None], 8.8 + 1.2 * grid
    baseline = np.average(logged * buys(logged, grid), axis=0, weights=masses).mean()
    config = _continuous("price", "wealth", {"sql": "8.8 + 1.2 * wealth"})
    return log, config, np.mean(own * buys(own, grid)) - baseline


def discount(seed: int, rows: int = 3000) -> World:
    """The candidate gives none: the very end of the logger's range, where the response is steep."""
    rng = np.random.default_rng(seed)
    loyalty, rate = rng.normal(size=rows), rng.uniform(0, 0.3, rows)
    mean = 10 + loyalty + (3 - loyalty) * (1 - np.exp(-25 * rate)) - 12 * rate
    log = pd.DataFrame(
        {"loyalty": loyalty, "rate": rate, "density": 1 / 0.3, "reward": rng.normal(mean)}
    )
    gain = 12 * 0.15 - 3 * (1 - (1 - np.exp(-7.5)) / 7.5)
    return log, _continuous("rate", "loyalty", {"always": 0}), gain


def list_prices(seed: int, rows: int = 6000) -> World:
    """Each of four list prices is jittered by up to a fifth. The candidate takes a tenth off."""

    def buys(multiple: np.ndarray | float) -> np.ndarray:
        return 1 / (1 + np.exp(3 * multiple - 2.7))

    rng, prices = np.random.default_rng(seed), np.array([10.0, 20, 50, 120])
    listed, multiple = rng.choice(prices, rows), rng.uniform(0.8, 1.2, rows)
    log = pd.DataFrame({"listed": listed, "price": listed * multiple, "density": 2.5 / listed})
    log["reward"] = log["price"] * rng.binomial(1, buys(multiple))
    grid = np.linspace(0.8, 1.2, 801)[1::2]
    gain = prices.mean() * (0.9 * buys(0.9) - np.mean(grid * buys(grid)))
    return log, _continuous("price", "listed", {"sql": "0.9 * listed"}), gain


def shoppers(seed: int, slates: int = 2000) -> World:
    """Three of eight items at random. Each earns by itself, in proportion to a shopper's budget."""
    rng, appeal, attention = np.random.default_rng(seed), np.linspace(1.15, 0.85, 8), [1, 0.6, 0.4]
    item, budget = rng.random((slates, 8)).argsort(axis=1)[:, :3], rng.lognormal(1, 0.7, slates)
    reward = budget[:, None] * appeal[item] * attention * rng.gamma(5, 0.2, item.shape)
    slate, position = np.divmod(np.arange(item.size), 3)
    log = pd.DataFrame({"slate": slate, "position": position, "budget": budget[slate]})
    log = log.assign(item=item.ravel(), propensity=1 / (8 - position), reward=reward.ravel())
    columns = {key: key for key in ("slate", "position", "propensity")}
    columns |= {"action": "item", "marginal_propensity": "1 / 8", "features": ["budget"]}
    config = {
        "columns": columns,
        "reward_depends_on": "item",
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": {"sql": "position"}},
    }
    return log, config, np.exp(1 + 0.7**2 / 2) * (appeal[:3] - 1) @ attention


def _continuous(action: str, feature: str, candidate: dict) -> dict:
    return {
        "columns": {"action": action, "density": "density", "features": [feature]},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": candidate},
    }


WORLDS: dict[str, Callable[[int], World]] = {
    "catalogue": catalogue,
    "slate": slate,
    "slate, few matches": partial(slate, slates=1000, epsilon=0.0),
    "slate, item by item": partial(slate, above=0.0, reward_depends_on="item"),
    "slate, effects from below": partial(slate, below=0.5, reward_depends_on="slate"),
    "slate, item by item, shoppers' budgets": shoppers,
    "price": price,
    "price, proportional jitter": list_prices,
    "price at the boundary": discount,
}
