import json

import numpy as np
import pandas as pd
import pytest
from kit import codes, config_for, holds, judge_one, three_actions

import wouldbe
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.inference.selection import optimism

B = {"always": "b"}  # its true gain over the default logger is 0.9


def test_each_verdict_and_the_baseline():
    policies = {
        "same": {"probs": "p_{action}"},
        "better": B,
        "worse": {"always": "c"},
        "new": {"always": "d"},
    }
    result = wouldbe.evaluate(three_actions(), config_for(policies))
    found = {name: (each.verdict, codes(each)[0]) for name, each in result.policies.items()}
    assert found == {
        "same": ("reject", "is_baseline"),
        "better": ("launch", "gain_shown"),
        "worse": ("reject", "below_min_gain"),
        "new": ("revise", "unsupported"),
    }
    assert result.policies["same"].metrics["reward"].gain.estimate == 0
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("min_gain", "verdict"), [(0.5, "launch"), (0.9, "pilot"), (1.3, "reject")]
)
def test_min_gain_is_the_bar(min_gain, verdict):
    assert judge_one(three_actions(), B, decision={"min_gain": min_gain}).verdict == verdict


@pytest.mark.parametrize("action", ["b", "c"])
def test_thin_evidence_neither_launches_nor_rejects(action):
    policy = judge_one(three_actions(70, effects=(0, 9, -9)), {"always": action})
    assert policy.verdict == "pilot"
    assert "low_ess" in codes(policy)
    assert policy.pilot_plan.decisions * policy.pilot_plan.share >= 100


def test_a_small_ess_fraction_of_a_large_log_still_answers():
    rng = np.random.default_rng(0)
    action, group = rng.integers(0, 80, (2, 30_000))
    log = pd.DataFrame({"action": action, "best": group, "p": 1 / 80})
    log["reward"] = (action == group) + rng.normal(size=len(log))
    policy = judge_one(
        log, {"column": "best", "held_out": True}, {"features": [], "logging_probs": None}
    )
    assert (policy.verdict, policy.diagnostics.risk) == ("launch", "high")


def test_a_gain_that_rests_on_heavy_rows_launches_once_enough_are_drawn():
    log = three_actions(20_000, logger=lambda x: np.where(x[:, None] > 1, [0.5, 0.02, 0.48], 1 / 3))
    log["reward"] += 8 * ((log.x > 1) & (log.action == "b"))
    policy = judge_one(log, B, {"predictions": "q_{action}"})
    assert (policy.verdict, codes(policy)) == ("launch", ["gain_shown"])


def test_predictions_that_saw_the_reward_make_the_estimators_disagree():
    log = three_actions(4000, noise=0.3).assign(reward=lambda d: d.reward - 2 * d.x)
    log["q_b"] = np.where(log.action == "b", log.reward, 3)
    policy = judge_one(log, B, {"predictions": "q_{action}"})
    assert (policy.verdict, codes(policy)) == ("pilot", ["estimators_disagree", "leak_predictions"])


def test_estimated_propensities_cap_the_verdict_and_price_confounding():
    columns = {"propensity": None, "logging_probs": None}
    strong, weak = (
        judge_one(three_actions(effects=(0, effect, 0)), B, columns, propensities="estimated")
        for effect in (2, 0.4)
    )
    assert (strong.verdict, codes(strong)) == (
        "pilot",
        ["estimated_propensities", "hidden_confounding"],
    )
    assert 1 < weak.diagnostics.confounding_to_overturn < strong.diagnostics.confounding_to_overturn


@pytest.mark.parametrize(
    ("harm", "margin", "verdict", "state"),
    [(0, 0.3, "launch", "held"), (1, 0.3, "revise", "broken"), (0, 0.001, "pilot", "unclear")],
)
def test_guardrails_must_be_shown_to_hold(harm, margin, verdict, state):
    log = three_actions()
    log["wait"] = harm * (log.action == "b") + np.random.default_rng(1).normal(size=len(log))
    metrics = {
        "reward": {"column": "reward"},
        "wait": {"column": "wait", "goal": "min", "guardrail": margin},
    }
    policy = judge_one(log, B, metrics=metrics)
    assert (policy.verdict, policy.metrics["wait"].guardrail) == (verdict, state)


