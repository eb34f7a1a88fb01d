"""Logs that lack something: an action in some region, rows, late rewards, or episodes' ends."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestRegressor

from .case import Case, without_time

START = pd.Timestamp("2026-05-04")


def _config(candidate: Any, columns: dict[str, Any], **settings: Any) -> dict[str, Any]:
    return {
        "columns": {"action": "action", **columns},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": candidate},
        "estimators": ["dr"],
    } | settings


def _drawn(rng: np.random.Generator, table: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    action = rng.multinomial(1, table).argmax(axis=1)
    return action, {"action": np.array(list("abcdef"))[action], "p": np.choose(action, table.T)}


def _after(days: Any) -> Any:
    return START + pd.to_timedelta(days, unit="D")


def barred_region(seed: int, _: Path, by: str = "plan", avoids: bool = False) -> Case:
    """`b` was never offered to some users, whom it would cost 1.3. Only the chosen p is logged."""
    rng, rows = np.random.default_rng(seed), 6000
    plan, age = rng.choice(["basic", "plus", "trial"], rows, p=[0.6, 0.33, 0.07]), rng.random(rows)
    barred = plan == "trial" if by == "plan" else age < 0.07
    tilt = 0.2 * rng.random(rows)
    table = np.column_stack([0.35 + tilt, np.full(rows, 0.1), 0.55 - tilt])
    table[barred, 1] = 0
    table /= table.sum(axis=1, keepdims=True)
    action, logged = _drawn(rng, table)
    effect = 0.15 if avoids else 0.1
    reward = rng.normal(effect * (action == 1), 0.4)
    log = pd.DataFrame({"plan": plan, "age": age, **logged, "reward": reward})
    rule = "plan = 'trial'" if by == "plan" else "age < 0.07"
    candidate = {"sql": f"if({rule}, 'a', 'b')", "held_out": True} if avoids else {"always": "b"}
    config = _config(candidate, {"propensity": "p", "features": ["plan", "age"]})
    return Case(log, config, 0.93 * 0.9 * effect - (0 if avoids else 0.07 * 1.3), avoids)


def rare_action(seed: int, _: Path, logger: str = "softmax") -> Case:
    """Every action can be drawn everywhere, though `b` seldom is where x is low."""
    rng, rows = np.random.default_rng(seed), 15_000
    x, other = rng.normal(size=(2, rows))
    scores = np.column_stack([0 * x, x, other, -x / 2])
    greedy = 0.8 * (scores == scores.max(axis=1, keepdims=True)) + 0.05
    table = softmax(scores, axis=1) if logger == "softmax" else greedy
    action, logged = _drawn(rng, table)
    log = pd.DataFrame({"x": x, "other": other, **logged, "reward": rng.normal(action == 1, 0.5)})
    config = _config({"always": "b"}, {"propensity": "p", "features": ["x", "other"]})
    return Case(log, config, 1 - table[:, 1].mean(), True)


def rule_without_overlap(seed: int, _: Path) -> Case:
    """A rule gave `b` above a score of 600 alone. Below it, `b` would lose 1."""
    rng, rows = np.random.default_rng(seed), 3000
    score = rng.uniform(300, 800, rows)
    reward = rng.normal(score / 200)
    log = pd.DataFrame(
        {"score": score, "action": np.where(score > 600, "b", "a"), "reward": reward}
    )
    config = _config({"always": "b"}, {"features": ["score"]}, propensities="estimated")
    return Case(log, config, -0.6)


def lost_rows(seed: int, _: Path, is_even: bool = False) -> Case:
    """`b` earns 0.15 more. Failures log no reward; where they are `b`'s own, each costs 10."""
    rng, rows = np.random.default_rng(seed), 8000
    action, logged = _drawn(rng, np.full((rows, 2), 0.5))
    fails = rng.random(rows) < (0.015 if is_even else 0.03 * action)
    log = pd.DataFrame({**logged, "reward": np.where(fails, np.nan, rng.normal(0.15 * action))})
    config = _config({"always": "b"}, {"propensity": "p"}, bad_rows=0.05)
    return Case(log, config, 0.075 if is_even else (0.97 * 0.15 - 0.3) / 2, is_even)


