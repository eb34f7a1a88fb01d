"""Users who come back: for another slate or episode, in another period, or once a novelty fades."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case, times, two_actions


def _earlier(values):
    return values.cumsum(axis=1) - values


def shelves(seed, _, tires=0.0, repels=0.0, kind="slate", cluster="user", users=1500):
    """Each of six visits has two draws. Bait earns more, and may tire or repel its user."""
    rng = np.random.default_rng(seed)
    is_bait = rng.random((users, 6, 2)) < 0.5
    seen = is_bait.sum(axis=2)
    is_there = _earlier(rng.random(seen.shape) < 0.03 + repels * seen) == 0
    reward = rng.normal(4 + 0.4 * is_bait - tires * _earlier(seen)[..., None], 2)
    user, visit, step = np.indices(is_bait.shape).reshape(3, -1)
    day = 4 * (visit + rng.random(seen.shape)[user, visit])
    log = pd.DataFrame({"user": user, "visit": 6 * user + visit, "step": step, "at": times(day)})
    log = log.assign(action=np.where(is_bait, "bait", "plain").ravel(), p=0.5)
    config = two_actions("bait", "plain", cluster)
    config["columns"] |= {kind: "visit", "position" if kind == "slate" else "step": "step"}
    del config["estimators"]
    visits = np.arange(6)
    bait = 2 * (4.4 - 2 * tires * visits) @ (0.97 - 2 * repels) ** visits
    gain = bait - 2 * 4 * np.sum(0.97**visits)
    return Case(log.assign(reward=reward.ravel())[is_there[user, visit]], config, gain, gain > 0)


def cities(seed, _, now, next_hour, is_rota=False, count=4, hours=168):
    """A switchback in each city. A rota has the action on in the same hours of each day."""
    rng = np.random.default_rng(seed)
    is_evening = np.arange(hours) % 24 >= 12
    is_on = np.tile(is_evening, (count, 1)) if is_rota else rng.random((count, hours)) < 0.5
    level = now * is_on + next_hour * np.pad(is_on[:, :-1], ((0, 0), (1, 0))) + 0.4 * is_evening
    city, hour = np.repeat(np.indices(is_on.shape).reshape(2, -1), 12, axis=1)
    log = pd.DataFrame(
        {
            "city": city,
            "period": city * hours + hour,
            "at": times((hour + 0.99 * rng.random(len(hour))) / 24),
            "action": np.where(is_on, "on", "off")[city, hour],
            "p": 0.5,
            "reward": rng.normal(level[city, hour], 1.5),
        }
    )
    return Case(log, two_actions("on", "off", "period"), now + next_hour, now + next_hour > 0)


def riders(seed, _, borrows, users=2500):
    """A switchback by the hour. A treated ride may take from the same rider's next one."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.uniform(0, 14, (users, 6)))
    hour = (24 * day).astype(int)
    is_on = (rng.random(14 * 24) < 0.5)[hour]
    reward = rng.normal(0.4 * is_on - borrows * np.pad(is_on[:, :-1], ((0, 0), (1, 0))), 2)
    columns = {"hour": hour, "action": np.where(is_on, "on", "off"), "reward": reward}
    log = pd.DataFrame({name: each.ravel() for name, each in columns.items()})
    log = log.assign(rider=np.repeat(np.arange(users), 6), at=times(day.ravel()), p=0.5)
    return Case(log, two_actions("on", "off", "hour"), 0.4 - borrows * 5 / 6, not borrows)


def newcomers(seed, _, first, later, total=False, users=4000):
    """A test by user, who keep arriving. The first visit's effect differs from the others'."""
    rng = np.random.default_rng(seed)
    is_new = rng.random((users, 1)) < 0.5
    day = rng.uniform(-5, 28, (users, 1)) + rng.exponential(1, (users, 5)).cumsum(axis=1)
    reward = rng.normal(3 + is_new * np.array([first, *[later] * 4]), 1.5)
    user, visit = np.nonzero((day >= 0) & (day < 28))
    log = pd.DataFrame({"user": user, "at": times(day[user, visit])})
    log = log.assign(action=np.where(is_new[user, 0], "new", "old"), reward=reward[user, visit])
    config = two_actions("new", "old", "user") | {"arms": "equal"}
    del config["columns"]["propensity"]
    config["metrics"]["reward"]["total"] = total
    lasting = first + 9 * later  # once each user has made ten visits
    return Case(log, config, lasting, lasting > 0)


def in_totals(seed, _, early, late, slows=0, days=28, users=3000):
    """A test of users' totals. The last quarter has its own gain, and may be slower."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), 1 + rng.poisson(4, users))
    is_new, day = (rng.random(users) < 0.5)[user], rng.uniform(0, days, len(user))
    is_late = day >= days - days // 4
    log = pd.DataFrame({"user": user, "at": times(day), "action": np.where(is_new, "new", "old")})
    log["reward"] = rng.normal(3 + is_new * np.where(is_late, late, early), 2)
    log["wait"] = rng.normal(300 + slows * is_new * is_late, 50)
    config = two_actions("new", "old", "user") | {"arms": "equal"}
    del config["columns"]["propensity"]
    config["metrics"]["reward"]["total"] = True
    config["metrics"]["wait"] = {"column": "wait", "goal": "min", "guardrail": 20}
    gain = -1 if slows > 20 else late
    return Case(log, config, gain, gain > 0)


WORLDS = {
    "slates that tire": partial(shelves, tires=0.15),
    "slates that tire, users undeclared": partial(shelves, tires=0.15, cluster=None),
    "slates that repel": partial(shelves, repels=0.07),
    "slates that do neither": shelves,
    "episodes that tire": partial(shelves, tires=0.15, kind="episode"),
    "episodes that do not tire": partial(shelves, kind="episode"),
    "cities whose hours borrow from the next": partial(cities, now=0.3, next_hour=-0.4),
    "cities whose hours stand alone": partial(cities, now=0.3, next_hour=0),
    "cities on a rota": partial(cities, now=0, next_hour=0, is_rota=True),
    "riders who borrow from their next ride": partial(riders, borrows=0.7),
    "riders who do not": partial(riders, borrows=0),
    "a novelty for each newcomer": partial(newcomers, first=1.5, later=-0.2),
    "a novelty for each newcomer, in totals": partial(newcomers, first=2, later=-0.3, total=True),
    "a gain on the first visit alone": partial(newcomers, first=1.5, later=0),
    "a gain on the first visit alone, in totals": partial(newcomers, first=2, later=0, total=True),
    "totals, and a guardrail that breaks late": partial(in_totals, early=0.5, late=0.5, slows=40),
    "totals that turn in the last week": partial(in_totals, early=0.8, late=-0.4),
    "totals that turn in a test of 12 days": partial(in_totals, early=0.8, late=-0.4, days=12),
    "totals that last": partial(in_totals, early=0.5, late=0.5),
}
