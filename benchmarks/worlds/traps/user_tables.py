"""A/B tests with one row for each user, and the spare columns that such a table has."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case, as_trial, times, two_actions

USERS = 20_000


def _case(is_new, reward, gain, day=None, features=(), **columns):
    log = pd.DataFrame({"action": np.where(is_new, "new", "old"), "reward": reward, **columns})
    config = as_trial(two_actions("new", "old", None), total=False)
    config["columns"] = {"action": "action", "features": list(features)}
    if day is not None:
        log["at"], config["columns"]["time"] = times(day), "at"
    return Case(log, config, gain, gain > 0)


def entrants(seed, _, lift, late_lift=None, tickets=None):
    """Orders from first exposure to the test's end, so late entrants have few.

    `tickets` is the change in a guardrail for those who had all 28 days.
    """
    rng = np.random.default_rng(seed)
    is_new, day = rng.random(USERS) < 0.5, 28 * rng.beta(1, 2, USERS)
    lasting = lift if late_lift is None else late_lift
    orders = rng.poisson(0.03 * (28 - day) * (1 + is_new * np.where(day < 12, lift, lasting)))
    if tickets is None:
        return _case(is_new, orders, lasting, day)
    opened = rng.poisson((0.1 + tickets * is_new) * (1 - day / 28))
    case = _case(is_new, orders, lasting if tickets < 0.03 else -1, day, tickets=opened)
    case.config["metrics"]["tickets"] = {"column": "tickets", "goal": "min", "guardrail": 0.03}
    return case


def devices(seed, _, lift):
    """Three devices, which the config does not name, convert at different rates."""
    rng = np.random.default_rng(seed)
    is_new, device = rng.random(USERS) < 0.5, rng.integers(3, size=USERS)
    rates, lifts = np.array([0.03, 0.12, 0.3]), np.broadcast_to(lift, 3)[device]
    converts = rng.binomial(1, rates[device] * (1 + lifts * is_new))
    return _case(is_new, converts, np.mean(rates * lift), device=device)


def plans(seed, _, is_paired=False):
    """The arm raises each plan's price. Or three pairs of cities were tossed for, to no effect."""
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, 0.3, 6) if is_paired else np.repeat(rng.lognormal(0, 0.3, 3), 2)
    plan, is_new = np.divmod(rng.choice(6, USERS, p=sizes / sizes.sum()), 2)
    price = np.take([10, 20, 40], plan) * (10 + 2 * is_new)
    level = rng.uniform(100, 150, (3, 2))[plan, is_new] if is_paired else price
    revenue = level * rng.binomial(1, 0.3, USERS)
    return _case(is_new, revenue, 0 if is_paired else 1, features=["plan"], plan=plan, price=price)


def ramp(seed, _):
    """A tenth of users and then half, as the rate rises. The config has the mean, and no time."""
    rng = np.random.default_rng(seed)
    is_late = (day := rng.uniform(0, 28, USERS)) > 14
    is_new = rng.random(USERS) < 0.1 + 0.4 * is_late
    case = _case(is_new, rng.binomial(1, 0.08 + 0.05 * is_late), 0, entered=times(day))
    return case._replace(config=case.config | {"arms": {"old": 0.7, "new": 0.3}})


def last_seen(seed, _):
    """The arm keeps users a tenth longer, which moves the day of their last visit."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(USERS) < 0.5
    stay = np.minimum(rng.exponential(20 + 2 * is_new), 27.5)
    return _case(is_new, 1 * (stay == 27.5), 1, last_seen=times(stay))


def deliveries(seed, _, slower, blank=0):
    """A cancelled order has no delivery time, and the arm has more of them."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(USERS) < 0.5
    is_cancelled = rng.random(USERS) < 0.03 + 0.07 * is_new
    minutes = np.where(is_cancelled, blank, rng.gamma(6, 5, USERS) + slower * is_new)
    case = _case(is_new, minutes, -slower)
    case.config["metrics"]["reward"]["goal"] = "min"
    return case


def dwell(seed, _, moved):
    """A feature predicts the reward closely, and the arm may have moved it a little."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(USERS) < 0.5
    minutes = rng.normal(moved * is_new)
    reward = rng.normal(20 + 5 * minutes + 0.2 * is_new, 1.5)
    return _case(is_new, reward, 0.2 + 5 * moved, features=["minutes"], minutes=minutes)


WORLDS = {
    "late entrants, a steady lift": partial(entrants, lift=0.25),
    "late entrants, a lift that turns": partial(entrants, lift=0.3, late_lift=-0.15),
    "one lift on three devices": partial(devices, lift=0.35),
    "late entrants, a guardrail that holds": partial(entrants, lift=0.25, tickets=0),
    "late entrants, a guardrail that will break": partial(entrants, lift=0.25, tickets=0.035),
    "no lift on three devices": partial(devices, lift=0),
    "a price for each plan and arm": plans,
    "three pairs of cities": partial(plans, is_paired=True),
    "a ramp, time unmapped": ramp,
    "users who are last seen later": last_seen,
    "slower deliveries, more cancelled": partial(deliveries, slower=1),
    "slower deliveries, cancelled as -1": partial(deliveries, slower=1, blank=-1),
    "faster deliveries, more cancelled": partial(deliveries, slower=-1),
    "a feature that the arm lowers a little": partial(dwell, moved=-0.05),
    "a feature that the arm leaves alone": partial(dwell, moved=0),
}
