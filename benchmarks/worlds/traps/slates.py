"""Slates in which an item takes clicks from a position far above it, or ends the user's scroll."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from worlds.traps.case import Case


def banner(seed, folder, stolen, slates=8000, length=3, lift=0.15):
    """A banner in the last slot earns more clicks there, and takes `stolen` from the top slot."""
    rng, last = np.random.default_rng(seed), length - 1
    item = rng.integers(3, size=(slates, length))
    rate = np.full(item.shape, 0.35)
    rate[:, [0, last]] += np.outer(item[:, last] == 2, [-stolen, lift])
    slate, position = np.indices(item.shape).reshape(2, -1)
    log = pd.DataFrame({"slate": slate, "position": position, "item": item.ravel(), "p": 1 / 3})
    config = {
        "columns": {"slate": "slate", "position": "position", "action": "item", "propensity": "p"},
        "metrics": {"click": {"column": "click"}},
        "policies": {"candidate": {"sql": f"if(position = {last}, 2, 0)"}, "old": {"sql": "0"}},
        "baseline": "old",
    }
    return Case(log.assign(click=rng.binomial(1, rate).ravel()), config, lift - stolen, not stolen)


def feed(seed, folder, stays=(0.9, 0.2), is_padded=False, depends_on="item", slates=3000, length=4):
    """A video earns twice what a post does. `stays` is the chance to scroll on after each.

    Only the positions that were reached are logged, unless the log is padded.
    """
    rng = np.random.default_rng(seed)
    is_video = rng.random((slates, length)) < 0.5
    goes_on = rng.random(is_video.shape) < np.take(stays, is_video)
    is_reached = np.cumprod(np.c_[np.ones(slates), goes_on[:, :-1]], axis=1).ravel() > 0
    slate, position = np.indices(is_video.shape).reshape(2, -1)
    log = pd.DataFrame({"slate": slate, "position": position, "p": 0.5})
    log["item"] = np.where(is_video, "video", "post").ravel()
    log["click"] = rng.binomial(1, 0.2 + 0.2 * is_video).ravel() * is_reached
    config = {
        "columns": {"slate": "slate", "position": "position", "action": "item", "propensity": "p"},
        "metrics": {"click": {"column": "click"}},
        "policies": {"candidate": {"always": "video"}},
        "reward_depends_on": depends_on,
    }
    config["columns"]["marginal_propensity"] = "p"
    own, logged = (np.sum(each ** np.arange(length)) for each in (stays[1], np.mean(stays)))
    gain = 0.4 * own - 0.3 * logged
    return Case(log[is_reached | is_padded], config, gain, gain > 0)


WORLDS: dict[str, Callable[[int, Path], Case]] = {
    "the last slot takes clicks from the top": partial(banner, stolen=0.2),
    "the last slot takes no clicks": partial(banner, stolen=0),
    "an item that ends the scroll": feed,
    "an item that ends the scroll, from the top": partial(feed, depends_on="above"),
    "a scroll that ends by chance": partial(feed, stays=(0.6, 0.6)),
    "an item that prolongs the scroll, padded": partial(
        feed, stays=(0.4, 0.8), is_padded=True, depends_on="above"
    ),
}
