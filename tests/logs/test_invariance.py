"""What must not change an answer: the order of rows, their split into files, labels and units."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import ACTIONS, config_for, three_actions

import wouldbe

LOG = three_actions(900, effects=(0, 2, -2))
ROWS = len(LOG)
CLEAR_CUT = {"better": "launch", "worse": "reject"}
seeds = st.integers(0, 2**16)
a_few = settings(max_examples=3, deadline=None, derandomize=True, database=None)


def evaluate(logs, columns=(), labels=ACTIONS):
    policies = {"better": {"always": labels[1]}, "worse": {"always": labels[2], "epsilon": 0.1}}
    return wouldbe.evaluate(logs, config_for(policies, columns))


def verdicts(result):
    return {name: policy.verdict for name, policy in result.policies.items()}


def numbers(result):
    return pd.json_normalize(result.to_dict()["policies"]).select_dtypes("number").iloc[0].to_dict()


def scattered(folder, seed, cuts):
    """The rows shuffled, in files of different formats and column orders."""
    rows, edges = LOG.sample(frac=1, random_state=seed), [0, *sorted(cuts), ROWS]
    rows[: edges[1]].to_csv(folder / "a.csv", index=False)
    rows[edges[1] : edges[2]].iloc[:, ::-1].to_parquet(folder / "b.parquet", index=False)
    rows[edges[2] :].to_csv(folder / "c.tsv", sep="\t", index=False)
    return folder


@pytest.fixture(scope="module")
def whole():
    return numbers(evaluate(LOG, {"id": "id"}))


cuts = st.sets(st.integers(1, ROWS - 1), min_size=2, max_size=2)


@a_few
@given(seeds, cuts)
def test_with_an_id_order_and_split_change_no_number(tmp_path_factory, whole, seed, cuts):
    folder = scattered(tmp_path_factory.mktemp("split"), seed, cuts)
    assert numbers(evaluate(folder, {"id": "id"})) == pytest.approx(whole, rel=1e-9)


@a_few
@given(seeds, cuts)
def test_without_an_id_they_change_no_clear_verdict(tmp_path_factory, seed, cuts):
    assert verdicts(evaluate(scattered(tmp_path_factory.mktemp("split"), seed, cuts))) == CLEAR_CUT


@a_few
@given(st.permutations(["10", "'); --", '<b>"値"</b>/..']))
def test_relabelled_actions_change_no_clear_verdict(labels):
    names = dict(zip(ACTIONS, labels, strict=True))
    log = LOG.assign(action=LOG.action.map(names))
    log = log.rename(columns={f"p_{old}": f"p_{new}" for old, new in names.items()})
    assert verdicts(evaluate(log, labels=labels)) == CLEAR_CUT


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e7, 0), (3, -1e4)])
def test_a_rescaled_reward_rescales_the_gain(whole, scale, shift):
    result = evaluate(LOG.assign(reward=LOG.reward * scale + shift), {"id": "id"})
    assert verdicts(result) == CLEAR_CUT
    key = "better.metrics.reward.gain.estimate"
    np.testing.assert_allclose(numbers(result)[key] / scale, whole[key], rtol=0.01)
