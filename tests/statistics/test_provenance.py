"""A candidate that may hide a fitted model launches only once the config says where it is from."""

import pytest
from kit import codes, config_for, judge_one, three_actions

import wouldbe

LOG = three_actions().assign(good="b", bad="c", score=1.0)


@pytest.mark.parametrize(
    "policy",
    [{"column": "good"}, {"prob": "(action = 'b')::int"}, {"sql": "if(Score > 0, 'b', 'a')"}],
)
def test_an_undeclared_model_is_asked_for_its_origin_and_not_for_a_trial(policy):
    asked = judge_one(LOG, policy)
    assert (asked.verdict, codes(asked), asked.pilot_plan) == ("pilot", ["unknown_training"], None)
    assert "would be `launch`" in asked.reasons[0].message
    assert "held_out: true" in asked.next_step
    assert judge_one(LOG, policy | {"held_out": True}).verdict == "launch"


def test_a_rule_on_what_was_known_needs_no_declaration():
    assert judge_one(LOG, {"sql": "if(X > -9 and p_a > 0, 'b', 'a')"}).verdict == "launch"


def test_a_rejection_needs_no_declaration():
    assert judge_one(LOG, {"column": "bad"}).verdict == "reject"


def against_a_model(action, **declared):
    policies = {"model": {"column": "good", **declared}, "c": {"always": action}}
    log = three_actions(effects=(0.7, 1.5, -1.0), logger=(0.3, 0.3, 0.4)).assign(good="b")
    return wouldbe.evaluate(log, config_for(policies, baseline="model")).policies["c"]


def test_an_undeclared_baseline_rejects_no_candidate_that_beats_the_logger():
    asked = against_a_model("a")
    assert (asked.verdict, codes(asked), asked.pilot_plan) == ("pilot", ["baseline_training"], None)
    assert "where the baseline came from" in asked.next_step
    assert codes(against_a_model("a", held_out=True)) == ["below_min_gain"]


def test_an_undeclared_baseline_rejects_a_candidate_that_is_worse_than_the_logger():
    assert codes(against_a_model("c")) == ["below_min_gain"]
