"""The next step and the recommendation follow from the numbers."""

import numpy as np
import pandas as pd
import pytest
from kit import codes, config_for, judge_one, three_actions

import wouldbe
from wouldbe.util.wording import with_range

B, C = {"always": "b"}, {"always": "c"}
LEAKY = {"sql": "if(reward > -99, 'b', 'a')", "held_out": True}


def evaluate(log, policies, **settings):
    return wouldbe.evaluate(log, config_for(policies, estimators=["dr"], **settings))


def test_a_shown_harm_is_revised_however_rare_the_primary_metric():
    log = three_actions(3000)
    log["sale"] = (log.id % 300 == 0) * 1
    metrics = {"sale": {"column": "sale"}, "reward": {"column": "reward", "guardrail": 0.1}}
    result = evaluate(log, {"c": C}, metrics=metrics)
    policy = result.policies["c"]
    assert (policy.verdict, codes(policy)[0]) == ("revise", "guardrail_broken")
    assert (policy.pilot_plan, result.recommendation.policy) == (None, None)


def test_a_leak_is_to_be_mended_and_not_piloted():
    result = evaluate(three_actions(), {"leaky": LEAKY})
    policy = result.policies["leaky"]
    assert (policy.verdict, policy.pilot_plan, result.recommendation.policy) == (
        "pilot",
        None,
        None,
    )
    assert policy.next_step.startswith("Mend what `leak_rule` found")
    assert "mend what `leak_rule` found" in result.recommendation.message


def test_an_undeclared_candidate_is_not_recommended():
    advice = evaluate(three_actions().assign(m="b"), {"model": {"column": "m"}}).recommendation
    assert advice.policy is None
    assert "Say where 'model' came from" in advice.message


def test_an_accepted_check_does_not_block_and_the_report_gives_the_reason():
    result = evaluate(three_actions(), {"leaky": LEAKY}, accept={"leak_rule": "Always <true>."})
    policy = result.policies["leaky"]
    assert (policy.verdict, codes(policy)) == ("launch", ["gain_shown", "accepted_check"])
    assert "Accepted in the config:</b> Always &lt;true&gt;." in result.to_html()


@pytest.mark.parametrize(
    ("accept", "said"),
    [({"leak_rules": "Harmless."}, "Did you mean 'leak_rule'"), ({"leak_rule": " "}, "accept")],
)
def test_an_acceptance_needs_a_known_check_and_a_reason(accept, said):
    with pytest.raises(wouldbe.ConfigError, match=said):
        evaluate(three_actions(), {"b": B}, accept=accept)


@pytest.mark.parametrize(("action", "advises_deferring"), [("b", True), ("c", False)])
def test_deferring_to_the_logger_is_not_advised_where_it_loses(action, advises_deferring):
    policy = judge_one(three_actions(), {"sql": f"if(x > 1, 'gift', '{action}')"})
    assert policy.verdict == "revise"
    assert policy.next_step.startswith("Have it defer") == advises_deferring


@pytest.mark.parametrize("goal", ["max", "min"])
def test_the_verdicts_own_range_is_the_one_stated(goal):
    log = three_actions(3000, effects=(0, 0.4, -0.4))
    metrics = {"reward": {"column": "reward", "goal": goal}}
    result = evaluate(log, {"b": B, "c": C, "any": {"uniform": True}}, metrics=metrics)
    advice = result.recommendation
    policy = result.policies[advice.policy]
    plain, strict = policy.metrics["reward"].gain, policy.metrics["reward"].verdict_gain
    assert strict.low < plain.low < plain.high < strict.high
    assert (advice.gain.low, advice.gain.high) == (strict.low, strict.high)
    assert result.stated_gain(advice.policy) == advice.gain
    middle, low, high = with_range(advice.gain.estimate, strict.low, strict.high)
    worth = f"{middle} in 'reward' per decision against the current policy (range {low} to {high})."
    assert worth in advice.message
    assert f"by at least {(low if goal == 'max' else high)[1:]}," in policy.reasons[0].message


def test_a_month_is_thirty_days_of_the_logs_traffic_and_a_ratio_has_no_total():
    log = three_actions(3000, effects=(0, 0.4, 0)).assign(visits=2.0)
    log["at"] = pd.date_range("2026-03-01", "2026-03-10 23:00", len(log))
    advice = evaluate(log, {"b": B}, columns={"time": "at"}).recommendation
    assert advice.monthly_gain == pytest.approx(9000 * advice.gain.estimate)
    assert "a month at this traffic" in advice.message
    ratio = {"reward": {"column": "reward", "per": "visits"}}
    advice = evaluate(log, {"b": B}, columns={"time": "at"}, metrics=ratio).recommendation
    assert advice.monthly_gain is None
    assert "in 'reward' per 'visits' against" in advice.message


def test_a_noisy_rival_does_not_discount_a_precise_winner():
    log = three_actions(3000, effects=(0, 0.4, 0), logger=(0.5, 0.497, 0.003))
    result = evaluate(log, {"b": B, "c": C})
    own = result.policies["b"].metrics["reward"].gain
    assert result.recommendation.policy == "b"
    assert own.estimate - own.se < result.recommendation.gain.estimate <= own.estimate


def test_a_few_more_rows_do_not_make_the_worse_arm_the_choice():
    log = three_actions(6000, logger=(0.33, 0.33, 0.34), effects=(0, 0, 0))
    noise = log.reward - 2 * log.x
    effect = log.action.map({"a": 0, "b": 0.5, "c": 0.47})
    log["reward"] = effect + noise - noise.groupby(log.action).transform("mean")
    result = evaluate(log, {"b": B, "c": C})
    assert result.policies["c"].diagnostics.ess > result.policies["b"].diagnostics.ess
    assert result.recommendation.policy == "b"


def test_harm_to_a_segment_allows_for_the_number_of_candidates():
    log = three_actions(effects=(0, 0, 0)).assign(tier="all")
    noise = log.reward - 2 * log.x
    log["reward"] = noise - noise.groupby(log.action).transform("mean")
    log["reward"] -= np.where(log.action == "b", 0.16, 0)

    def is_harmed(rivals):
        policies = {"b": B} | {f"rival{n}": {"uniform": True} for n in range(rivals)}
        return evaluate(log, policies, segments=["tier"]).policies["b"].segments[0].harmed

    assert (is_harmed(0), is_harmed(19)) == (True, False)


def test_advice_says_if_a_launch_would_earn_less_than_what_runs_now():
    log = three_actions(effects=(0.0, 2.0, -1.0))
    log["reward"] -= 2 * log["x"]

    def message(*names, **settings):
        config = config_for({name: {"always": name} for name in names}, **settings)
        return wouldbe.evaluate(log, config).recommendation.message

    assert "worse than the policy that made these logs" in message("a", "c", baseline="c")
    assert "worse" not in message("b", "c", baseline="c")
    assert "which the negative `min_gain` allows" in message("a", decision={"min_gain": -1})
