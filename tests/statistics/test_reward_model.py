"""The default reward model, on features as teams have them."""

import numpy as np
import pandas as pd
import pytest
from kit import holds
from worlds.recommenders import list_prices, shoppers

import wouldbe
from wouldbe.models.encoding import Encoder

ROWS = 4000


def past_spend(rng):
    spend = rng.lognormal(4, 1, ROWS)
    return spend, spend


def coded_gaps(rng):
    age, is_unknown = rng.normal(50, 10, ROWS), rng.random(ROWS) < 0.01
    return np.where(is_unknown, -999, age), np.where(is_unknown, 50, age)


def one_wild_value(rng):
    spend = rng.lognormal(4, 1, ROWS)
    return np.r_[1e9, spend[1:]], np.r_[spend.mean(), spend[1:]]


def large_accounts(rng):
    seats = np.where(rng.random(ROWS) < 0.01, rng.uniform(2000, 9000, ROWS), rng.poisson(5, ROWS))
    return seats, seats / 20


def numbered_shops(rng):
    shop = rng.integers(80, size=ROWS)
    return shop, rng.normal(0, 10, 80)[shop]


def named_products(rng):
    product = rng.integers(300, size=ROWS)
    return np.char.add("p", product.astype(str)), rng.normal(0, 10, 300)[product]


@pytest.mark.parametrize(
    "world",
    [past_spend, coded_gaps, one_wild_value, large_accounts, numbered_shops, named_products],
)
def test_the_gain_is_nearly_as_precise_as_the_noise_allows(world):
    rng = np.random.default_rng(0)
    feature, mean = world(rng)
    action = rng.integers(2, size=ROWS)
    log = pd.DataFrame({"x": feature, "action": action, "reward": rng.normal(mean + action, 2)})
    config = {
        "columns": {"action": "action", "propensity": "0.5", "features": ["x"]},
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"treat": {"always": 1}},
        "estimators": ["dr"],
    }
    gain = wouldbe.evaluate(log, config).policies["treat"].metrics["reward"].gain
    assert gain.se == pytest.approx(2 / np.sqrt(ROWS), rel=0.15)
    assert gain.estimate == pytest.approx(0.5, abs=3 * gain.se)


def test_a_value_has_one_key_whichever_other_values_its_chunk_holds():
    features = pd.DataFrame({"shop": pd.Categorical([f"s{k % 40}" for k in range(400)])})
    encoder, few = Encoder(features), features[5:8].astype(str).astype("category")
    assert len(np.unique(encoder(features).keys)) == 40
    assert (encoder(few).keys == encoder(features).keys[5:8]).all()


def judged(log, config, **settings):
    return wouldbe.evaluate(log, config | settings).policies["candidate"].metrics["reward"].gain


def test_slates_that_are_judged_item_by_item_use_their_features():
    log, config, truth = shoppers(0, slates=1000)
    with_budget = judged(log, config)
    without = judged(log, config, columns=config["columns"] | {"features": []})
    assert with_budget.se < 0.7 * without.se
    assert holds(with_budget, truth)


def test_prices_with_proportional_jitter_are_as_precise_as_their_multiples():
    log, config, truth = list_prices(0, rows=3000)
    multiples = log.assign(price=log["price"] / log["listed"], density=2.5)
    prices = judged(log, config)
    alike = judged(multiples, config, policies={"candidate": {"always": 0.9}})
    assert prices.se == pytest.approx(alike.se, rel=0.1)
    assert holds(prices, truth)