def _with_events(folder: Path, events: pd.DataFrame, columns: Any, **settings: Any) -> Any:
    events.to_parquet(path := folder / "events.parquet")
    rewards = {"source": str(path), "columns": {"reward": {"column": 1, "aggregate": "max"}}}
    mapped = {"propensity": "p", "id": "id", "time": "time", **columns}
    return _config({"always": "b"}, mapped, rewards=rewards | settings)


def slow_rewards(seed: int, folder: Path, window: str | None = None, is_even: bool = False) -> Case:
    """`a` converts 30% and `b` 29%, but sooner. In the sound twin `b` converts 45%, as slowly."""
    rng, rows = np.random.default_rng(seed), 6000
    action, logged = _drawn(rng, np.full((rows, 2), 0.5))
    day, rate = rng.uniform(0, 20, rows), 0.45 if is_even else 0.29
    is_slow = (rng.random(rows) < 0.4) & ((action == 0) | is_even)
    paid = day + rng.exponential(np.where(is_slow, 9, 0.05))
    events = pd.DataFrame({"id": range(rows), "paid": _after(paid)})
    events = events[(rng.random(rows) < np.where(action, rate, 0.3)) & (paid < 20)]
    log = pd.DataFrame({"id": range(rows), "time": _after(day), **logged})
    config = _with_events(folder, events, {}, time="paid", window=window)
    return Case(log, config, (rate - 0.3) / 2, is_even)


def stocking_up(seed: int, folder: Path, first: float = 1.4, refill: float = 0.4) -> Case:
    """Every buyer refills after the window. `b` scales the two orders by `first` and `refill`."""
    rng, rows = np.random.default_rng(seed), 6000
    action, logged = _drawn(rng, np.full((rows, 2), 0.5))
    day, buyers = rng.uniform(0, 40, rows), np.flatnonzero(rng.random(rows) < 0.3)
    paid = day[buyers] + rng.uniform([[0], [8]], [[2], [12]], (2, len(buyers)))
    amount = rng.lognormal(3, 0.5, paid.shape) * np.where(action[buyers], [[first], [refill]], 1)
    events = pd.DataFrame({"id": np.tile(buyers, 2), "paid": _after(paid.ravel())})
    events = events.assign(amount=amount.ravel())[paid.ravel() < 40]
    log = pd.DataFrame({"id": range(rows), "time": _after(day), **logged})
    config = _with_events(folder, events, {}, time="paid", window="5d")
    config["rewards"]["columns"] = {"reward": {"column": "amount"}}
    gain = 0.3 * np.exp(3.125) * (first + refill - 2) / 2
    return Case(log, config, gain, gain > 0)


def late_refunds(seed: int, folder: Path, wait: float = 0) -> Case:
    """`b` sells more, but refunds take 10 to 25 days. The sound twin waits, and refunds fewer."""
    rng, rows = np.random.default_rng(seed), 8000
    action, logged = _drawn(rng, np.full((rows, 2), 0.5))
    day, refunded = rng.uniform(0, 28, rows), 0.08 if wait else 0.4
    sold = np.flatnonzero(rng.random(rows) < np.where(action, 0.28, 0.2))
    back = sold[rng.random(len(sold)) < np.where(action[sold], refunded, 0.08)]
    paid = np.r_[day[sold], day[back] + rng.uniform(10, 25, len(back))]
    amount = np.repeat([50, -50], [len(sold), len(back)])
    events = pd.DataFrame({"id": np.r_[sold, back], "paid": _after(paid), "amount": amount})
    log = pd.DataFrame({"id": range(rows), "time": _after(day), **logged})
    config = _with_events(folder, events[paid < 28 + wait], {}, time="paid")
    config["rewards"]["columns"] = {"reward": {"column": "amount"}}
    return Case(log, config, 25 * (0.28 * (1 - refunded) - 0.2 * 0.92), bool(wait))


def unripe_column(seed: int, _: Path, is_even: bool = False) -> Case:
    """`a` converts 20% and `b` 17%, but sooner. In the sound twin `b` converts 30%, as slowly."""
    rng, rows = np.random.default_rng(seed), 16_000
    action, logged = _drawn(rng, np.full((rows, 2), 0.5))
    day, rate = rng.uniform(0, 21, rows), 0.3 if is_even else 0.17
    has_come = day + rng.exponential(np.where((action == 0) | is_even, 10, 1)) < 21
    reward = has_come * (rng.random(rows) < np.where(action, rate, 0.2)).astype(int)
    log = pd.DataFrame({"time": _after(day), **logged, "reward": reward})
    config = _config({"always": "b"}, {"propensity": "p", "time": "time"})
    return Case(log, config, (rate - 0.2) / 2, is_even)


