"""Trials whose arms do more than choose actions, and orders that name only their buyer."""

from functools import partial

import numpy as np
import pandas as pd
from worlds.traps.case import Case, times

ORDER = 40  # the mean amount
ALWAYS = {"candidate": {"always": "new"}, "control": {"always": "old"}}


def _config(columns, metrics, policies=ALWAYS, **settings):
    shared = {"policies": policies, "baseline": "control", "estimators": ["dr"]}
    return {"columns": columns, "metrics": metrics} | shared | settings


def _labels(is_new):
    return np.where(is_new, "new", "old")


def own_effect(seed, folder, of_arm=0.0, of_call=1.3, slower=0, rows=20_000):
    """The candidate calls a fifth more customers, and its serving may have effects of its own."""
    rng = np.random.default_rng(seed)
    risk, is_new = rng.random(rows), rng.random(rows) < 0.5
    calls = risk > np.where(is_new, 0.6, 0.8)
    log = pd.DataFrame(
        {
            "risk": risk,
            "arm": np.where(is_new, "candidate", "control"),
            "offer": np.where(calls, "call", "none"),
            "revenue": rng.normal(10 + 3 * risk + of_call * calls + of_arm * is_new, 3),
            "latency": rng.normal(100 + slower * is_new, 15),
        }
    )
    config = _config(
        {"arm": "arm", "action": "offer", "features": ["risk"]},
        {
            "revenue": {"column": "revenue"},
            "latency": {"column": "latency", "goal": "min", "guardrail": 20},
        },
        {
            "candidate": {"sql": "if(risk > 0.6, 'call', 'none')"},
            "control": {"sql": "if(risk > 0.8, 'call', 'none')"},
        },
        arms="equal",
    )
    gain = of_arm + 0.2 * of_call

    def misleads(result):
        return slower > 20 and result.policies["candidate"].verdict == "launch"

    return Case(log, config, gain, gain > 0 and not slower, misleads)


def ratings(seed, folder, change, users=6000):
    """Users of the new arm get in touch more often, and rate each contact from 1 to 5."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(users) < 0.5
    user = np.repeat(np.arange(users), 1 + rng.poisson(1 + 0.5 * is_new))
    stars = 1 + rng.binomial(4, 0.78 + change / 4 * is_new[user])
    log = pd.DataFrame({"user": user, "arm": _labels(is_new[user]), "stars": stars})
    metrics = {"stars": {"column": "stars", "bounds": [1, 5]}}
    config = _config({"action": "arm", "cluster": "user"}, metrics, arms="equal")
    return Case(log, config, change, change > 0)


def sign_ups(seed, folder, change, pages=(1, 4), users=6000):
    """A user's one sign-up stands on each page view. `pages` are those of the two forms."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(users) < 0.5
    signs = rng.random(users) < 0.2 + change * is_new
    user = np.repeat(np.arange(users), rng.geometric(0.5, users) + signs * np.take(pages, is_new))
    log = pd.DataFrame({"user": user, "arm": _labels(is_new[user]), "signed": 1 * signs[user]})
    columns = {"action": "arm", "cluster": "user"}
    config = _config(columns, {"signed": {"column": "signed"}}, arms="equal")
    return Case(log, config, change, change > 0)


def tickets(seed, folder, change, each_step=None, count=3000):
    """Episodes that `new` lengthens, with the ticket's one outcome on each step.

    `each_step` is a reward that every step really earns, in its place.
    """
    rng = np.random.default_rng(seed)
    is_new = rng.random((count, 3)) < 0.5
    goes_on = rng.random((count, 3)) < np.where(is_new, 0.9, 0.2)
    is_reached = np.c_[np.ones(count, bool), goes_on.cumprod(axis=1)[:, :-1] > 0]
    solved = rng.random(count) < 0.5 + change * (is_new & is_reached).sum(axis=1)
    ticket, step = np.nonzero(is_reached)
    log = pd.DataFrame({"ticket": ticket, "step": step, "action": _labels(is_new[is_reached])})
    log["solved"] = each_step or 1 * solved[ticket]
    columns = {"action": "action", "propensity": "0.5", "episode": "ticket", "step": "step"}
    config = _config(columns, {"solved": {"column": "solved"}}, estimators="all")
    gain = each_step * (2.71 - 1.24) if each_step else change * 2.71
    return Case(log, config, gain, gain > 0)


