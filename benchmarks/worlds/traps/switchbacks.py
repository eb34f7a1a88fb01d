"""Switchbacks: in several cities, on a rota, and with effects that outlast a period."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from worlds.traps.case import Case, as_trial, times, two_actions


def cities(seed, _, now, later=(), empties=0.0, is_rota=False, total=False, rows=12, count=4):
    """A week of hours in each city. `later` is the effect on each next hour, and `empties` the
    share of the next one's rows that are lost. A rota has the action on in every evening."""
    rng, shape = np.random.default_rng(seed), (count, 168)
    is_evening = np.arange(168) % 24 >= 12
    is_on = np.broadcast_to(is_evening, shape) if is_rota else rng.random(shape) < 0.5
    level = 5 + lfilter([now, *later], 1.0, is_on) + 0.4 * is_evening
    sizes = (
        rng.poisson(rows * (1 - lfilter([0, empties], 1, is_on))) if rows > 1 else np.ones(1, int)
    )
    city, hour = np.repeat(np.indices(shape).reshape(2, -1), sizes.ravel(), axis=1)
    moment = hour + 0.99 * rng.random(len(hour)) * (rows > 1)
    log = pd.DataFrame({"city": city, "period": city * 168 + hour, "at": times(moment / 24)})
    log = log.assign(action=np.where(is_on, "on", "off")[city, hour], p=0.5)
    log["reward"] = rng.normal(level[city, hour], 1.5 if rows > 1 else 0.4)
    config, gain = (
        two_actions("on", "off", "period"),
        (5.2 + now + sum(later)) * (1 - empties) - 5.2,
    )
    return Case(log, as_trial(config, total) if total else config, gain, gain > 1e-9)


def riders(seed, _, borrows, users=2500):
    """A switchback by the hour. A treated ride may take from the same rider's next one."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.uniform(0, 14, (users, 6)))
    hour = (24 * day).astype(int)
    is_on = (rng.random(14 * 24) < 0.5)[hour]
    reward = rng.normal(lfilter([0.4, -borrows], 1, is_on), 2)
    columns = {"hour": hour, "action": np.where(is_on, "on", "off"), "reward": reward}
    log = pd.DataFrame({name: each.ravel() for name, each in columns.items()})
    log = log.assign(rider=np.repeat(np.arange(users), 6), at=times(day.ravel()), p=0.5)
    return Case(log, two_actions("on", "off", "hour"), 0.4 - borrows * 5 / 6, not borrows)


WORLDS = {
    "cities whose hours borrow from the next": partial(cities, now=0.3, later=[-0.4]),
    "cities whose hours borrow from the next eight": partial(cities, now=0.5, later=[-0.1] * 8),
    "cities whose hours borrow, a row for each": partial(cities, now=0.3, later=[-0.4], rows=1),
    "cities whose hours empty the next": partial(cities, now=0.5, empties=0.2),
    "cities whose hours empty the next, in totals": partial(
        cities, now=0.8, empties=0.2, total=True
    ),
    "cities whose hours stand alone": partial(cities, now=0.3),
    "cities whose hours stand alone, a row for each": partial(cities, now=0.3, rows=1),
    "cities whose hours stand alone, in totals": partial(cities, now=0.8, total=True),
    "cities on a rota": partial(cities, now=0, is_rota=True),
    "riders who borrow from their next ride": partial(riders, borrows=0.7),
    "riders who do not": partial(riders, borrows=0),
}
