"""The hand exercise that docs/episodes.md works through."""

import numpy as np
import pytest
from episode_kit import column, drawn_three_steps, judge, three_steps, values
from kit import SHARED, needs_shared

PATHS = ["AAA", "ABA", "BAB", "AAA", "AAA"]


@pytest.fixture(scope="module")
def five():
    return judge(three_steps(PATHS), clip=1)


def test_the_estimates(five):
    by_hand = {"tis": 5.78, "sntis": 7.17, "clipped_tis": 2.58, "pdis": 7.75, "snpdis": 7.33}
    by_hand |= {"first_step_dm": 7.25, "first_step_dr": 7.35}
    assert {name: values(five)[name] for name in by_hand} == pytest.approx(by_hand, abs=0.005)


def test_the_weights(five):
    weights = {row["episode"]: row["weight"] for row in five.tables["heaviest_episodes"].rows}
    assert weights == pytest.approx({"1": 1 / 12, "2": 7 / 9, "3": 3, "4": 1 / 12, "5": 1 / 12})
    assert 5 * five.diagnostics.mean_weight == pytest.approx(4.028, abs=5e-4)
    assert five.diagnostics.top_weight_share == pytest.approx(0.745, abs=5e-4)
    assert five.diagnostics.ess == pytest.approx(1.69, abs=0.005)


def test_the_weights_by_step(five):
    assert column(five, "mean_weight_by_step", "mean_weight") == pytest.approx(
        [16 / 9, 29 / 36, 29 / 36]
    )
    assert column(five, "ess_by_step", "ess") == pytest.approx([1.23, 1.69, 1.69], abs=0.005)


def test_the_estimate_without_the_heaviest_episode(five):
    rows = {row["estimator"]: row for row in five.tables["without_heaviest"].rows}
    assert rows["tis"]["without"] == pytest.approx(1.22, abs=0.005)


def test_the_verdict_names_what_it_leans_on(five):
    reasons = {reason.code: reason.message for reason in five.reasons}
    assert five.verdict == "pilot"
    assert "episode 3" in reasons["dominant_weight"]
    assert "(s1, B) has 1 observation" in reasons["thin_states"]
    assert column(five, "divergence", "state")[0] == "s1"


def test_the_distribution_of_returns(five):
    assert column(five, "return_cdf", "return") == [4, 5, 8]
    assert column(five, "return_cdf", "policy") == pytest.approx([9 / 145, 37 / 145, 1])
    rows = {row["level"]: row for row in five.tables["return_quantiles"].rows}
    assert [rows[level]["quantile"] for level in (0.05, 0.25, 0.5)] == [4, 5, 8]
    assert rows[0.1]["cvar"] == pytest.approx((4 * 9 / 145 + 5 * (0.1 - 9 / 145)) / 0.1)


def test_a_wrong_propensity_moves_tis_and_not_the_hand_method(five):
    log = three_steps(PATHS)
    log.loc[np.isclose(log.propensity, 0.1), "propensity"] = 0.05
    moved = values(judge(log))
    assert moved["tis"] == pytest.approx(10.58, abs=0.005)
    for name in ("first_step_dm", "first_step_dr"):
        assert moved[name] == pytest.approx(values(five)[name])


def test_with_more_episodes_dm_finds_the_truth_and_the_hand_method_does_not():
    policy = judge(drawn_three_steps(20_000), estimators=["dm", "first_step_dm"])
    hand = policy.metrics["reward"].estimates["first_step_dm"]
    assert values(policy)["dm"] == pytest.approx(7, abs=0.05)
    assert hand.estimate == pytest.approx(6.5, abs=0.1)
    assert hand.low is None
    assert "inconsistent" in hand.reason
    assert (policy.verdict, policy.metrics["reward"].estimator) == ("launch", "calibrated_dr")


@needs_shared
def test_the_published_file_is_the_same_exercise(five):
    assert values(judge(SHARED / "episodes" / "five.csv", clip=1)) == pytest.approx(values(five))