def pushes(seed, folder, mute, sent=(3, 6), users=4000):
    """A trial by user of how many pushes to send. `mute` is each push's chance of being muted."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(users) < 0.5
    user = np.repeat(np.arange(users), 1 + rng.poisson(np.take(sent, is_new) - 1))
    log = pd.DataFrame({"user": user, "arm": _labels(is_new[user])})
    log["spend"] = rng.exponential(1 + 0.2 * is_new[user])
    log["muted"] = 1 * (rng.random(len(user)) < np.take(mute, is_new[user]))
    metrics = {
        "spend": {"column": "spend", "total": True},
        "muted": {"column": "muted", "goal": "min", "guardrail": 0.015},
    }
    config = _config({"action": "arm", "cluster": "user"}, metrics, arms="equal")
    holds = mute[1] * sent[1] / sent[0] - mute[0] < 0.015

    def misleads(result):
        return not holds and result.policies["candidate"].verdict == "launch"

    return Case(log, config, 1.2 * sent[1] / sent[0] - 1, holds, misleads)


def redesign(seed, folder, lift, novelty, users=3000, days=28):
    """A trial in users' totals. The novelty adds to the lasting lift, and is gone in 12 days."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(users) < 0.5
    user = np.repeat(np.arange(users), 1 + rng.poisson(5, users))
    day = rng.uniform(0, days, len(user))
    effect = is_new[user] * (lift + novelty * np.maximum(1 - day / 12, 0))
    log = pd.DataFrame({"user": user, "at": times(day), "arm": _labels(is_new[user])})
    log["minutes"] = rng.gamma(3, 1 + effect)
    columns = {"action": "arm", "cluster": "user", "time": "at"}
    config = _config(columns, {"minutes": {"column": "minutes", "total": True}}, arms="equal")
    return Case(log, config, 3 * lift, lift > 0)


def no_control(seed, folder, change, rows=9000):
    """Three arms, one of them poor, and a config that names no baseline."""
    rng = np.random.default_rng(seed)
    arm = rng.choice(["old", "new", "poor"], rows)
    score = rng.normal(5 + change * (arm == "new") - 1.5 * (arm == "poor"), 2)
    config = _config({"action": "arm"}, {"score": {"column": "score"}}, arms="equal")
    config |= {"policies": {"candidate": {"always": "new"}}, "baseline": "logging"}

    def misleads(result):
        advice = result.recommendation
        return "current policy" in advice.message or (advice.policy == "candidate") != (change > 0)

    gain = change - (change - 1.5) / 3
    return Case(pd.DataFrame({"arm": arm, "score": score}), config, gain, True, misleads)


def _organic(rng, users, days, rate):
    buyer = np.repeat(np.arange(users), rng.poisson(rate * days, users))
    return buyer, rng.uniform(0, days, len(buyer))


def _with_orders(rng, folder, decisions, orders, days, window="7d", stamp=None):
    """`decisions` holds users, days and draws; `orders`, pairs of buyers and days."""
    user, day, is_new = decisions
    buyer, bought = map(np.concatenate, zip(*orders, strict=True))
    table = pd.DataFrame(
        {"user": buyer, "at": times(bought), "amount": rng.gamma(4, ORDER / 4, len(buyer))}
    )[bought < days]
    table.assign(at=stamp(table["at"]) if stamp else table["at"]).to_parquet(folder / "o.parquet")
    log = pd.DataFrame({"user": user, "at": times(day), "action": _labels(is_new)})[day < days]
    rewards = {"source": str(folder / "o.parquet"), "by": "user", "time": "at", "window": window}
    columns = {"action": "action", "propensity": "0.5", "time": "at", "cluster": "user"}
    rewards["columns"] = {"spend": {"column": "amount"}}
    return log, _config(columns, {"spend": {"column": "spend"}}, rewards=rewards)


