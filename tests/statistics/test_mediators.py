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
