import json

import pytest
from kit import SHARED, judge_one, needs_shared, three_actions

import wouldbe
from wouldbe.scaffold.simulation import POLICIES

TUNED = ["switch_dr", "shrunk_dr", "subgaussian_ips", "subgaussian_dr", "beta_ips"]


@needs_shared
def test_fixed_thresholds_give_the_reference_figures():
    expected = json.loads((SHARED / "accounts" / "expected.json").read_text())
    policies = {name: POLICIES[name] for name in ("uniform", "business_rule", "call_heavy")}
    policies["model_argmax"] = {"column": "model_choice"}
    policies["conservative"] = {"column": "model_choice", "epsilon": 0.15}
    thresholds = dict(key.split("@") for key in expected["uniform"]["at_fixed_threshold"])
    config = {
        "columns": {"action": "action", "logging_probs": "p_{action}", "predictions": "q_{action}"},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {name: policies[name] for name in expected},
        "thresholds": {name: float(value) for name, value in thresholds.items()},
    }
    for name, policy in wouldbe.evaluate(SHARED / "accounts" / "logs.csv", config).policies.items():
        found = policy.metrics["reward"].estimates
        at_fixed = {f"{each}@{value}": found[each].estimate for each, value in thresholds.items()}
        assert at_fixed == pytest.approx(expected[name]["at_fixed_threshold"], abs=1e-6, rel=0)


def test_tuning_does_not_depend_on_the_units_of_the_reward():
    log = three_actions(600, logger=(0.9, 0.07, 0.03))
    euros, cents = (
        judge_one(log.assign(reward=log.reward * by), {"uniform": True}).metrics["reward"].estimates
        for by in (1, 100)
    )
    for name in TUNED:
        assert cents[name].estimate == pytest.approx(100 * euros[name].estimate)


@pytest.mark.parametrize(
    ("thresholds", "words"),
    [
        ({"switch_dr": 0}, "above 0"),
        ({"subgaussian_dr": 1}, "below 1"),
        ({"dr": 2}, "no threshold"),
    ],
)
def test_a_bad_threshold_is_named(thresholds, words):
    with pytest.raises(wouldbe.ConfigError, match=words):
        judge_one(three_actions(50), {"uniform": True}, thresholds=thresholds)
