import numpy as np
import pandas as pd
import pytest
from kit import ACTIONS, codes, config_for, three_actions

import wouldbe

LEAKY = {"features": ["x", "late"]}
NOISE = np.random.default_rng(7).normal(size=2000)


def dated(log):
    return log.assign(at=pd.Timestamp("2026-03-01") + pd.to_timedelta(log.id, "h"))


@pytest.mark.parametrize(
    "late",
    [
        lambda log: log.action + " was sent",
        lambda log: log.action.map(ACTIONS.index) + NOISE / 5,
        lambda log: log.x.where(log.action == "c"),
    ],
    ids=["text", "noisy number", "gaps"],
)
def test_a_feature_that_gives_away_the_action_is_refused(faults, late):
    check = faults(three_actions(2000).assign(late=late), LEAKY)["leak_action"]
    assert check.status == "fail"
    assert "'late' gives away the action" in check.message


def test_a_feature_that_the_logger_acts_on_is_no_leak(faults):
    log = three_actions(2000, logger=lambda x: np.where(x[:, None] > 0, [0.98, 0.02, 0], [0, 0, 1]))
    assert not faults(log.assign(late=log.x > 0), LEAKY)


def test_a_copy_of_an_outcome_that_the_action_moves_is_refused(faults):
    log = three_actions(2000)
    check = faults(log.assign(late=np.exp(log.reward + NOISE / 4)), LEAKY)["leak_outcome"]
    assert check.status == "fail"
    assert "'late'" in check.message


@pytest.mark.parametrize("settings", [{}, {"propensities": "estimated"}])
def test_a_copy_of_a_rare_outcome_blocks_launch(faults, settings):
    log = three_actions(2000, effects=(0, 0, 0)).assign(reward=lambda log: (log.reward > 4) * 1)
    check = faults(log.assign(late=log.reward * np.exp(NOISE)), LEAKY, **settings)["leak_outcome"]
    assert (check.status, check.blocks_launch) == ("warn", True)


@pytest.mark.parametrize(
    "reward",
    [
        lambda log: 100 * log.x + (log.action == "b"),
        lambda log: 100 * log.x + (log.action == "b") / 2 + NOISE,
        lambda log: 100 * log.x + (log.action == "b") * np.sign(log.late),
    ],
    ids=["noiseless", "noisy", "interaction"],
)
def test_a_feature_that_predicts_almost_perfectly_is_no_leak(faults, reward):
    assert not faults(three_actions(2000).assign(late=NOISE).assign(reward=reward), LEAKY)


def test_a_candidate_that_memorised_its_rows_is_blocked_alone():
    log = three_actions(2000)
    log["memory"] = log.action.where(log.reward > 2 * log.x, "b")
    policies = {"memorised": {"column": "memory"}, "honest": {"always": "b"}}
    result = wouldbe.evaluate(log, config_for(policies)).policies
    assert result["memorised"].verdict == "pilot"
    assert "leak_candidate" in codes(result["memorised"])
    assert result["honest"].verdict == "launch"


@pytest.mark.parametrize(
    ("policy", "is_leak"),
    [
        ({"column": "action"}, True),
        ({"sql": "case when \"Reward\" > 9 then 'a' else 'b' end"}, True),
        ({"sql": "case when 'reward' = 'action' or x > 0 then 'a' else 'b' end"}, False),
    ],
)
def test_a_rule_that_reads_the_action_or_the_outcome_is_blocked(faults, policy, is_leak):
    found = faults(three_actions(300), policies={"rule": policy})
    expected = [("leak_rule", "rule", True)] * is_leak
    assert [(c.name, c.policy, c.blocks_launch) for c in found.values()] == expected


def test_a_declared_cut_off_keeps_the_training_rows_out():
    log = dated(three_actions(2400))
    log["memory"] = log.action.where((log.id < 1200) & (log.reward > 2 * log.x), "b")
    cut = str(log["at"][1199])
    policies = {
        "cut": {"column": "memory", "trained_until": cut},
        "all": {"column": "memory", "trained_until": "2030-01-01"},
    }
    result = wouldbe.evaluate(log, config_for(policies, {"time": "at"})).policies
    gain = result["cut"].metrics["reward"].gain
    assert (result["cut"].verdict, result["cut"].rows) == ("launch", 1200)
    assert gain.low <= 0.9 <= gain.high
    assert result["all"].verdict == "pilot"
    assert "leak_training" in codes(result["all"])
    assert result["all"].metrics["reward"].gain.estimate is None
