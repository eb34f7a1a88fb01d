"""Logs that lack actions in a region, rows, rewards or episodes' ends, and their sound twins."""

import numpy as np
import pandas as pd
import pytest
from kit import codes, config_for, judge_one, three_actions
from worlds.traps.independence import fatigue
from worlds.traps.support import WORLDS

import wouldbe
from wouldbe.config import load_config
from wouldbe.estimators.kernel import Window, kernel_weights
from wouldbe.logs import open_log
from wouldbe.policies.regions import Level
from wouldbe.util.private import conceal, reveal
from wouldbe.validation import unexplored
from wouldbe.validation.running import running_findings

TRAPS = {
    "action barred for a plan": ("revise", "unsupported", "'plan' is 'trial'"),
    "action barred below an age": ("revise", "unsupported", "'age' is at most 0.06"),
    "rule without overlap": ("revise", "unsupported", "'score' is at most 59"),
    "rows lost for one action": ("pilot", "uneven_quarantine", "rows for 'b'"),
    "slow rewards, no window": ("pilot", "unripe_rewards", "for 'a' have yet to come"),
    "slow rewards, short window": ("pilot", "unripe_rewards", "for 'a' come after the window"),
    "larger orders, smaller refills": ("pilot", "unripe_rewards", "50% of the amounts of 'reward'"),
    "late refunds": ("pilot", "unripe_outcomes", "negative events of 'reward'"),
    "unripe column": ("pilot", "unripe_outcomes", "'reward' falls from 2026-05-"),
    "slow conversions, five days": ("pilot", "unripe_outcomes", "hours it is"),
    "slow conversions, mild fall": ("pilot", "unripe_outcomes", "for 'a' falls"),
    "slow conversions, episodes": ("pilot", "unripe_outcomes", "for 'a' falls"),
    "late cancellations": ("pilot", "unripe_outcomes", "'cancelled' falls from 2026-05-"),
    "predictions fitted on the log": ("pilot", "leak_predictions", "out-of-fold"),
    "jump at a round price": ("pilot", "jump", "jumps by about −2"),
    "episodes still running": ("pilot", "running_episodes", "began too late"),
    "episodes still running, time unmapped": ("pilot", "running_episodes", "By the column 'time'"),
}
CHOSEN_ONLY = {"logging_probs": None}


@pytest.mark.parametrize("world", WORLDS)
def test_each_trap_is_named_and_each_sound_log_launches(world, tmp_path):
    case = WORLDS[world](0, tmp_path)
    policy = wouldbe.evaluate(case.log, case.config).policies["candidate"]
    verdict, code, words = ("launch", "gain_shown", "") if case.should_launch else TRAPS[world]
    reason = policy.reasons[-1 if world == "late refunds" else 0]  # `unripe_rewards` sees them too
    assert (policy.verdict, reason.code) == (verdict, code)
    assert words in reason.message
    gain = policy.metrics["reward"].gain
    if code == "jump":
        assert (gain.low, gain.high) == (None, None)
    if verdict == "revise":
        assert gain.estimate is None
        assert gain.low < case.improvement < gain.high


def barred(where, chance=0.0, rows=8000):
    def logger(x):
        return np.where(where(x)[:, None], [0.6, chance, 0.4 - chance], [0.5, 0.2, 0.3])

    return three_actions(rows, logger=logger)


def test_a_band_in_the_middle_of_a_feature_is_found():
    policy = judge_one(barred(lambda x: abs(x) < 0.1), {"always": "b"}, CHOSEN_ONLY)
    assert policy.diagnostics.unsupported_mass == pytest.approx(0.08, abs=0.015)


def test_a_region_of_two_features_is_found():
    is_new = np.arange(8000) % 2 == 0
    log = barred(lambda x: (x > 0.5) & is_new).assign(new=is_new)
    policy = judge_one(log, {"always": "b"}, CHOSEN_ONLY | {"features": ["x", "new"]})
    assert policy.diagnostics.unsupported_mass == pytest.approx(0.154, abs=0.015)
    assert "'new'" in policy.reasons[0].message
    assert "'x'" in policy.reasons[0].message


def test_an_undrawn_action_is_supported_where_the_propensities_leave_room_for_it():
    log = barred(lambda x: x > 1, chance=0.0001)
    assert "b" not in set(log.action[log.x > 1])
    assert "unsupported" not in codes(judge_one(log, {"always": "b"}, CHOSEN_ONLY))


@pytest.mark.parametrize(("chance", "is_hole"), [(0, True), (0.001, False)])
def test_a_hole_in_the_sample_must_hold_in_the_whole_log(monkeypatch, chance, is_hole):
    monkeypatch.setattr(unexplored, "MAX_ROWS", 2000)
    log = barred(lambda x: x > 1, rows=20_000)
    if chance:  # rounding hid the chance from the other actions' propensities
        log.loc[log.index[log.x > 1.5][:2], ["action", "p"]] = "b", chance
    result = wouldbe.evaluate(log, config_for({"candidate": {"always": "b"}}, CHOSEN_ONLY))
    assert ("unsupported" in codes(result.policies["candidate"])) == is_hole


def test_the_text_that_marks_a_region_is_private():
    words = str(Level("plan", "trial"))
    assert (reveal(words), conceal(words)) == ("'plan' is 'trial'", "'plan' is a certain value")


def test_a_lost_day_of_one_actions_events_still_shows_under_a_retrained_logger(tmp_path):
    case = WORLDS["retrained logger"](0, tmp_path)
    log, path = case.log, case.config["rewards"]["source"]
    lost = log.id[(log.action == "b") & (log.time.dt.day == 11)]
    events = pd.read_parquet(path)
    events[~events.id.isin(lost)].to_parquet(path)
    reasons = wouldbe.evaluate(log, case.config).policies["candidate"].reasons
    assert {reason.code for reason in reasons} == {"reward_feed"}
    assert any("'b' on 2026-05-11" in reason.message for reason in reasons)


def test_linear_weights_recover_a_line_at_the_end_of_the_range():
    action = (np.arange(10_000) + 0.5) / 10_000
    window = Window(action, np.zeros_like(action), np.ones_like(action))
    weights, line = kernel_weights(window, np.ones_like(action), 0.2), 3 + 10 * action
    assert np.mean(weights.linear * line) == pytest.approx(3, abs=1e-4)
    assert np.mean(weights.plain * line) == pytest.approx(3 + 10 * 0.2 * 3 / 8, abs=1e-4)


def test_late_episodes_with_all_their_steps_are_not_still_running():
    """The later in its day a unit begins, the shorter its span, so a few seem to lack time."""
    for seed in range(8000, 8006):
        log, config, *_ = fatigue(seed, None, 0, "markov")
        with open_log(log, load_config(config)) as opened:
            assert [f.quantities for f in running_findings(opened)] == [{"share_still_running": 0}]
