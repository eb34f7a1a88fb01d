"""Users who come back: for another session, slate or episode, or once a novelty has faded."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case, as_trial, times, two_actions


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


def sessions(seed, _, repels, total=False, users=2500):
    """A test by session, which is the declared cluster. The new arm may drive users away."""
    rng = np.random.default_rng(seed)
    is_new = rng.random((users, 8)) < 0.5
    is_there = _earlier(rng.random(is_new.shape) < 0.15 + repels * is_new) == 0
    user, visit = np.repeat(np.nonzero(is_there), 2, axis=1)
    day = 3 * (visit + rng.random(is_new.shape)[user, visit]) + 0.01 * rng.random(len(user))
    log = pd.DataFrame({"user": user, "session": 8 * user + visit, "at": times(day)})
    log["action"] = np.where(is_new, "new", "old")[user, visit]
    log["reward"] = rng.normal(5 + 0.25 * is_new[user, visit], 1.5)
    config = as_trial(two_actions("new", "old", "session"), total)
    gain = 5.25 * np.sum((0.85 - repels) ** np.arange(8)) - 5 * np.sum(0.85 ** np.arange(8))
    return Case(log, config, gain, gain > 0)


def complaints(seed, _, builds, users=5000):
    """Users keep arriving, and each earlier send adds to the chance that a send is resented."""
    rng = np.random.default_rng(seed)
    is_sent = rng.random((users, 8)) < 0.5
    day = rng.uniform(0, 40, (users, 1)) + np.arange(8)
    log = pd.DataFrame({"user": np.repeat(np.arange(users), 8), "at": times(day.ravel()), "p": 0.5})
    log["action"] = np.where(is_sent, "send", "wait").ravel()
    log["reward"] = rng.normal(0.3 * is_sent).ravel()
    log["complaint"] = rng.binomial(1, 0.02 + builds * is_sent * _earlier(is_sent)).ravel()
    config = two_actions("send", "wait", "user")
    config["metrics"]["complaint"] = {"column": "complaint", "goal": "min", "guardrail": 0.025}
    return Case(log, config, 0.025 - 3.5 * builds, not builds)


def cohort(seed, _, lift, cost, rows=30_000):
    """Orders fall to a fifth over 24 days in both arms, whether for good or for want of time."""
    rng = np.random.default_rng(seed)
    is_new, day = rng.random(rows) < 0.5, rng.uniform(0, 24, rows)
    log = pd.DataFrame({"at": times(day), "action": np.where(is_new, "new", "old"), "p": 0.5})
    log["reward"] = rng.binomial(1, 0.2 * (1 + lift * is_new) * np.clip(1.5 - day / 15, 0.2, 1))
    config = two_actions("new", "old", None)
    config["metrics"]["reward"]["cost"] = {"new": max(cost, 0), "old": max(-cost, 0)}
    return Case(log, config, 0.2 * lift - cost, lift > 0)


def newcomers(seed, _, first, later, total=False, users=4000):
    """A test by user, who keep arriving. The first visit's effect differs from the others'."""
    rng = np.random.default_rng(seed)
    is_new = rng.random((users, 1)) < 0.5
    day = rng.uniform(-5, 28, (users, 1)) + rng.exponential(1, (users, 5)).cumsum(axis=1)
    reward = rng.normal(3 + is_new * np.array([first, *[later] * 4]), 1.5)
    user, visit = np.nonzero((day >= 0) & (day < 28))
    log = pd.DataFrame({"user": user, "at": times(day[user, visit])})
    log = log.assign(action=np.where(is_new[user, 0], "new", "old"), reward=reward[user, visit])
    config = as_trial(two_actions("new", "old", "user"), total)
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
    config = as_trial(two_actions("new", "old", "user"), total=True)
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
    "sessions that repel": partial(sessions, repels=0.1),
    "sessions that repel, in totals": partial(sessions, repels=0.1, total=True),
    "sessions that do not repel": partial(sessions, repels=0),
    "sessions that do not repel, in totals": partial(sessions, repels=0, total=True),
    "complaints that build with each send": partial(complaints, builds=0.01),
    "complaints that do not build": partial(complaints, builds=0),
    "a cohort that cools, and a small cost": partial(cohort, lift=0.4, cost=0.002),
    "a saving that late orders would outweigh": partial(cohort, lift=-0.15, cost=-0.025),
    "a novelty for each newcomer": partial(newcomers, first=1.5, later=-0.2),
    "a novelty for each newcomer, in totals": partial(newcomers, first=2, later=-0.3, total=True),
    "a gain on the first visit alone": partial(newcomers, first=1.5, later=0),
    "a gain on the first visit alone, in totals": partial(newcomers, first=2, later=0, total=True),
    "totals, and a guardrail that breaks late": partial(in_totals, early=0.5, late=0.5, slows=40),
    "totals that turn in the last week": partial(in_totals, early=0.8, late=-0.4),
    "totals that turn in a test of 12 days": partial(in_totals, early=0.8, late=-0.4, days=12),
    "totals that last": partial(in_totals, early=0.5, late=0.5),
}
