"""Logs that can tell get a verdict, and logs that cannot do not."""

import numpy as np
import pandas as pd
import pytest
from kit import config_for, holds, judge_one, three_actions
from worlds.softmax import BetterModel

import wouldbe

PLAIN = {"logging_probs": None, "features": []}
RATE = {"column": "incident", "goal": "min", "bounds": [0, 1]}


def test_a_sliver_of_tiny_propensities_does_not_stop_a_launch():
    log, config, gain, _ = BetterModel(rows=60_000)(seed=0)
    policy = wouldbe.evaluate(log, config | {"estimators": ["dr"]}).policies["candidate"]
    found = policy.metrics["reward"].gain
    assert policy.verdict == "launch"
    assert holds(found, gain)
    assert found.estimate - found.low < found.high - found.estimate


def test_epsilon_greedy_needs_no_table_for_a_tight_interval():
    log = three_actions(
        8000, logger=lambda x: np.where(x[:, None] > 0, [0.9, 0.05, 0.05], [0.05, 0.05, 0.9])
    )
    gain = judge_one(log, {"always": "b"}, {"logging_probs": None}).metrics["reward"].gain
    assert gain.high - gain.low < 1.1 * 3.92 * gain.se


def test_a_guardrail_is_not_held_on_a_corner_that_went_undrawn():
    log = three_actions(
        5000, logger=lambda x: np.where(x[:, None] > 1.9, [0.999, 1e-4, 9e-4], [0.5, 0.3, 0.2])
    )
    assert not ((log.x > 1.9) & (log.action == "b")).any()
    log["incident"] = 1 * (log.id % 1000 == 0)
    metrics = {"reward": {"column": "reward"}, "harm": RATE | {"guardrail": 0.01}}
    assert judge_one(log, {"always": "b"}, metrics=metrics).metrics["harm"].guardrail == "unclear"


@pytest.mark.parametrize(("rows", "state"), [(20_000, "held"), (1000, "unclear")])
def test_no_incident_is_evidence_once_the_log_is_long(rows, state):
    metrics = {"reward": {"column": "reward"}, "harm": RATE | {"guardrail": 0.002}}
    policy = judge_one(three_actions(rows).assign(incident=0), {"always": "b"}, metrics=metrics)
    assert policy.metrics["harm"].guardrail == state


def test_a_perfect_record_is_no_proof_of_perfection():
    action = np.arange(5000) % 10
    log = pd.DataFrame({"action": action, "p": 0.1, "reward": 1 * (action == 1)})
    metrics = {"reward": {"column": "reward", "bounds": [0, 1]}}
    log = log.sample(frac=1, random_state=0)
    value = judge_one(log, {"always": 1}, PLAIN, metrics=metrics).metrics["reward"].value
    assert (value.low, value.high) == pytest.approx((0.025 ** (1 / 500), 1), abs=1e-4)


def test_a_constant_reward_is_judged_by_the_length_of_episodes():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=(1000, 4))
    leaves = rng.random(kind.shape) < np.where(kind, 0.1, 0.6)
    episode, step = np.nonzero(leaves.cumsum(axis=1) - leaves == 0)
    log = pd.DataFrame({"e": episode, "s": step, "action": kind[episode, step], "p": 0.5})
    columns = PLAIN | {"episode": "e", "step": "s"}
    policy = judge_one(log.assign(reward=1.0), {"always": 1, "epsilon": 0.3}, columns)
    assert policy.verdict == "launch"
    assert holds(policy.metrics["reward"].gain, sum(0.825**k - 0.65**k for k in range(4)))


def test_a_candidate_that_is_nearly_always_right_is_not_hurt_by_the_model():
    log = three_actions(3000).assign(best=lambda d: np.array(list("abc"))[d.id % 3])
    log["reward"] = 1.0 * ((log.action == log.best) & (log.id % 100 > 0))
    metric = judge_one(log, {"column": "best", "held_out": True}).metrics["reward"]
    assert metric.value.se < 0.5 * metric.estimates["dr"].se
    assert holds(metric.value, 0.99)


def test_copies_of_a_candidate_cost_it_nothing():
    log, rule = three_actions(2000, effects=(0, 0.3, 0)), {"always": "b"}
    alone, copied = (
        wouldbe.evaluate(log, config_for({f"c{k}": rule for k in range(n)})).policies["c0"]
        for n in (1, 11)
    )
    assert copied.verdict == "launch"
    assert copied.reasons[0].message.startswith(alone.reasons[0].message[:-1])


def test_a_segment_with_no_event_gets_an_interval_that_allows_for_some():
    log = three_actions(6000).assign(group=lambda d: 1 * (d.id < 100))
    log["reward"] = 1.0 * (log.id % 100 == 99) * (1 - log.group)
    (small,) = (
        s for s in judge_one(log, {"always": "b"}, segments=["group"]).segments if s.value == "1"
    )
    assert small.gain.low < -0.01 < 0.05 < small.gain.high
