"""A feature that an action has changed is not adjusted for."""

import numpy as np
import pytest
from kit import holds
from worlds.traps.mediators import worn_down

import wouldbe


def gain(log, config):
    result = wouldbe.evaluate(log, config | {"estimators": ["dr"]})
    return result.policies["candidate"].metrics["reward"].gain


@pytest.mark.parametrize("settings", [{}, {"arms": "equal"}], ids=["propensities", "arms"])
def test_the_gain_includes_what_goes_through_a_feature(settings):
    log, config, truth, *_ = worn_down(0, None, 0.25, users=800, **settings)
    first = log.sort_values("at").groupby("user")["engagement"].transform("first")
    found, by_hand = gain(log, config), gain(log.assign(engagement=first), config)
    assert (found.estimate, found.se) == pytest.approx((by_hand.estimate, by_hand.se))
    assert holds(found, truth)

    del config["columns"]["time"]
    blind = gain(log.drop(columns="at"), config)
    assert holds(blind, truth)
    assert blind.se > 2 * found.se


def test_fresh_draws_keep_each_rows_own_features():
    log, config, *_ = worn_down(0, None, 0, users=200)
    fresh = log.assign(action=np.random.default_rng(0).integers(2, size=len(log)))
    checks = [{c.name for c in wouldbe.evaluate(each, config).checks} for each in (log, fresh)]
    assert ["changing_features" in each for each in checks] == [True, False]


def test_accepting_the_check_keeps_the_features_on_any_night():
    log, config, *_ = worn_down(0, None, 0.25, users=400)
    config["accept"] = {"changing_features": "No offer changes engagement."}
    assert holds(gain(log, config), 0.6)
    assert holds(gain(log.assign(engagement=1), config), 0.6 - 0.25 * 5)


def test_policies_read_a_changing_feature_as_it_was_logged():
    log, config, *_ = worn_down(0, None, 0, users=400)
    config["policies"] |= {
        "written": {"sql": "if(engagement > 10, 1, 0)"},
        "coded": {"python": lambda rows: 1 * (rows["engagement"] > 10), "held_out": True},
    }
    policies = wouldbe.evaluate(log, config).policies
    written, coded = (policies[name].metrics["reward"].gain for name in ("written", "coded"))
    assert coded.estimate == pytest.approx(written.estimate)


@pytest.mark.parametrize("learner", ["tree", "greedy"])
def test_a_policy_that_is_learned_from_a_trial_keeps_each_user_in_one_arm(learner):
    log, config, *_ = worn_down(0, None, 0, users=600, arms="equal")
    log["reward"] += 3 * log["action"] * (log["engagement"] - 10)
    log["band"] = np.where(log["engagement"] > 10, "high", "low")
    config["columns"]["features"] += ["band"]
    config["policies"]["candidate"] = {"learn": learner}
    chosen = wouldbe.evaluate(log, config).policy("candidate").predict(log)
    assert len(set(chosen)) == 1
