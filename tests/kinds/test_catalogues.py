import numpy as np
import pandas as pd
import pytest
from kit import codes, config_for, holds

import wouldbe
from wouldbe.estimators.catalogue import direct_effect_p_value, sums_by_action
from wouldbe.kinds.bandit import kind

PICK = {"column": "choice", "held_out": True, "epsilon": 0.2}


@pytest.fixture
def shop(tmp_path):
    """Evaluates a uniform log of items in four categories. An item earns its category's number."""

    def evaluate(policy=PICK, items=40, rows=1500, direct=0.0, edit=None, catalogue=(), **more):
        rng, item = np.random.default_rng(0), np.arange(items)
        table = pd.DataFrame({"action": item, "name": item.astype(str), "category": item % 4})
        table = table.assign(u=table.category + rng.normal(0, 0.01, items), v=table.category % 2)
        (edit or pd.DataFrame.copy)(table).to_parquet(tmp_path / "items.parquet")
        action = rng.integers(items, size=rows)
        log = pd.DataFrame({"id": range(rows), "action": action, "x": rng.normal(size=rows)})
        mean = action % 4 + direct * (action // 4 % 2)
        log = log.assign(choice=np.where(log.x > 0, 3, 7), reward=rng.normal(mean))
        columns = {"id": "id", "propensity": f"1 / {items}", "logging_probs": None}
        config = config_for({"candidate": policy}, columns | more.pop("columns", {}), **more)
        described = {"source": str(tmp_path / "items.parquet"), "embedding": ["category"]}
        return wouldbe.evaluate(log, config | {"catalogue": described | dict(catalogue)})

    return evaluate


def estimates(result):
    return result.policies["candidate"].metrics["reward"].estimates


def status(result):
    return {each.name: each.status for each in result.assumptions}["No direct effect"]


@pytest.mark.parametrize("items", [40, 240])
def test_an_embedding_that_names_the_action_makes_mips_ips(shop, items):
    result = shop(items=items, catalogue={"embedding": ["name"]})
    mips, ips = estimates(result)["mips"], estimates(result)["ips"]
    assert (mips.estimate, mips.se) == pytest.approx((ips.estimate, ips.se))
    assert status(result) == "checked"


def test_mips_is_right_and_steadier_without_a_direct_effect(shop):
    result = shop(items=240)
    assert holds(estimates(result)["mips"], 0.8 * 3 + 0.2 * 1.5)
    assert estimates(result)["mips"].se < estimates(result)["ips"].se / 3
    assert status(result) == "partly checked"


def test_a_direct_effect_takes_away_the_interval_of_mips(shop):
    result = shop(direct=1.0)
    assert (estimates(result)["mips"].low, status(result)) == (None, "in doubt")
    assert estimates(result)["dr"].low is not None


def test_the_test_of_direct_effects_keeps_its_level_with_two_rows_an_action():
    rng, category = np.random.default_rng(0), np.arange(500) % 10
    p_values = [
        direct_effect_p_value(
            sums_by_action(rng.integers(500, size=1000), rng.normal(size=1000), 500), category
        )
        for _ in range(400)
    ]
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.08


def test_k_means_recovers_categories_from_vectors(shop):
    clustered = shop(catalogue={"embedding": ["u", "v"], "categories": 4})
    assert estimates(clustered)["mips"].estimate == pytest.approx(
        estimates(shop())["mips"].estimate
    )


def test_features_speak_for_items_that_were_seldom_shown(shop):
    result = shop(items=600, rows=600, catalogue={"embedding": [], "features": ["u"]})
    assert estimates(result)["dm"].estimate == pytest.approx(2.7, abs=0.2)
    assert "mips" not in estimates(result)


@pytest.mark.parametrize("policy", [PICK, {"uniform": True}, {"always": 999, "epsilon": 0.5}])
def test_doing_without_tables_changes_no_number(shop, monkeypatch, policy):
    sparse = shop(policy, items=210).policies["candidate"]
    monkeypatch.setattr(kind, "_needs_no_tables", lambda log: False)
    dense = shop(policy, items=210).policies["candidate"]
    assert codes(sparse) == codes(dense)
    own, other = sparse.metrics["reward"], dense.metrics["reward"]
    assert own.gain.model_dump() == pytest.approx(other.gain.model_dump())
    for name in ("dm", "ips", "mips"):
        assert own.estimates[name].estimate == pytest.approx(other.estimates[name].estimate)


def test_a_policy_and_a_logger_in_long_form(shop, tmp_path):
    long = pd.MultiIndex.from_product([range(500), range(8)], names=["id", "action"]).to_frame()
    long.assign(chance=1 / 8).to_csv(tmp_path / "logger.csv", index=False)
    long.query("action in (3, 7)").assign(chance=0.5).to_csv(tmp_path / "new.csv", index=False)
    result = shop(
        {"file": str(tmp_path / "new.csv"), "probs": "chance"},
        items=8,
        rows=500,
        columns={"propensity": None, "logging_probs": "chance"},
        logging_file=str(tmp_path / "logger.csv"),
    )
    found = estimates(result)  # the policy is uniform within one category
    assert found["mips"].estimate == pytest.approx(found["ips"].estimate)
    plain = shop({"prob": "if(action % 4 = 3, 0.5, 0)"}, items=8, rows=500)
    assert found["ips"].estimate == pytest.approx(estimates(plain)["ips"].estimate)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"edit": lambda t: t[t.action != 5]}, wouldbe.DataError, "has no row for 5"),
        (
            {"edit": lambda t: pd.concat([t, t[:1].assign(category=2)])},
            wouldbe.DataError,
            "rows that disagree for 0",
        ),
        ({"catalogue": {"embedding": ["colour"]}}, wouldbe.ConfigError, "colour"),
        ({"catalogue": {"embedding": ["name"], "categories": 3}}, wouldbe.ConfigError, "k-means"),
        ({"catalogue": {"embedding": []}}, wouldbe.ConfigError, "`features`, `embedding`"),
    ],
)
def test_a_bad_catalogue_is_named(shop, settings, error, words):
    with pytest.raises(error, match=words):
        shop(rows=300, **settings)
