"""What episode logs can and cannot tell."""

import json
import tracemalloc

import numpy as np
import pytest
from episode_kit import coin_steps, coin_value, column, episode_config, judge, values
from kit import codes, holds

import wouldbe


def test_a_step_missing_or_repeated_is_refused_by_episode():
    log = coin_steps([4] * 20).assign(episode=lambda rows: "visit-" + rows.episode.astype(str))
    for broken in (log.drop(index=29), log.assign(step=log.step.mask(log.index == 29, 2))):
        with pytest.raises(wouldbe.DataError, match="visit-7"):
            judge(broken)


def test_a_truncated_episode_is_refused_with_the_reason():
    log = coin_steps([4] * 20).assign(cut=False)
    assert judge(log, {"truncated": "cut"}).verdict == "pilot"
    with pytest.raises(wouldbe.DataError, match=r"cuts off 1 episode, such as 7\. .*later rewards"):
        judge(log.assign(cut=log.index == 31), {"truncated": "cut"})


@pytest.mark.parametrize("markov", [False, True])
def test_a_coverage_gap_gives_bounds_and_names_the_state(markov):
    log = coin_steps([3] * 600)
    never = (log.step == 2) & (log.state == "warm")
    log = log.assign(state=log.state.mask(never, "hot"))
    log.loc[never, ["action", "propensity"]] = "B", 1.0
    policy = judge(log, markov=markov)
    value = policy.metrics["reward"].value
    assert policy.verdict == "revise"
    assert "(hot)" in policy.reasons[codes(policy).index("unsupported_states")].message
    assert policy.diagnostics.unsupported_mass == pytest.approx(0.49, abs=0.05)
    assert set(values(policy).values()) == {None}
    assert holds(value, coin_value(3))


def test_a_gap_shows_when_the_other_actions_hold_all_the_probability():
    log = coin_steps([3] * 400)
    swapped = (log.state == "cold") & (log.action == "B")
    log = log.assign(action=log.action.mask(swapped, "C"))
    policy = judge(log, actions=["A", "B", "C"], policies={"candidate": {"always": "B"}})
    assert policy.verdict == "revise"
    assert "(cold)" in policy.reasons[codes(policy).index("unsupported_states")].message


def test_a_long_horizon_needs_a_markov_state():
    log, truth = coin_steps([50] * 400, target=0.8), coin_value(50, 0.8)
    by_path, by_state = judge(log), judge(log, markov=True)
    assert by_path.verdict == "pilot"
    assert holds(by_path.metrics["reward"].value, truth)
    metric = by_state.metrics["reward"]
    assert (by_state.verdict, metric.estimator) == ("launch", "calibrated_dr")
    assert holds(metric.value, truth)
    assert holds(metric.gain, truth - coin_value(50, 0.5))
    assert metric.value.high - metric.value.low < 0.03 * truth
    assert metric.estimates["marginal_is"].estimate == pytest.approx(truth, rel=0.05)
    assert metric.estimates["wdr"].low is None


def test_a_state_wrongly_declared_markov_is_doubted():
    policy = judge(coin_steps([6] * 1_500).assign(state="same"), markov=True)
    assert policy.verdict == "pilot"
    assert "not_markov" in codes(policy)
    assert policy.metrics["reward"].gain.low is None


def test_wdr_does_not_need_the_whole_state():
    policy = judge(coin_steps([6] * 1_500).assign(state="same"))
    assert holds(policy.metrics["reward"].value, coin_value(6))
    assert values(policy)["dm"] < 0.9 * coin_value(6)
    assert values(policy)["magic"] == pytest.approx(coin_value(6), rel=0.03)


def test_fitted_q_evaluation_on_a_continuous_state():
    log = coin_steps([5] * 800)
    blur = np.random.default_rng(1).normal(0, 0.1, len(log))
    policy = judge(log.assign(state=(log.state == "warm") + blur), gamma=0.9)
    truth = 0.7 * (3 * sum(0.9**k for k in range(5)) - 2)
    assert values(policy)["dm"] == pytest.approx(truth, rel=0.02)
    assert "state ≤" in " ".join(column(policy, "divergence", "state"))


def test_every_form_of_policy_with_segments_and_a_cost():
    log = coin_steps([3] * 800).assign(
        half=lambda rows: rows.episode % 2,
        chance=lambda rows: np.where(rows.action == "A", 0.7, 0.3),
    )
    config = episode_config(
        metrics={"reward": {"column": "reward", "cost": {"A": 0.5}}},
        policies={
            "table": {"probs": "target_{action}", "held_out": True},
            "chance": {"prob": "chance", "held_out": True},
            "never": {"sql": "'B'"},
            "current": {"logging": True},
        },
        segments=["half"],
    )
    result = wouldbe.evaluate(log, config)
    for name, chance in {"table": 0.7, "chance": 0.7, "never": 0, "current": 0.5}.items():
        truth = coin_value(3, chance) - 1.5 * chance
        assert holds(result.policies[name].metrics["reward"].value, truth), name
    verdicts = [each.verdict for each in result.policies.values()]
    assert verdicts == ["launch", "launch", "reject", "reject"]
    assert len(result.policies["table"].segments) == 2
    json.dumps(result.to_dict(), allow_nan=False)
    assert "Effective episodes by step" in result.to_html()


def test_one_very_long_episode_pads_nothing():
    log = coin_steps([2] * 5_000 + [5_000], target=0.5001)
    judge(log.head(100))  # imports are not its memory
    tracemalloc.start()
    policy = judge(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert policy.metrics["reward"].value.estimate is not None
    assert peak < 5_000 * 5_000 * 8 / 10


def test_an_estimate_that_trusts_a_model_is_no_surer_than_the_headline():
    metric = judge(coin_steps([6] * 1_500).assign(state="same")).metrics["reward"]
    dm = metric.estimates["dm"]
    assert dm.estimate + 10 * dm.se < coin_value(6) < dm.high


def test_bounds_allow_for_an_episode_that_ends_off_the_loggers_paths():
    log = coin_steps([3] * 600).assign(
        reward=lambda rows: rows.reward + 100, target_A=0.5, target_B=0.5
    )
    log.loc[log.step == 0, ["state", "action", "propensity"]] = "start", "B", 1.0
    assert judge(log).metrics["reward"].value.low < 0.51 * 303


def test_true_mean_rewards_are_refused():
    with pytest.raises(wouldbe.ConfigError, match=r"columns\.truth"):
        judge(coin_steps([3] * 10), {"truth": "q_{action}"})
