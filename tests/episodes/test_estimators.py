"""The estimators against independent references, and against faults that other libraries have."""

import json

import numpy as np
import pandas as pd
import pytest
from episode_kit import coin_steps, column, judge, values
from kit import SHARED, judge_one, needs_shared, three_actions

import wouldbe.logs.log

GIVEN_Q = {"predictions": "q_{action}"}
LENGTHS = np.random.default_rng(1).integers(1, 7, 150)


@needs_shared
@pytest.mark.parametrize("gamma", ["1.0", "0.9"])
@pytest.mark.parametrize("file", ["fixed.csv", "ragged.csv"])
def test_scope_rls_figures(file, gamma):
    folder = SHARED / "episodes"
    expected = json.loads((folder / "expected.json").read_text())[file][gamma]["estimates"]
    policy = judge(
        folder / file,
        {"episode": "episode_id", "predictions": "q{action}"},
        actions=[0, 1, 2],
        policies={"candidate": {"probs": "target_p{action}"}},
        gamma=float(gamma),
    )
    assert {name: values(policy)[name] for name in expected} == pytest.approx(expected, abs=1e-8)


def by_padding(log, gamma):
    """The textbook formulas, on tables padded with weight 1 and reward 0."""

    def table(cells, padding=0.0):
        wide = log.assign(cell=cells).pivot(index="episode", columns="step", values="cell")
        return wide.fillna(padding).to_numpy()

    is_a = log.action == "A"
    w = table(np.where(is_a, log.target_A, log.target_B) / log.propensity, 1.0).cumprod(axis=1)
    r, q = table(log.reward), table(np.where(is_a, log.q_A, log.q_B))
    v = table(log.target_A * log.q_A + log.target_B * log.q_B)
    discount = gamma ** np.arange(w.shape[1])

    def doubly_robust(w):
        before = np.column_stack([np.ones(len(w)), w[:, :-1]])
        return (w * (r - q) + before * v).mean(axis=0) @ discount

    return {
        "tis": np.mean(w[:, -1] * (r @ discount)),
        "sntis": np.average(r @ discount, weights=w[:, -1]),
        "pdis": (w * r).mean(axis=0) @ discount,
        "snpdis": np.average(r, axis=0, weights=w) @ discount,
        "dm": v[:, 0].mean(),
        "dr": doubly_robust(w),
        "wdr": doubly_robust(w / w.mean(axis=0)),
    }


def test_shuffled_ragged_episodes_match_the_padded_formulas():
    log = coin_steps(LENGTHS)
    policy, expected = (
        judge(log.sample(frac=1, random_state=0), GIVEN_Q, gamma=0.9),
        by_padding(log, 0.9),
    )
    assert {name: values(policy)[name] for name in expected} == pytest.approx(expected, abs=1e-10)
    assert column(policy, "return_quantiles", "cvar")[-1] == pytest.approx(expected["sntis"])


def test_the_standard_error_matches_a_jackknife_of_episodes():
    log = coin_steps(LENGTHS[:80], target=0.6)
    left_out = [by_padding(log[log.episode != each], 1)["wdr"] for each in range(80)]
    jackknife = np.sqrt(79 * np.var(left_out))
    found = judge(log, GIVEN_Q).metrics["reward"].estimates["wdr"]
    assert found.se == pytest.approx(jackknife, rel=0.05)


def test_chunks_change_nothing(monkeypatch):
    log = coin_steps(LENGTHS)
    whole = judge(log, markov=True)
    monkeypatch.setattr(wouldbe.logs.log, "CHUNK_ROWS", 100)
    pieces = judge(log, markov=True)
    assert values(pieces) == pytest.approx(values(whole))
    gain = whole.metrics["reward"].gain.model_dump()
    assert pieces.metrics["reward"].gain.model_dump() == pytest.approx(gain)


def test_a_sample_weight_of_two_is_the_episode_twice():
    log = coin_steps(LENGTHS)
    again = log[log.episode < 50].assign(episode=lambda rows: rows.episode + 1_000)
    twice = by_padding(pd.concat([log, again]), 1)
    weighted = values(judge(log, GIVEN_Q | {"weight": "if(episode < 50, 2, 1)"}))
    assert {name: weighted[name] for name in twice} == pytest.approx(twice)


@pytest.mark.parametrize("given", [{}, GIVEN_Q])
def test_one_step_episodes_are_the_bandit_case(given):
    log, policy = three_actions(600).assign(step=0), {"always": "b", "epsilon": 0.2}
    bandit = judge_one(log, policy, given | {"id": "id"}, estimators=["ips", "snips", "dm", "sndr"])
    episodes = judge_one(log, policy, given | {"episode": "id", "step": "step"}, markov=True)
    twins = {"tis": "ips", "pdis": "ips", "marginal_is": "ips", "sntis": "snips", "snpdis": "snips"}
    twins |= {"dm": "dm", "dr": "dr", "drl": "dr", "wdr": "sndr"}
    own, other = episodes.metrics["reward"], bandit.metrics["reward"]
    for name, twin in twins.items():
        assert own.estimates[name].model_dump() == pytest.approx(other.estimates[twin].model_dump())
    assert own.gain.model_dump() == pytest.approx(other.gain.model_dump())
    assert episodes.verdict == bandit.verdict


def test_an_ended_episode_stays_in_later_denominators():
    log = coin_steps([1, 2], target=0.5).assign(reward=1.0, q_A=0.0, q_B=0.0)
    assert values(judge(log, GIVEN_Q))["wdr"] == pytest.approx(1.5)


def test_no_epsilon_swamps_a_small_product():
    log = coin_steps([40] * 3).assign(reward=1.0)
    target = np.where(log.action == "A", 0.25, 0.75)
    assert values(judge(log.assign(target_A=target, target_B=1 - target)))[
        "sntis"
    ] == pytest.approx(40)


def test_no_product_underflows():
    actions = np.random.default_rng(0).integers(10, size=1_200)
    log = coin_steps([400] * 3).assign(reward=1.0, action=actions, propensity=0.1)
    found = values(judge(log, actions=list(range(10)), policies={"candidate": {"uniform": True}}))
    for name in ("tis", "sntis", "pdis", "snpdis", "dr", "wdr"):
        assert found[name] == pytest.approx(400)