def slow_conversions(seed: int, _: Path, days: int, late: float = 1, steps: int = 1) -> Case:
    """`a` converts 25% and `b` 21%, but the share `late` of `a`'s take about the log's length."""
    rng, rows = np.random.default_rng(seed), 24_000
    action, logged = _drawn(rng, np.full((rows, 2), 0.5))
    episode, step = np.divmod(np.arange(rows), steps)
    day = rng.uniform(0, days, rows)[episode]
    delay = rng.exponential(days, rows) * (rng.random(rows) < late) * (action == 0)
    reward = (day + delay < days) * (rng.random(rows) < np.where(action, 0.21, 0.25)).astype(int)
    log = pd.DataFrame({"time": _after(day), **logged, "reward": reward})
    keys = {"episode": episode, "step": step} if steps > 1 else {}
    columns = {"propensity": "p", "time": "time"} | {key: key for key in keys}
    config = _config({"always": "b"}, columns, estimators=["calibrated_dr"])
    return Case(log.assign(**keys), config, -0.02 * steps)


def late_cancellations(seed: int, _: Path, is_ripe: bool = False) -> Case:
    """`b` earns 1 more and breaks a guardrail, 10 to 25 days on. The twin's dips at weekends."""
    rng, rows = np.random.default_rng(seed), 12_000
    action, logged = _drawn(rng, np.full((rows, 2), 0.5))
    day = rng.uniform(0, 28, rows)
    rate = np.where(day % 7 < 5, 0.06, 0.005) if is_ripe else 0.04 + 0.05 * action
    has_come = is_ripe | (day + rng.uniform(10, 25, rows) < 28)
    log = pd.DataFrame({"time": _after(day), **logged, "reward": rng.normal(10 + action, 3)})
    log["cancelled"] = has_come * (rng.random(rows) < rate).astype(int)
    config = _config({"always": "b"}, {"propensity": "p", "time": "time"})
    config["metrics"]["cancelled"] = {"column": "cancelled", "goal": "min", "guardrail": 0.015}
    return Case(log, config, 0.5, is_ripe)


def retrained_logger(seed: int, folder: Path) -> Case:
    """No event is lost. From day 4 the logger gives `b` to keen users, and no longer to others."""
    rng, rows = np.random.default_rng(seed), 20_000
    day, keen = rng.uniform(0, 10, rows), rng.random(rows) < 0.3
    chance = np.where(keen == (day > 4), 0.93, 0.07)
    action, logged = _drawn(rng, np.column_stack([1 - chance, chance]))
    rate = np.where(keen, 0.3, 0.04)
    events = pd.DataFrame({"id": np.flatnonzero(rng.random(rows) < rate * (1 + action))})
    log = pd.DataFrame({"id": range(rows), "time": _after(day), "keen": keen, **logged})
    config = _with_events(folder, events, {"features": ["keen"]})
    return Case(log, config, float(np.mean(rate * (1 - chance))), True)


def fitted_predictions(seed: int, _: Path) -> Case:
    """The actions are alike, and the predictions come from forests fitted on these rows."""
    rng, rows = np.random.default_rng(seed), 2000
    x = rng.normal(size=(rows, 3))
    action, logged = _drawn(rng, np.tile([0.88, 0.12], (rows, 1)))
    log = pd.DataFrame({**logged, "reward": rng.normal(np.abs(x[:, 0]))})
    for index, label in enumerate("ab"):
        forest, own = RandomForestRegressor(10, random_state=seed), action == index
        log[f"q_{label}"] = forest.fit(x[own], log["reward"][own]).predict(x)
    return Case(log, _config({"always": "b"}, {"propensity": "p", "predictions": "q_{action}"}), 0)


