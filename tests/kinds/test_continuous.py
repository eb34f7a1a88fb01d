import numpy as np
import pandas as pd
import pytest
from kit import codes, holds, judge_one
from worlds.traps.prices import markup

import wouldbe
from wouldbe.estimators.kernel import Window, kernel_weights
from wouldbe.kinds.continuous.action_range import ActionRange

COLUMNS = {"propensity": None, "logging_probs": None, "density": "density"}


def prices(rows=1400, response=lambda price: -((price - 1) ** 2), slope=0.0):
    """The logger is uniform within 2 of slope × x."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, rows)
    price = slope * x + rng.uniform(-2, 2, rows)
    reward = rng.normal(x + response(price), 0.3)
    return pd.DataFrame({"x": x, "action": price, "density": 0.25, "reward": reward})


def judge(log, policy, **settings):
    return judge_one(log, policy, COLUMNS, **settings)


def test_kernel_ips_and_snips_follow_their_formulas():
    log = prices()
    found = judge(log, {"always": 0.5}, bandwidth=0.4).metrics["reward"].estimates
    weight = 0.75 * np.maximum(1 - ((log.action - 0.5) / 0.4) ** 2, 0) / 0.4 / 0.25
    assert found["ips"].estimate == pytest.approx(np.mean(weight * log.reward))
    assert found["snips"].estimate == pytest.approx(np.average(log.reward, weights=weight))


@pytest.mark.parametrize("low", [-5.0, -0.3, 0.0])
def test_kernels_integrate_to_one_where_the_range_cuts_them(low):
    edges = np.linspace(low, 2, 40_001)
    grid, ones = (edges[1:] + edges[:-1]) / 2, np.ones(40_000)
    plain, _, sharp = kernel_weights(Window(grid, low * ones, 2 * ones), ones / (2 - low), 1.0)
    assert plain.mean() == pytest.approx(1, abs=1e-4)
    assert [np.mean(sharp * grid**k) for k in range(3)] == pytest.approx([1, 0, 0], abs=1e-4)


def test_the_peak_is_launched_and_the_edge_rejected():
    peak, edge = (judge(prices(), {"always": price}) for price in (1, -2))
    assert (peak.verdict, edge.verdict) == ("launch", "reject")
    assert holds(peak.metrics["reward"].gain, 7 / 3)
    assert holds(edge.metrics["reward"].gain, 7 / 3 - 9)


def test_the_units_of_the_action_do_not_matter():
    log = prices()
    euros = judge(log, {"sql": "1 + x / 2"})
    cents = judge(log.assign(action=100 * log.action, density=0.0025), {"sql": "100 + 50 * x"})
    assert cents.diagnostics.bandwidth == pytest.approx(100 * euros.diagnostics.bandwidth)
    assert cents.metrics["reward"].gain.low == pytest.approx(euros.metrics["reward"].gain.low)


def test_the_bandwidth_narrows_beside_a_jump():
    smooth, jump = (
        judge(prices(5000, response), {"always": 0.15}).diagnostics.bandwidth
        for response in (np.sin, lambda price: 5.0 * (price > 0))
    )
    assert jump < smooth


@pytest.mark.parametrize(
    ("policy", "where"), [({"always": 9}, "above"), ({"sql": "-3 * x"}, "in that context")]
)
def test_a_price_that_the_logger_could_not_reach(policy, where):
    found = judge(prices(slope=3.0), policy)
    assert (found.verdict, codes(found)) == ("revise", ["unsupported"])
    assert where in found.reasons[0].message
    assert found.metrics["reward"].gain.estimate is None


@pytest.mark.parametrize(("by", "verdict"), [(4, "revise"), (1, "launch")])
def test_a_jitter_that_grows_with_the_price_has_an_edge_on_each_row(by, verdict):
    log, config, gain, *_ = markup(0, None, "proportional", by)
    found = wouldbe.evaluate(log, config).policies["candidate"]
    beyond = (log.asked > 1.1 * log.listed).mean()
    assert found.verdict == verdict
    assert found.diagnostics.unsupported_mass == pytest.approx(beyond, abs=0.01)
    assert found.diagnostics.mean_weight == pytest.approx(1 - beyond, abs=0.08)
    assert verdict == "revise" or holds(found.metrics["reward"].gain, gain)


def test_the_interval_leaves_room_for_mass_that_the_weights_lack():
    log = prices(4000, response=lambda price: price)
    is_narrow = log.index % 2 == 0  # which no feature shows
    log.loc[is_narrow, ["action", "density", "reward"]] *= [0.1, 10, 0.1]
    found = judge(log, {"always": 1.5})
    gain = found.metrics["reward"].gain
    assert found.diagnostics.mean_weight == pytest.approx(0.5, abs=0.1)
    assert gain.estimate - gain.low > 10 * gain.se


def test_a_policy_given_by_its_density_needs_no_kernel():
    found = judge(prices(), {"prob": "if(action > 0, 0.5, 0)"})
    assert (found.metrics["reward"].estimator, found.diagnostics.bandwidth) == (
        "calibrated_dr",
        None,
    )
    assert holds(found.metrics["reward"].gain, 2)


def test_a_wrong_density_is_never_launched():
    found = judge(prices().assign(density=0.125), {"always": 1})
    assert (found.verdict, codes(found)[0]) == ("pilot", "excess_weight")


@pytest.mark.parametrize(
    ("edit", "policy", "error", "words"),
    [
        ({"density": 0.0}, {"always": 1}, wouldbe.DataError, "positive, finite density"),
        ({"action": np.inf}, {"always": 1}, wouldbe.DataError, "not a finite number"),
        ({}, {"always": "cheap"}, wouldbe.ConfigError, "must be a number"),
        ({}, {"uniform": True}, wouldbe.ConfigError, "is for discrete actions"),
        ({}, {"always": 1, "epsilon": 0.1}, wouldbe.ConfigError, "needs a list of actions"),
    ],
)
def test_bad_input_is_named(edit, policy, error, words):
    with pytest.raises(error, match=words):
        judge(prices(50).assign(**edit), policy)


def test_code_that_returns_no_number_is_refused(tmp_path):
    (tmp_path / "rule.py").write_text("def choose(rows):\n    return rows.x.where(rows.x > 0)\n")
    with pytest.raises(wouldbe.DataError, match="no finite number"):
        judge(prices(50), {"python": f"{tmp_path}/rule.py:choose"})


def test_the_dearest_items_list_price_is_within_a_range_of_markdowns():
    rng = np.random.default_rng(0)
    listed = rng.choice([10.0, 20.0, 80.0], 3000, p=[0.49, 0.49, 0.02])
    drawn = ActionRange.of(listed * rng.uniform(0.7, 1, 3000))
    assert drawn.reach(np.array([80.0, 88.0])).is_beyond.tolist() == [False, True]