def test_costs_are_netted_and_capacity_is_kept():
    log = three_actions()
    net = judge_one(log, B, metrics={"reward": {"column": "reward", "cost": {"b": 2}}})
    gross = judge_one(log, B, capacity={"b": 0.2})
    gains = [each.metrics["reward"].gain.estimate for each in (gross, net)]
    assert gains[0] - gains[1] == pytest.approx(2 * (1 - 0.3))
    assert (net.verdict, gross.verdict, codes(gross)) == ("reject", "revise", ["over_capacity"])
    assert gross.tables["action_mix"].rows[1]["projected_volume"] == len(log)


def test_a_ratio_metric_is_a_ratio_of_values():
    log, rng = three_actions(3000), np.random.default_rng(3)
    log["orders"] = rng.poisson(np.where(log.action == "b", 4, 2))
    log["revenue"] = log.orders * rng.normal(np.where(log.action == "b", 15, 10), 2)
    basket = judge_one(log, B, metrics={"basket": {"column": "revenue", "per": "orders"}}).metrics[
        "basket"
    ]
    assert holds(basket.value, 15)
    assert holds(basket.gain, 15 - (0.3 * 60 + 0.7 * 20) / (0.3 * 4 + 0.7 * 2))
    assert basket.gain.se < 0.1


def test_a_harmed_segment_is_flagged():
    log = three_actions(4000).assign(plan=lambda d: np.where(d.id % 4, "big", "small"))
    log["reward"] -= 2.5 * ((log.plan == "small") & (log.action == "b"))
    policy = judge_one(log, B, segments=["plan"])
    big, small = policy.segments
    assert (big.harmed, small.harmed, small.rows) == (False, True, 1000)
    assert holds(small.gain, 0.9 - 2.5 * 0.7)
    overall = 0.75 * big.gain.estimate + 0.25 * small.gain.estimate
    assert overall == pytest.approx(policy.metrics["reward"].gain.estimate)
    assert "segment_harm" in codes(policy)


def test_a_named_baseline_and_pairwise_comparisons():
    policies = {"a": {"always": "a"}, "b": B, "c": {"always": "c"}}
    result = wouldbe.evaluate(three_actions(), config_for(policies, baseline="a"))
    gains = {name: each.metrics["reward"].gain for name, each in result.policies.items()}
    (pair,) = result.comparisons
    assert holds(gains["b"], 1)
    assert pair.difference.estimate == pytest.approx(gains["b"].estimate - gains["c"].estimate)
    assert codes(result.policies["a"]) == ["is_baseline"]


def test_better_support_wins_a_tie():
    log = three_actions(3000, effects=(0, 1, 1.05), logger=(0.5, 0.42, 0.08), seed=3)
    result = wouldbe.evaluate(log, config_for({"c": {"always": "c"}, "b": B}))
    gains = {name: each.metrics["reward"].gain.estimate for name, each in result.policies.items()}
    assert gains["c"] > gains["b"]
    assert result.recommendation.policy == "b"


def test_the_winner_among_equals_is_discounted_and_a_clear_winner_is_not():
    draws = np.random.default_rng(0).normal(size=(60, 10))
    corrected = [each.max() - optimism(each, np.eye(10), seed=0) for each in draws]
    assert abs(np.mean(corrected)) < 0.25 < 1.3 < draws.max(axis=1).mean()
    assert optimism(np.array([9.0, 0, 0]), np.eye(3), seed=0) < 0.01


def test_error_is_spent_over_candidates():
    assert verdict_tail(0.95, 1) == pytest.approx(0.025)
    assert verdict_tail(0.95, 20) == pytest.approx(0.025 / 20)


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_a_tiny_log_gives_nulls_with_reasons(rows):
    policies = {"uniform": {"uniform": True}, "greedy": {"learn": "greedy"}, "c": {"always": "c"}}
    result = wouldbe.evaluate(three_actions(rows), config_for(policies, actions=["a", "b", "c"]))
    json.dumps(result.to_dict(), allow_nan=False)
    for policy in result.policies.values():
        assert policy.verdict in ("pilot", "revise")
        metric = policy.metrics["reward"]
        for each in (metric.value, metric.gain, metric.relative_gain, *metric.estimates.values()):
            assert each.reason or None not in (each.estimate, each.se, each.low, each.high)