def honest_predictions(seed: int, _: Path) -> Case:
    """The predictions, a little shrunk, know each action's own driver, which the log lacks."""
    rng, rows = np.random.default_rng(seed), 3000
    means = rng.normal([0, 0.4, 0], size=(rows, 3))
    table = softmax(means / 2, axis=1)
    action, logged = _drawn(rng, table)
    log = pd.DataFrame({**logged, "reward": rng.normal(np.choose(action, means.T), 0.3)})
    log[["q_a", "q_b", "q_c"]] = 0.9 * means
    config = _config({"always": "b"}, {"propensity": "p", "predictions": "q_{action}"})
    config["policies"]["old"], config["baseline"] = {"always": "a"}, "old"
    return Case(log, config, 0.4, True)


def round_price(seed: int, _: Path, drop: float = 0.5) -> Case:
    """The odds of a sale fall at a price of 20. The candidate asks 19.95."""
    rng, rows = np.random.default_rng(seed), 20_000

    def demand(price: Any) -> Any:
        return expit((20 - price) / 14 - drop * (price >= 20))

    price, old = rng.uniform(12, 28, rows), 18 if drop else 14
    reward = price * (rng.random(rows) < demand(price))
    log = pd.DataFrame({"action": price, "density": 1 / 16, "reward": reward})
    config = _config({"always": 19.95}, {"density": "density"}, baseline="old")
    config["policies"]["old"] = {"always": old}
    return Case(log, config, 19.95 * demand(19.95) - old * demand(old), not drop)


def running_episodes(seed: int, _: Path, is_cut: bool = True) -> Case:
    """`b` at the first of four weekly steps pays 1, and in the cut log costs 1.3 at the last."""
    rng, episodes = np.random.default_rng(seed), 1500
    episode, step = np.divmod(np.arange(4 * episodes), 4)
    action, logged = _drawn(rng, np.where(step[:, None] == 0, 0.5, [0.05, 0.95]))
    began_with_b, cost = action[4 * episode], 1.3 if is_cut else 0.3
    reward = rng.normal(began_with_b * ((step == 0) - cost * (step == 3)), 0.3)
    day = rng.uniform(0, 42, episodes)[episode] + 7 * step + rng.random(len(step))
    log = pd.DataFrame({"episode": episode, "step": step, "time": _after(day), **logged})
    log = log.assign(reward=reward)[(day < 42) | (not is_cut)]
    columns = {"propensity": "p", "episode": "episode", "step": "step", "time": "time"}
    config = _config({"always": "b"}, columns, estimators=["wdr"])
    return Case(log, config, (1 - cost) / 2, not is_cut)


WORLDS: dict[str, Callable[[int, Path], Case]] = {
    "action barred for a plan": barred_region,
    "action barred below an age": partial(barred_region, by="age"),
    "candidate that keeps to the bar": partial(barred_region, by="age", avoids=True),
    "rare action, softmax": rare_action,
    "rare action, epsilon-greedy": partial(rare_action, logger="greedy"),
    "rule without overlap": rule_without_overlap,
    "rows lost for one action": lost_rows,
    "rows lost evenly": partial(lost_rows, is_even=True),
    "slow rewards, no window": slow_rewards,
    "slow rewards, short window": partial(slow_rewards, window="2d"),
    "evenly slow rewards": partial(slow_rewards, window="7d", is_even=True),
    "larger orders, smaller refills": stocking_up,
    "larger orders, the same refills": partial(stocking_up, refill=1),
    "late refunds": late_refunds,
    "refunds all in": partial(late_refunds, wait=25),
    "unripe column": unripe_column,
    "evenly unripe column": partial(unripe_column, is_even=True),
    "slow conversions, five days": partial(slow_conversions, days=5),
    "slow conversions, mild fall": partial(slow_conversions, days=28, late=0.6),
    "slow conversions, episodes": partial(slow_conversions, days=10, steps=2),
    "late cancellations": late_cancellations,
    "cancellations that dip at weekends": partial(late_cancellations, is_ripe=True),
    "retrained logger": retrained_logger,
    "predictions fitted on the log": fitted_predictions,
    "honest predictions": honest_predictions,
    "jump at a round price": round_price,
    "smooth demand": partial(round_price, drop=0),
    "episodes still running": running_episodes,
    "episodes still running, time unmapped": without_time(running_episodes),
    "episodes all finished, time unmapped": without_time(partial(running_episodes, is_cut=False)),
    "episodes all finished": partial(running_episodes, is_cut=False),
}
