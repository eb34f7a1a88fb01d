"""Policies are judged as they were written, or refused with the reason."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from episode_kit import coin_steps, column, judge
from kit import codes, judge_one, three_actions

import wouldbe

LOG = three_actions()
B = {"always": "b"}


@pytest.fixture
def coded(tmp_path):
    def policy(expression):
        path = tmp_path / "policy.py"
        path.write_text(f"import numpy as np, pandas as pd\ndef choose(d): return {expression}\n")
        return {"python": f"{path}:choose", "held_out": True}

    return policy


def gain(policy):
    return policy.metrics["reward"].gain.estimate


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("d.x >= d.x.quantile(0.7)", "which other rows"),
        ("d.x.rank(ascending=False) <= 3", "which other rows"),
        ("d.x.gt(0).cumsum() < 200", "which other rows"),
        ("np.random.default_rng().random(len(d)) < 0.5", "differently each time"),
    ],
)
def test_code_that_depends_on_its_batch_or_on_chance_is_refused(coded, condition, said):
    with pytest.raises(wouldbe.ConfigError, match=said):
        judge_one(LOG, coded(f"np.where({condition}, 'b', 'a')"))


def test_code_may_leave_out_the_actions_that_a_batch_does_not_need(coded):
    policy = coded("pd.get_dummies(pd.Series(np.where(d.x > -1, 'b', 'a')))")
    assert judge_one(LOG, policy).verdict == "launch"


def test_code_may_look_across_a_cluster(coded):
    policy = coded("np.where(d.groupby('team').x.transform('max') > 0, 'b', 'a')")
    assert judge_one(LOG.assign(team=LOG.id // 3), policy, {"cluster": "team"}).verdict == "launch"


@pytest.mark.parametrize("form", ["sql", "prob", "probs", "python"])
def test_no_form_may_read_a_column_that_any_metric_reads(coded, form):
    policy = {
        "sql": {"sql": "if(Visits > 0, 'b', 'a')"},
        "prob": {"prob": "(action = if(visits > 0, 'b', 'a'))::int"},
        "probs": {"probs": "('{action}' = if(visits > 0, 'b', 'a'))::int"},
        "python": coded("np.where(d.visits > 0, 'b', 'a')"),
    }[form]
    metrics = {"reward": {"column": "reward"}, "visits": {"column": "coalesce(visits, 0)"}}
    found = judge_one(LOG.assign(visits=LOG.id % 3), policy | {"held_out": True}, metrics=metrics)
    assert (found.verdict, codes(found)) == ("pilot", ["leak_rule"])


def test_a_rule_may_read_a_feature_that_a_metric_reads_too():
    metrics = {"reward": {"column": "reward - 2 * x"}}
    assert judge_one(LOG, {"sql": "if(x > -1, 'b', 'a')"}, metrics=metrics).verdict == "launch"


def test_rounded_tables_give_the_gain_of_exact_ones(coded):
    log = three_actions(logger=(1 / 3,) * 3)
    log["reward"] += 1000
    exact = gain(judge_one(log, B))
    rounded = log.assign(p=0.333, p_a=0.333, p_b=0.333, p_c=0.333)
    for policy in (
        B,
        {"probs": "0.999 * ('{action}' = 'b')::int"},
        coded("pd.DataFrame({'a': 0.0, 'b': 0.999}, d.index)"),
    ):
        assert gain(judge_one(rounded, policy)) == pytest.approx(exact)


@pytest.mark.parametrize(
    "setting",
    [{"capacity": {"calls": 0.2}}, {"metrics": {"r": {"column": "reward", "cost": {"cal": 4}}}}],
)
def test_a_cost_or_capacity_of_no_action_is_refused(setting):
    log = LOG.replace({"action": {"b": "call"}})
    with pytest.raises(wouldbe.ConfigError, match="Did you mean 'call'"):
        judge_one(log, {"always": "call"}, {"logging_probs": None}, **setting)


def test_a_new_action_that_a_policy_takes_may_have_a_capacity():
    assert codes(judge_one(LOG, {"sql": "'gift'"}, capacity={"gift": 0.1})) == ["unsupported"]


@pytest.mark.parametrize(
    ("day", "zone"), [("2026-03-01", None), (date(2026, 3, 1), "America/Los_Angeles")]
)
def test_a_bare_date_covers_its_whole_day(day, zone):
    log = LOG.assign(at=pd.date_range("2026-03-01", periods=len(LOG), freq="3min", tz=zone))
    assert judge_one(log, B | {"trained_until": day}, {"time": "at"}).rows == len(LOG) - 480


@pytest.mark.parametrize(("early", "late", "verdict"), [("b", "a", "launch"), ("a", "b", "revise")])
def test_capacity_is_measured_on_the_rows_that_a_policy_is_judged_on(early, late, verdict):
    log = three_actions(2400, effects=(1, 1, -3))
    log["at"] = pd.date_range("2026-03-01", periods=len(log), freq="1min")
    log["choice"] = np.where(log.id < 1440, early, late)
    policy = {"column": "choice", "trained_until": "2026-03-01"}
    assert judge_one(log, policy, {"time": "at"}, capacity={"b": 0.5}).verdict == verdict


def test_the_action_mix_of_episodes_leaves_out_those_that_trained_the_policy():
    log = coin_steps([2] * 600)
    log["at"] = pd.date_range("2026-03-01", periods=len(log), freq="2min")
    log["choice"] = np.where(log.index < 720, "A", "B")
    policies = {"candidate": {"column": "choice", "trained_until": "2026-03-01"}}
    policy = judge(log, {"time": "at"}, policies=policies)
    assert column(policy, "action_mix", "policy_share") == pytest.approx([0, 1])
