import numpy as np
import pandas as pd
import pytest
from kit import codes, holds, judge_one, three_actions

CHOSEN_ONLY = {"logging_probs": None}


def never_b_above(edge):
    return lambda x: np.where(x[:, None] > edge, [0.6, 0, 0.4], [0.4, 0.3, 0.3])


def test_a_large_gap_gives_bounds_rows_and_a_fallback():
    log = three_actions(3000, logger=never_b_above(1))
    policy = judge_one(log, {"always": "b"})
    reward, share = policy.metrics["reward"], (log.x > 1).mean()
    assert (policy.verdict, policy.diagnostics.unsupported_mass) == ("revise", pytest.approx(share))
    assert "'b'" in policy.reasons[0].message
    assert f"{(log.x > 1).sum()} rows" in policy.reasons[0].message
    assert reward.value.estimate is reward.gain.estimate is reward.estimates["dm"].estimate is None
    assert reward.value.high - reward.value.low > share * np.ptp(log.reward)
    assert holds(reward.fallback_gain, 1 - share)


def test_a_small_gap_widens_the_interval_by_its_worst_case():
    log = three_actions(4000, logger=never_b_above(2.5))
    narrow, wide = (
        judge_one(log, {"always": "b"}, metrics={"reward": {"column": "reward", "bounds": bounds}})
        for bounds in ([-20, 20], [-400, 20])
    )
    share = narrow.diagnostics.unsupported_mass
    one, other = narrow.metrics["reward"].gain, wide.metrics["reward"].gain
    assert 0 < share < 0.01
    assert (one.estimate, one.se) == (other.estimate, other.se)
    assert other.low < one.low - 380 * share
    assert (narrow.verdict, wide.verdict) == ("launch", "pilot")


@pytest.mark.parametrize("policy", [{"uniform": True}, {"prob": "1/3"}])
def test_a_deterministic_logger_supports_only_itself(policy):
    log = three_actions(logger=lambda x: np.eye(3)[np.digitize(x, [-0.5, 0.5])])
    result = judge_one(log, policy, CHOSEN_ONLY)
    assert (result.verdict, result.diagnostics.unsupported_mass) == ("revise", pytest.approx(2 / 3))


@pytest.mark.parametrize("order", [1, -1], ids=["new", "retired"])
def test_an_action_absent_for_a_period_is_unsupported_then(order):
    halves = [three_actions(700, logger=(0.5, 0, 0.5)), three_actions(700, seed=1)][::order]
    log = pd.concat(halves, ignore_index=True)
    log["at"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(log.index // 100, "D")
    policy = judge_one(log, {"always": "b"}, CHOSEN_ONLY | {"time": "at"})
    assert (policy.verdict, policy.diagnostics.unsupported_mass) == ("revise", pytest.approx(0.5))


def test_a_hole_that_only_the_weights_show_blocks_launch_and_is_allowed_for():
    log = three_actions(6000, logger=never_b_above(0.5))
    policy = judge_one(log, {"always": "b"}, CHOSEN_ONLY | {"features": []})
    share = (log.x > 0.5).mean()
    assert (policy.verdict, codes(policy)) == ("pilot", ["inconclusive", "thin_support"])
    assert holds(policy.metrics["reward"].gain, 1.1 - 5 * share)  # had b cost 5 in the hole


def test_an_interval_is_withheld_only_when_the_design_is_unknown():
    log = three_actions(1000, logger=(0.6, 0.008, 0.392))
    known = judge_one(log, {"always": "b"}).metrics["reward"].gain
    unknown = judge_one(log, {"always": "b"}, CHOSEN_ONLY).metrics["reward"].gain
    assert known.high - known.low > 2 * 1.96 * known.se
    assert (unknown.low, unknown.high) == (None, None)
    assert "No interval can hold" in unknown.reason


def test_eligibility_is_respected_or_reported():
    log = three_actions(3000, logger=never_b_above(0)).assign(
        can_a=True, can_b=lambda d: d.x <= 0, can_c=True
    )
    columns = {"eligible": "can_{action}"}
    for policy in ({"uniform": True}, {"always": "a", "epsilon": 0.3}, {"learn": "greedy"}):
        assert judge_one(log, policy, columns).diagnostics.unsupported_mass == 0
    forbidden = judge_one(log, {"always": "b"}, columns)
    assert (forbidden.verdict, codes(forbidden)[0]) == ("revise", "ineligible")
