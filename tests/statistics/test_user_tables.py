"""A/B tests with one row for each user: steady lifts, spare columns and placeholders."""

import numpy as np
import pytest
import yaml
from kit import codes
from worlds.traps.user_tables import WORLDS, deliveries, devices, dwell, entrants

import wouldbe
from wouldbe.config import load_config


def judge(case, **settings):
    return wouldbe.evaluate(case.log, case.config | settings).policies["candidate"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("late entrants, a steady lift", "gain_shown"),
        ("late entrants, a lift that turns", "gain_faded"),
        ("one lift on three devices", "gain_shown"),
        ("late entrants, a guardrail that holds", "gain_shown"),
        ("late entrants, a guardrail that will break", "unripe_outcomes"),
        ("a price for each plan and arm", "gain_shown"),
        ("three pairs of cities", "few_clusters"),
        ("a ramp, time unmapped", "sample_ratio_mismatch"),
        ("users who are last seen later", "gain_shown"),
        ("slower deliveries, cancelled as -1", "mean_of_events"),
        ("faster deliveries, more cancelled", "gain_shown"),
        ("a feature that the arm leaves alone", "gain_shown"),
    ],
)
def test_the_first_reason(name, code):
    assert codes(judge(WORLDS[name](1, None)))[0] == code


def test_a_steady_lift_need_not_clear_a_minimum_gain_at_every_level():
    assert "gain_faded" in codes(judge(entrants(0, None, 0.35), decision={"min_gain": 0.12}))
    assert "few_clusters" in codes(judge(devices(0, None, 0.35), decision={"min_gain": 0.02}))


def test_a_gain_on_one_device_asks_what_the_column_is_and_for_no_trial():
    case = devices(0, None, [0, 0, 0.35])
    advice = wouldbe.evaluate(case.log, case.config).recommendation
    assert advice.advice == "Do not launch 'candidate' yet"
    assert "list it as a feature or segment" in advice.message
    assert judge(case, segments=["device"]).verdict == "launch"


def test_a_guardrail_without_an_event_asks_for_bounds_and_no_trial():
    case = devices(0, None, 0.35)
    case.log["g"] = 0
    case.config["metrics"]["g"] = {"column": "g", "goal": "min", "guardrail": 0.005}
    policy = judge(case)
    assert (codes(policy)[:2], policy.pilot_plan) == (["guardrail_unclear", "no_bounds"], None)
    case.config["metrics"]["g"]["bounds"] = [0, 1]
    assert judge(case).verdict == "launch"


def test_placeholders_are_left_out_of_the_recount():
    case = deliveries(0, None, slower=0.5, blank=-1)
    real = case.log[case.log.reward > 0].groupby("action").reward.mean()
    recount = judge(case).metrics["reward among events"].gain.estimate
    assert recount == pytest.approx(real["new"] - real["old"], abs=0.02)


def test_the_zeros_of_a_rare_cost_a_count_or_a_queue_are_real():
    case, rng = deliveries(0, None, slower=0.5), np.random.default_rng(0)
    rows = len(case.log)
    rare = case.log.reward * (rng.random(rows) < 0.2)
    for values in (rare, rng.poisson(2, rows), (rng.exponential(5, rows) - 1).clip(0)):
        case.log["reward"] = values
        assert list(judge(case).metrics) == ["reward"]


def test_a_gain_that_rests_on_a_moved_feature_waits_for_the_users_word():
    case = dwell(0, None, moved=0)
    is_new = case.log.action == "new"
    shift = is_new * (0.04 + case.log.minutes[is_new].mean() - case.log.minutes[~is_new].mean())
    case.log["minutes"] -= shift  # by 2.8 standard errors
    case.log["reward"] -= 5 * shift
    policy = judge(case)
    assert (codes(policy), policy.pilot_plan) == (["rests_on_features"], None)
    accepted = judge(case, accept={"leak_action": "It was measured the day before."})
    assert codes(accepted) == ["gain_shown", "accepted_check"]


def test_a_loss_needs_a_goal_and_a_planned_trial_keeps_it():
    case = devices(0, None, lift=0)
    case.config["metrics"] = {"refunds": {"column": "reward"}}
    with pytest.raises(wouldbe.ConfigError, match=r"metrics\.refunds\.goal: missing"):
        load_config(case.config)
    case.config["metrics"]["refunds"]["goal"] = "max"
    planned = yaml.safe_load(wouldbe.evaluate(case.log, case.config).trial.config)
    assert load_config(planned).metrics["refunds"].goal == "max"
