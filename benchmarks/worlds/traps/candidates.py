"""Candidates that are not what they seem: fitted on the log, or not judged as they were written."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor
from worlds.traps.case import Case

FEATURES = ["age", "usage", "spend"]
TOP_OF_THE_BATCH = """
def choose(rows):
    return (rows.usage >= {cut}).map({{True: "offer", False: "none"}})
"""


def offers(seed, rows, effect):
    """An offer made by a coin. `effect` gives what it adds to each row's margin."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.normal(size=(rows, len(FEATURES))), columns=FEATURES)
    offered = rng.random(rows) < 0.5
    log["lift"] = effect(log)
    log["margin"] = 0.5 * log.age + offered * log.lift + rng.normal(size=rows)
    return log.assign(action=np.where(offered, "offer", "none")), rng


def question(policy, columns=(), metric=(), **settings):
    return {
        "columns": {"action": "action", "propensity": 0.5, "features": FEATURES, **dict(columns)},
        "metrics": {"margin": {"column": "margin", **dict(metric)}},
        "policies": {"candidate": policy},
        "estimators": ["dr"],
    } | settings


def fitted_choices(log, seen):
    """The better action by a model of each one's margin, fitted on the rows `seen`."""
    none, offer = (
        KNeighborsRegressor(15).fit(rows[FEATURES], rows.margin).predict(log[FEATURES])
        for _, rows in log[seen].groupby("action")
    )
    return np.where(offer > none, "offer", "none")


def overfit_candidate(seed, folder):
    log, _ = offers(seed, 3000, lambda log: 0.0)
    log["choice"] = fitted_choices(log, np.ones(len(log), bool))
    return Case(log, question({"column": "choice"}), 0.0)


def overfit_baseline(seed, folder):
    """A model fitted on the log seems to beat the offer, which truly suits everyone."""
    log, _ = offers(seed, 3000, lambda log: 0.1)
    log["choice"] = fitted_choices(log, np.ones(len(log), bool))
    policies = {"model": {"column": "choice"}, "candidate": {"always": "offer"}}
    config = question({}, policies=policies, baseline="model")
    return Case(log, config, 0.1 * np.mean(log.choice == "none"))


def trained_until_date(seed, folder, effect=0.0):
    """The model saw all of 1 and 2 June in Honolulu, and the log ends at noon on the 3rd."""
    log, rng = offers(seed, 6000, lambda log: effect * log.usage)
    hours = rng.uniform(0, 60, len(log))
    log["at"] = pd.Timestamp("2026-06-01", tz="Pacific/Honolulu") + pd.to_timedelta(hours, "h")
    log["choice"] = fitted_choices(log, hours < 48)
    config = question({"column": "choice", "trained_until": "2026-06-02"}, {"time": "at"})
    gain = (((log.choice == "offer") - 0.5) * log.lift)[hours >= 48].mean()
    return Case(log, config, gain, should_launch=effect > 0)


def rule_reads_outcome(seed, folder):
    """A costly, idle offer for those who turn out to buy: a rule that cannot be run."""
    log, rng = offers(seed, 3000, lambda log: 0.0)
    log["bought"] = rng.random(len(log)) < 0.1
    policy = {"sql": "if(bought, 'offer', 'none')", "held_out": True}
    config = question(policy, metric={"cost": {"offer": 1}})
    config["metrics"]["orders"] = {"column": "bought::int"}
    return Case(log, config, 0.0)


def coded(folder, cut):
    path = folder / "policy.py"
    path.write_text(TOP_OF_THE_BATCH.format(cut=cut))
    return {"python": f"{path}:choose", "held_out": True}


def batch_policy(seed, folder):
    """Offers go to the heavier half of users. Usage jumps midway, as offers cease to pay."""
    rows = 130_000
    is_late = np.arange(rows) >= rows / 2
    log, _ = offers(seed, rows, lambda log: log.usage - is_late)
    log["usage"] += 10 * is_late
    gain = (((log.usage >= log.usage.median()) - 0.5) * log.lift).mean()
    return Case(log, question(coded(folder, "rows.usage.median()"), {"features": []}), gain)


def fixed_cut(seed, folder):
    log, _ = offers(seed, 2000, lambda log: log.usage)
    return Case(log, question(coded(folder, 0)), log.usage.abs().mean() / 2, should_launch=True)


def rounded_table(seed, folder):
    """Seven idle actions on a large cost. The logger's table sums to 1.001."""
    log, rng = offers(seed, 4000, lambda log: 0.0)
    log = log.assign(action=rng.choice(list("abcdefg"), len(log)), margin=log.margin + 300)
    log = log.assign(**{f"p_{action}": 0.143 for action in "abcdefg"})
    columns = {"propensity": 0.143, "logging_probs": "p_{action}"}
    return Case(log, question({"always": "a"}, columns, {"goal": "min"}), 0.0)


def misspelt_action(seed, folder):
    log, _ = offers(seed, 1000, lambda log: 1.0)
    return Case(log, question({"always": "offer"}, metric={"cost": {"ofer": 3}}), -1.0)


def broken_guardrail(seed, folder):
    """Sales are too rare to judge, but the offer plainly brings complaints."""
    log, rng = offers(seed, 4000, lambda log: 0.0)
    log["margin"] = 40.0 * (rng.random(len(log)) < 0.003)
    log["complained"] = rng.random(len(log)) < np.where(log.action == "offer", 0.15, 0.03)
    config = question({"always": "offer"})
    config["metrics"]["complaints"] = {"column": "complained", "goal": "min", "guardrail": 0.01}
    return Case(log, config, 0.0)


WORLDS = {
    "overfit_candidate": overfit_candidate,
    "overfit_baseline": overfit_baseline,
    "trained_until_date": trained_until_date,
    "trained_until_date_sound": partial(trained_until_date, effect=1.0),
    "rule_reads_outcome": rule_reads_outcome,
    "batch_policy": batch_policy,
    "batch_policy_sound": fixed_cut,
    "rounded_table": rounded_table,
    "misspelt_action": misspelt_action,
    "broken_guardrail": broken_guardrail,
}
