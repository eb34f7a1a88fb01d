"""Logs in which an action reaches a unit's other rows in ways that are easy to miss."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from worlds.traps.case import Case, times, two_actions


def tiles(seed, folder, steals, cluster="page"):
    """A page logs its two tiles at one time. A badge draws clicks, perhaps from the other tile."""
    rng, pages = np.random.default_rng(seed), 5000
    badge = rng.random((pages, 2)) < 0.5
    rate = 0.3 + 0.12 * badge - steals * badge[:, ::-1]
    log = pd.DataFrame(
        {
            "page": np.repeat(np.arange(pages), 2),
            "at": times(np.repeat(14 * rng.random(pages), 2)),
            "action": np.where(badge, "badge", "plain").ravel(),
            "p": 0.5,
            "reward": 1 * (rng.random(rate.shape) < rate).ravel(),
        }
    )
    return Case(log, two_actions("badge", "plain", cluster), 0.12 - steals, not steals)


def fees(seed, folder, deters):
    """One of six fees is drawn for each order, and each step up may deter the next order."""
    rng, users, orders = np.random.default_rng(seed), 2000, 12
    fee = rng.integers(6, size=(users, orders))
    leaves = rng.random(fee.shape) < 0.1 + deters * fee
    user, order = np.nonzero(leaves.cumsum(axis=1) == leaves)
    log = pd.DataFrame(
        {
            "user": user,
            "at": times(2 * (order + rng.random(len(user)))),
            "action": fee[user, order],
            "p": 1 / 6,
            "reward": rng.normal(10 + 0.5 * fee[user, order], 4),
        }
    )
    new, old = (
        (10 + 0.5 * each) * np.sum((0.9 - deters * each) ** np.arange(orders)) for each in (3, 1)
    )
    return Case(log, two_actions(3, 1, "user"), new - old, not deters)


def reminders(seed, folder, annoys):
    """Whether a user unsubscribed is written on all of their rows, and each reminder adds to it."""
    rng, users, visits = np.random.default_rng(seed), 2500, 6
    sent = rng.random((users, visits)) < 0.5
    gone = rng.random(users) < 0.1 + annoys * sent.sum(axis=1)
    user = np.repeat(np.arange(users), visits)
    log = pd.DataFrame(
        {
            "user": user,
            "at": times(28 * rng.random(len(user))),
            "action": np.where(sent, "remind", "wait").ravel(),
            "p": 0.5,
            "reward": rng.normal(0.2 * sent).ravel(),
            "gone": 1 * gone[user],
        }
    )
    config = two_actions("remind", "wait", "user")
    config["metrics"]["gone"] = {"column": "gone", "goal": "min", "guardrail": 0.12}
    is_safe = annoys * visits < 0.12
    return Case(log, config, 0.2, is_safe, lambda result: _launches(result) and not is_safe)


def visits(seed, folder, tires, cluster, rows=3):
    """Each of a user's five visits has one draw and some rows. Users shop at one of 60 stores."""
    rng, users, each = np.random.default_rng(seed), 3600 // rows, 5
    offered = rng.random((users, each)) < 0.5
    effect = 0.3 * offered - tires * (offered.cumsum(axis=1) - offered)
    visit = np.repeat(np.arange(offered.size), rows)
    store = visit // each % 60
    log = pd.DataFrame(
        {
            "visit": visit,
            "user": visit // each,
            "store": store,
            "at": times(5 * (visit % each) + rng.uniform(0, 4, offered.size)[visit]),
            "action": np.where(offered, "offer", "none").ravel()[visit],
            "p": 0.5,
            "reward": rng.normal(effect.ravel()[visit] + rng.normal(0, 0.3, 60)[store], 1.5),
        }
    )
    return Case(log, two_actions("offer", "none", cluster), 0.3 - 2 * tires, not tires)


def hours(seed, folder, now, next_hour):
    """A switchback of 240 hours, whose action also moves the next hour's rewards."""
    rng, hour = np.random.default_rng(seed), np.repeat(np.arange(240), 30)
    is_on = rng.random(240) < 0.5
    level = now * is_on + next_hour * np.append(False, is_on[:-1]) + rng.normal(0, 0.2, 240)
    log = pd.DataFrame(
        {
            "hour": hour,
            "at": times((hour + 0.99 * rng.random(len(hour))) / 24),
            "action": np.where(is_on, "on", "off")[hour],
            "p": 0.5,
            "reward": rng.normal(level[hour], 1.5),
        }
    )
    return Case(log, two_actions("on", "off", "hour"), now + next_hour, not next_hour)


def _launches(result):
    return result.policies["candidate"].verdict == "launch"


WORLDS: dict[str, Callable[[int, Path], Case]] = {
    "tiles that share their clicks": partial(tiles, steals=0.12),
    "tiles that share their clicks, pages undeclared": partial(tiles, steals=0.12, cluster=None),
    "tiles with clicks of their own": partial(tiles, steals=0),
    "tiles with clicks of their own, pages undeclared": partial(tiles, steals=0, cluster=None),
    "one of six fees, which deter the next order": partial(fees, deters=0.03),
    "one of six fees, which deter nobody": partial(fees, deters=0),
    "a user's guardrail on each row, broken": partial(reminders, annoys=0.033),
    "a user's guardrail on each row, kept": partial(reminders, annoys=0),
    **{
        f"{name}, clustered by {cluster or 'nothing'}": partial(
            visits, tires=tires, cluster=cluster, rows=1 if cluster == "store" else 3
        )
        for name, tires in (("visits that tire", 0.17), ("visits that do not tire", 0))
        for cluster in ("user", "visit", "store", None)
    },
    "hours that borrow from the next": partial(hours, now=0.3, next_hour=-0.35),
    "hours that lend to the next": partial(hours, now=-0.25, next_hour=0.35),
    "hours that stand alone": partial(hours, now=0.3, next_hour=0),
}
