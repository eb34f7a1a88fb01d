import json

import numpy as np
import pandas as pd
import pytest
from kit import SHARED, codes, holds, needs_shared

import wouldbe
from wouldbe.scaffold.simulation import FEATURES, POLICIES

pytestmark = needs_shared
ACCOUNTS = {
    "columns": {
        "action": "action",
        "propensity": "propensity",
        "logging_probs": "p_{action}",
        "features": FEATURES,
    },
    "metrics": {"revenue": {"column": "reward"}},
    "policies": {
        name: POLICIES[name] for name in ("current", "uniform", "business_rule", "call_heavy")
    }
    | {
        "model_argmax": {"column": "model_choice", "held_out": True},
        "conservative": {"column": "model_choice", "held_out": True, "epsilon": 0.15},
    },
}


def accounts(columns=(), **settings):
    config = ACCOUNTS | {"columns": ACCOUNTS["columns"] | dict(columns)} | settings
    return wouldbe.evaluate(SHARED / "accounts" / "logs.csv", config)


@pytest.fixture(scope="module")
def given_predictions():
    return accounts({"predictions": "q_{action}"}).to_dict()["policies"]


@pytest.fixture(scope="module")
def own_models():
    return accounts({"truth": "true_{action}"})


def test_estimates_and_diagnostics_match_open_bandit_pipeline(given_predictions):
    for name, expected in json.loads((SHARED / "accounts" / "expected.json").read_text()).items():
        policy = given_predictions[name]
        found = {k: v["estimate"] for k, v in policy["metrics"]["revenue"]["estimates"].items()}
        assert {k: found[k] for k in expected["estimates"]} == pytest.approx(
            expected["estimates"], abs=1e-6
        )
        assert (found["matched"] is None) == ("matched" not in expected["estimates"])
        diagnostics = {key: policy["diagnostics"][key] for key in expected["diagnostics"]}
        assert diagnostics == pytest.approx(expected["diagnostics"], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "ips", "snips", "risk"),
    [
        ("current", 0.254, 0.254, "low"),
        ("uniform", 0.459, 0.271, "low"),
        ("business_rule", 1.475, 0.478, "elevated"),
        ("call_heavy", 1.283, 0.533, "moderate"),
    ],
)
def test_standard_errors_match_the_published_ones(given_predictions, name, ips, snips, risk):
    estimates = given_predictions[name]["metrics"]["revenue"]["estimates"]
    assert (round(estimates["ips"]["se"], 3), round(estimates["snips"]["se"], 3)) == (ips, snips)
    assert given_predictions[name]["diagnostics"]["risk"] == risk


def test_the_reward_model_nears_the_true_means(own_models):
    errors = [row["rmse_against_truth"] for row in own_models.tables["reward_model"].rows]
    assert max(filter(None, errors)) <= 2.0
    floors = {
        "business_rule": 0.185,
        "call_heavy": 0.164,
        "model_argmax": 0.132,
        "conservative": 0.109,
    }
    for name, floor in floors.items():
        revenue = own_models.policies[name].metrics["revenue"]
        assert revenue.gain.se <= 1.06 * floor
        assert holds(revenue.gain, revenue.true_gain)


def test_estimated_propensities_land_near_the_logged_ones(own_models):
    estimated = accounts(propensities="estimated").policies["conservative"]
    logged = own_models.policies["conservative"]
    one, other = (each.metrics["revenue"].estimates["ips"].estimate for each in (estimated, logged))
    assert abs(one - other) <= 1.0
    assert (logged.verdict, estimated.verdict) == ("launch", "pilot")


def open_bandit(name, **columns):
    features = ["position", *(f"user_feature_{k}" for k in range(4))]
    config = {
        "columns": {
            "action": "item_id",
            "propensity": "propensity_score",
            "features": features,
            **columns,
        },
        "metrics": {"click": {"column": "click"}},
        "policies": {"uniform": {"uniform": True}},
    }
    return wouldbe.evaluate(SHARED / "open_bandit" / f"{name}.csv.gz", config)


@pytest.mark.parametrize("columns", [{}, {"time": "timestamp"}])
def test_thompson_sampling_logs_cannot_tell(columns):
    result = open_bandit("bts_all", **columns)
    policy = result.policies["uniform"]
    assert not [check for check in result.checks if check.status == "fail"]
    assert (policy.verdict, round(policy.diagnostics.effective_events)) == ("pilot", 7)
    assert "few_events" in codes(policy)
    assert 0 < policy.metrics["click"].value.low < 0.0038 < policy.metrics["click"].value.high
    for estimator in ("ips", "snips", "dr", "sndr"):
        assert holds(policy.metrics["click"].estimates[estimator], 0.0038)


def test_the_row_that_holds_the_weight_is_named():
    policy = open_bandit("bts_women", time="timestamp").policies["uniform"]
    row = np.argmin(pd.read_csv(SHARED / "open_bandit" / "bts_women.csv.gz").propensity_score) + 1
    (reason,) = (each for each in policy.reasons if each.code == "dominant_weight")
    assert policy.verdict == "pilot"
    assert str(row) in reason.message.replace(",", "")
