"""Logs on which a plain interval would launch, and should not."""

import numpy as np
import pandas as pd
import pytest
from kit import codes, holds, judge_one, three_actions

CHOSEN_ONLY = {"logging_probs": None, "features": None}


def two_actions(rng, rows, share):
    is_b = rng.random(rows) < share
    log = pd.DataFrame({"action": np.where(is_b, "b", "a"), "p": np.where(is_b, share, 1 - share)})
    return log.assign(reward=is_b + rng.normal(size=rows)), is_b


@pytest.mark.parametrize(("goal", "change"), [("max", -2.8), ("min", 2.8)])
def test_a_cost_worsens_a_metric_whatever_its_goal(goal, change):
    metrics = {"reward": {"column": "reward", "goal": goal, "cost": {"b": 4}}}
    log = three_actions(effects=(0, 0, 0))
    policy = judge_one(log, {"always": "b"}, metrics=metrics)
    assert policy.verdict == "reject"
    assert policy.metrics["reward"].gain.estimate == pytest.approx(change, abs=0.2)
    learned = judge_one(log, {"learn": "greedy"}, metrics=metrics)
    assert np.sign(learned.metrics["reward"].gain.estimate) == -np.sign(change)


@pytest.mark.parametrize(("lost", "verdict"), [(0.05, "pilot"), (0.4, "revise")])
def test_a_prob_policy_may_hide_mass_where_the_logger_never_went(lost, verdict):
    rng = np.random.default_rng(0)
    log, is_b = two_actions(rng, 2_000, 0.1)
    log = log.assign(p_a=0.9, p_b=0.1, p_c=0.0, t=is_b * (1 - lost))
    log["reward"] = 1.0 * (rng.random(len(log)) < np.where(is_b, 0.9, 0.6))
    policy = judge_one(log, {"prob": "t"}, {"features": None}, actions=list("abc"))
    assert policy.verdict == verdict
    for unseen in (0, 1):
        assert holds(policy.metrics["reward"].value, (1 - lost) * 0.9 + lost * unseen)


def test_a_rare_harm_that_was_not_drawn_does_not_hold_a_guardrail():
    log, is_b = two_actions(np.random.default_rng(0), 3_000, 0.05)
    log["harm"] = 1.0 * log.index.isin(np.flatnonzero(~is_b)[:2])
    metrics = {"reward": {"column": "reward"}}
    metrics["harm"] = {"column": "harm", "goal": "min", "guardrail": 0.005}
    policy = judge_one(log, {"always": "b"}, CHOSEN_ONLY, metrics=metrics)
    assert codes(policy) == ["guardrail_unclear"]
    assert policy.metrics["harm"].gain.high > 3 / is_b.sum()  # the rule of three


def test_a_few_lucky_conversions_do_not_launch_a_ratio():
    log, is_b = two_actions(np.random.default_rng(0), 1_400, 0.1)
    converted = np.r_[np.flatnonzero(is_b)[:9], np.flatnonzero(~is_b)[:36]]
    log = log.assign(reward=1 + log.reward.abs() / 100, orders=1.0 * log.index.isin(converted))
    metrics = {"reward": {"column": "reward", "per": "orders", "goal": "min"}}
    assert judge_one(log, {"always": "b"}, CHOSEN_ONLY, metrics=metrics).verdict == "pilot"


def test_one_huge_account_is_not_many_clusters():
    log, _ = two_actions(np.random.default_rng(0), 2_000, 0.5)
    log["account"] = np.r_[np.zeros(1_500), 1 + np.arange(500) // 10]
    policy = judge_one(log, {"always": "b"}, CHOSEN_ONLY | {"cluster": "account"})
    assert (policy.verdict, codes(policy)[0]) == ("pilot", "few_clusters")
    assert "account" in policy.metrics["reward"].gain.reason


@pytest.mark.parametrize(("limit", "verdict"), [(0.3, "revise"), (0.5, "pilot"), (0.7, "launch")])
def test_a_reweighted_share_must_be_shown_within_capacity(limit, verdict):
    log, _ = two_actions(np.random.default_rng(0), 2_000, 0.2)
    policy = judge_one(
        log.assign(t=0.5), {"prob": "t", "held_out": True}, CHOSEN_ONLY, capacity={"b": limit}
    )
    assert policy.verdict == verdict


def test_a_negative_denominator_keeps_its_sign():
    metrics = {"reward": {"column": "reward + 5", "per": "-1 - x * x"}}
    found = judge_one(three_actions(), {"always": "b"}, metrics=metrics).metrics["reward"]
    assert found.value.estimate == pytest.approx(found.estimates["sndr"].estimate, abs=0.05)
    assert holds(found.value, -3)