def cadence(seed, folder, lift, every=(7, 2), window="3d", users=3000, days=28):
    """A trial by user of how many days lie between mails. Users join over two weeks."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(users) < 0.5
    user, mail = np.divmod(np.arange(users * days), days)
    day = rng.uniform(0, 14, users)[user] + mail * np.where(is_new, every[1], every[0])[user]
    orders = [_organic(rng, users, days, 0.15 * (1 + lift * is_new))]
    log, config = _with_orders(rng, folder, (user, day, is_new[user]), orders, days, window)
    del config["columns"]["propensity"]
    config["metrics"]["spend"]["total"] = True
    return Case(log, config | {"arms": "equal"}, lift, lift > 0)


def second_draw(seed, folder, lift, users=10_000, days=35):
    """Episodes with a second draw two days on: for all if there is a `lift`, else after `new`."""
    rng = np.random.default_rng(seed)
    began, first = rng.uniform(0, 25, users), rng.random(users) < 0.5
    again = np.flatnonzero(first | (lift > 0))
    user, day = np.r_[np.arange(users), again], np.r_[began, began[again] + 2]
    is_new = np.r_[first, rng.random(len(again)) < 0.5]
    buys = rng.random(len(user)) < lift * is_new
    orders = [_organic(rng, users, days, 0.04), (user[buys], day[buys] + 0.1)]
    log, config = _with_orders(rng, folder, (user, day, is_new), orders, days)
    log["step"] = log.groupby("user").cumcount()
    config["columns"] |= {"cluster": None, "episode": "user", "step": "step"}
    return Case(log, config, 2 * lift * ORDER, lift > 0)


def one_mail(seed, folder, buy, delay, organic=0.005, stamp=None, users=16_000, days=45):
    """One morning's draw for each user. `buy` and `delay` are of the old action and the new."""
    rng = np.random.default_rng(seed)
    user, is_new = np.arange(users), rng.random(users) < 0.5
    day = rng.integers(0, days, users) + rng.uniform(0.35, 0.5, users)
    buys = rng.random(users) < np.take(buy, is_new)
    bought = day + rng.exponential(np.take(delay, is_new))
    orders = [_organic(rng, users, days, organic), (user[buys], bought[buys])]
    log, config = _with_orders(rng, folder, (user, day, is_new), orders, days, stamp=stamp)
    gain = (buy[1] - buy[0]) * ORDER
    return Case(log, config, gain, gain > 0)


def wrong_zone(seed, folder):
    """The orders' clock is eight hours behind, so the quickest precede their decision."""
    case = same_day(seed, folder, stamp=lambda at: at - pd.Timedelta(hours=8))
    return case._replace(should_launch=False)


same_day = partial(one_mail, buy=(0.05, 0.1), delay=(1, 0.15))

WORLDS = {
    "an arm that loses by itself": partial(own_effect, of_arm=-0.5),
    "an arm that gains by itself": partial(own_effect, of_arm=0.5, of_call=-1.3),
    "an arm that is too slow": partial(own_effect, slower=60),
    "an arm that only acts better": own_effect,
    "an arm that changes nothing": partial(own_effect, of_call=0),
    "more contacts, worse ratings": partial(ratings, change=-0.4),
    "more contacts, better ratings": partial(ratings, change=0.4),
    "a longer form, fewer sign-ups": partial(sign_ups, change=-0.02),
    "a longer form, more sign-ups": partial(sign_ups, change=0.05),
    "longer tickets, fewer solved": partial(tickets, change=-0.03),
    "longer tickets, more solved": partial(tickets, change=0.1),
    "longer tickets, paid by the step": partial(tickets, change=0, each_step=1),
    "more pushes, more muted": partial(pushes, mute=(0.03, 0.03)),
    "more pushes, no more muted": partial(pushes, mute=(0.03, 0.012)),
    "a novelty in totals": partial(redesign, lift=-0.03, novelty=0.5),
    "a lasting gain in totals": partial(redesign, lift=0.08, novelty=0),
    "no control named, a worse arm": partial(no_control, change=-0.25),
    "no control named, the best arm": partial(no_control, change=0.1),
    "more mails, fewer orders": partial(cadence, lift=-0.1),
    "fewer mails, the same orders": partial(cadence, lift=0, every=(2, 7), window="7d"),
    "more mails, more orders": partial(cadence, lift=0.15),
    "a second draw that gathers orders": partial(second_draw, lift=0),
    "a second draw for all": partial(second_draw, lift=0.08),
    "same-day orders with dates": partial(same_day, stamp=lambda at: at.dt.date),
    "same-day orders with times": same_day,
    "same-day orders in another time zone": wrong_zone,
    "orders pulled forward": partial(one_mail, buy=(0.2, 0.2), delay=(7, 3)),
    "orders added to organic ones": partial(one_mail, buy=(0, 0.1), delay=(1, 1), organic=0.03),
}
