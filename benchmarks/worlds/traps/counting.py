"""Outcomes that are logged more than once or not at all, and their sound twins."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case

MONDAY = pd.Timestamp("2026-03-02")
POLICIES = {"candidate": {"always": "new"}, "control": {"always": "old"}}


def _trial(log, is_new, columns, metric):
    config = {
        "columns": {"action": "arm"} | columns,
        "metrics": {"spend": {"column": "spend"} | metric},
        "arms": "equal",
        "policies": POLICIES,
        "baseline": "control",
    }
    return log.assign(arm=np.where(is_new, "new", "old")), config


def page_views(seed, _, lift, repeats=True, by="session", users=4000, **metric):
    """A test by user. The new checkout has more pages, and each bears its session's spend."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(users) < 0.5
    user = np.repeat(np.arange(users), 1 + rng.poisson(2, users))
    buys = rng.random(len(user)) < 0.3 * (1 + lift * is_new[user])
    spend = buys * rng.gamma(4, 10, len(user)).round(2)
    session = np.repeat(np.arange(len(user)), 1 + buys * (1 + 2 * is_new[user]))
    log = pd.DataFrame({"user": user[session], "spend": spend[session]})
    if not repeats:
        log["spend"] *= np.diff(session, append=-1) != 0
    columns = {"cluster": "user"}
    if by == "session":
        log["session"] = session
    else:
        visit = np.arange(len(user)) - np.searchsorted(user, user)
        day = (rng.integers(13, size=users)[user] + visit) % 13
        log["at"], columns["time"] = MONDAY + pd.to_timedelta(day[session], "D"), "at"
    return Case(*_trial(log, is_new[user][session], columns, metric), lift, lift > 0)


def balances(seed, _, later, is_running=True, count=3000):
    """Episodes of four steps. `new` at the first brings one unit forward from the last."""
    rng = np.random.default_rng(seed)
    is_new = rng.random((count, 4)) < 0.5
    paid = rng.poisson(2 + is_new[:, :1] * np.array([1, 0, 0, later]))
    episode, step = np.divmod(np.arange(paid.size), 4)
    log = pd.DataFrame({"episode": episode, "step": step, "action": 1 * is_new.ravel()})
    log["paid"] = (paid.cumsum(axis=1) if is_running else paid).ravel()
    config = {
        "columns": {"action": "action", "propensity": "0.5", "episode": "episode", "step": "step"},
        "metrics": {"paid": {"column": "paid"}},
        "policies": {"candidate": {"sql": "if(step = 0, 1, 0)"}},
    }
    return Case(log, config, (1 + later) / 2, later > -1)


def spend_so_far(seed, _, later, users=3000):
    """A test by user, logged daily as the spend so far. The new arm's users spend sooner."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(users) < 0.5
    spend = rng.poisson(2 + is_new[:, None] * np.array([1, 0, 0, later]))
    user, day = np.divmod(np.arange(spend.size), 4)
    log = pd.DataFrame({"user": user, "spend": spend.cumsum(axis=1).ravel()})
    log["at"] = MONDAY + pd.to_timedelta(day + rng.integers(10, size=users)[user], "D")
    columns = {"cluster": "user", "time": "at"}
    return Case(*_trial(log, is_new[user], columns, {}), 1 + later, later > -1)


def platforms(seed, _, lift, untracked=None, rows=30_000):
    """One arm's orders on the smaller platform, a column that is not mapped, may be lost."""
    rng = np.random.default_rng(seed)
    is_new, is_app = rng.random(rows) < 0.5, rng.random(rows) < 0.3
    buys = rng.random(rows) < 0.1 * (1 + lift * is_new)
    is_lost = is_app & (np.where(is_new, "new", "old") == untracked)
    log = pd.DataFrame({"platform": np.where(is_app, "app", "web"), "spend": 1 * (buys & ~is_lost)})
    return Case(*_trial(log, is_new, {}, {}), lift, lift > 0 and not untracked)


def order_lines(seed, _, lift, rows=10_000):
    """A join to orders' lines copies each buyer's row, id and all. The new arm's have more."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(rows) < 0.5
    spend = (rng.random(rows) < 0.05 * (1 + lift * is_new)) * rng.gamma(9, 8, rows)
    copy = np.repeat(np.arange(rows), 1 + (spend > 0) * rng.poisson(0.5 + 0.7 * is_new))
    log = pd.DataFrame({"decision": copy, "spend": spend[copy]})
    return Case(*_trial(log, is_new[copy], {}, {}), lift)


def raters(seed, folder, change, rows=8000, **metric):
    """Ratings are events, and more users of the new arm give one."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(rows) < 0.5
    stars = 1 + rng.binomial(4, 0.8 + change / 4 * is_new)
    events = pd.DataFrame({"id": np.arange(rows), "stars": stars})
    events[rng.random(rows) < 0.1 + 0.06 * is_new].to_parquet(folder / "ratings.parquet")
    log, config = _trial(events[["id"]], is_new, {"id": "id"}, {})
    config["metrics"] = {"rating": {"column": "rated"} | metric}
    columns = {"rated": {"column": "stars", "aggregate": "mean"}}
    config["rewards"] = {"source": str(folder / "ratings.parquet"), "columns": columns}
    return Case(log, config, change, change > 0)


WORLDS = {
    "buyers' rows copied for each order line": partial(order_lines, lift=0),
    "more raters, worse ratings": partial(raters, change=-0.5),
    "more raters, better ratings": partial(raters, change=0.4),
    "a session's spend on each page, fewer orders": partial(page_views, lift=-0.15, total=True),
    "a session's spend on each page, as a mean": partial(page_views, lift=-0.15, per=1),
    "a day's spend on each page, fewer orders": partial(
        page_views, lift=-0.15, by="day", total=True
    ),
    "a session's spend on each page, more orders": partial(page_views, lift=0.3, total=True),
    "a session's spend on its last page": partial(page_views, lift=0.3, repeats=False, total=True),
    "a running total of episodes, a loss": partial(balances, later=-1.6),
    "a running total of episodes, a gain": partial(balances, later=0.5),
    "payments by the step": partial(balances, later=0.5, is_running=False),
    "users' spend so far, a loss": partial(spend_so_far, later=-1.6),
    "users' spend so far, a gain": partial(spend_so_far, later=0),
    "a better arm, untracked in the app": partial(platforms, lift=0.1, untracked="new"),
    "a control that is untracked in the app": partial(platforms, lift=-0.05, untracked="old"),
    "both arms tracked in the app": partial(platforms, lift=0.2),
}
