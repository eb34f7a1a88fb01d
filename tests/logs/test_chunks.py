import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs.samples import first_chunk, make_config, make_log, read, refusal
from pandas.testing import assert_frame_equal

from wouldbe import ConfigError
from wouldbe.logs import log as module
from wouldbe.logs import open_log
from wouldbe.util.private import reveal


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(st.permutations(range(60)), st.integers(1, 59))
def test_with_ids_order_and_split_change_nothing(tmp_path_factory, order, cut):
    log, config, folder = make_log(), make_config({"id": "id"}), tmp_path_factory.mktemp("split")
    log.iloc[order[:cut]].to_parquet(folder / "a.parquet")
    log.iloc[order[cut:]].astype({"id": str}).to_parquet(folder / "b.parquet")
    with open_log(log, config) as whole, open_log(folder, config) as split:
        one, other = whole.sample(40), split.sample(40)
    np.testing.assert_array_equal(one.split_hash, other.split_hash)
    assert_frame_equal(one.features, other.features)


def test_draws_are_pinned_uniform_and_seeded():
    log = make_log(20_000).assign(name=lambda log: "u" + log["id"].astype(str))
    draws = [
        read(log, make_config(columns, seed=seed))["split_hash"]
        for columns, seed in [({}, 0), ({}, 1), ({"id": "name"}, 0)]
    ]
    assert [round(draw[7], 9) for draw in draws] == [0.527253547, 0.039191846, 0.07378082]
    for draw in draws:
        assert np.abs(np.histogram(draw, 10, (0, 1))[0] - 2000).max() < 170
        assert abs(draw.autocorr()) < 0.03
    assert abs(draws[0].corr(draws[1])) < 0.03


def test_chunks_and_shards_keep_clusters_whole(monkeypatch):
    monkeypatch.setattr(module, "CHUNK_ROWS", 50)
    log = make_log(600).assign(team=lambda log: np.where(log["id"] < 200, 0, log["id"] // 3))
    with open_log(log, make_config({"cluster": "team"})) as opened:
        chunks = [chunk for shard in range(2) for chunk in opened.chunks(shard, 2)]
        sample, small = opened.sample(400), opened.sample(1)
    teams = [log["team"].to_numpy()[chunk.row_index] for chunk in chunks]
    assert sorted(np.concatenate([chunk.row_index for chunk in chunks])) == list(range(600))
    assert sum(len(set(team)) for team in teams) == log["team"].nunique()
    assert sorted(map(len, chunks))[-2] < 53
    for chunk, team in zip(chunks, teams, strict=True):
        np.testing.assert_array_equal(chunk.cluster, pd.factorize(team)[0])
    rest = np.concatenate([c.split_hash[~np.isin(c.row_index, sample.row_index)] for c in chunks])
    assert len(sample) >= 400
    assert sample.split_hash.max() < rest.min()
    assert small.cluster.max() == 29


def test_chunks_shrink_as_actions_grow():
    log = make_log(5000).assign(action=lambda log: log["id"] % 1000)
    with open_log(log, make_config()) as opened:
        assert [len(chunk) for chunk in opened.chunks()] == [2000, 2000, 1000]
        assert opened.actions[8:11] == ["8", "9", "10"]


def test_spellings_of_one_label_are_one_action():
    log = make_log(6).assign(action=pd.Series([1, 1.0, "1", " 10", "2.0", 2], dtype=object))
    with open_log(log, make_config()) as opened:
        assert opened.action_counts == {"1": 3, "2": 2, "10": 1}


def test_labels_that_differ_in_case_need_a_ruling():
    log = make_log(3).assign(action=["Call", "call", "none"])
    assert "'Call' and 'call'" in refusal(log)
    assert list(read(log, make_config(actions=["call", "none"]))["action"][:2]) == ["call"] * 2
    assert read(log, make_config(actions=["call", "Call", "none"]))["action"].nunique() == 3


def test_policies_segments_and_the_frame():
    log = make_log(3).assign(
        action=["a", "b", "a"], risk=[0.9, np.nan, 0.1], plan=["x", None, ""], t_a=0.3, t_b=0.7
    )
    policies = {
        "rule": {"sql": "case when risk > 0.5 then 'B' else 'new' end"},
        "scored": {"probs": "t_{action}"},
        "sparse": {"prob": "1 / 4"},
        "coded": {"python": "policies.py:choose"},
    }
    chunk = first_chunk(log, make_config(policies=policies, segments=["plan"]))
    assert list(chunk.choices["rule"]) == ["b", "new", "new"]
    assert list(chunk.choices["rule"].categories) == ["a", "b", "new"]
    assert chunk.choices["scored"].tolist() == [[0.3, 0.7]] * 3
    assert chunk.choices["scored"].flags.f_contiguous
    assert chunk.choices["sparse"].tolist() == [0.25] * 3
    assert list(chunk.segments["plan"]) == ["x", "(missing)", "(missing)"]
    assert list(chunk.features["plan"].isna()) == [False, True, True]
    assert list(chunk.frame) == list(log)


def test_a_continuous_action_keeps_its_number_and_density():
    log = make_log(2).assign(action=[9.5, 11.0], density=3.0)
    policies = {"up": {"sql": "action + 1"}}
    chunk = first_chunk(
        log, make_config({"propensity": None, "density": "density"}, policies=policies)
    )
    assert (chunk.action.tolist(), chunk.propensity.tolist()) == ([9.5, 11], [3, 3])
    assert chunk.choices["up"].tolist() == [10.5, 12]


def test_episodes_come_whole_and_in_step_order():
    log = make_log(5).assign(ep=list("babab"), t=[3, 2, 1, 1, 2], cut=[1, 0, 0, 0, 0])
    with open_log(log, make_config({"episode": "ep", "step": "t", "truncated": "cut"})) as opened:
        [chunk] = opened.chunks()
        assert [*map(reveal, opened.unit_labels(chunk.row_index))] == list(
            log["ep"][chunk.row_index]
        )
    np.testing.assert_array_equal(chunk.step, log["t"][chunk.row_index] - 1)
    np.testing.assert_array_equal(chunk.truncated, log["ep"][chunk.row_index] == "b")
    np.testing.assert_array_equal(chunk.unit, chunk.cluster)


def test_names_stay_text(tmp_path):
    labels, feature = ["'); drop table logs; --", '<b>"値"</b>/{x}'], 'a"; {{ b }} \\ é'
    log = make_log(2).assign(action=labels, **{feature: [1, 2]}, **{f"p {a}": 0.5 for a in labels})
    log.to_csv(path := tmp_path / "it's.csv")
    columns = {"features": [feature], "propensity": None, "logging_probs": "p {action}"}
    rows = read(path, make_config(columns))
    assert (list(rows["action"]), list(rows[feature])) == (labels, [1, 2])


def test_sql_reads_no_file(tmp_path):
    (secret := tmp_path / "secret.csv").write_text("a\n1\n")
    with pytest.raises(ConfigError, match="disabled"):
        read(make_log(), make_config({"weight": f"(select a from read_csv('{secret}'))"}))


def test_config_faults_come_together_with_the_nearest_name():
    columns = {"propensity": "propensty", "weight": "1; select 2", "predictions": "q_{action}"}
    policies = {
        "a": {"sql": "if(rsk > 1, 'call', 'none')"},
        "b": {"prob": "random()"},
        "c": {"prob": "avg(risk)"},
    }
    with pytest.raises(ConfigError) as caught:
        read(make_log(), make_config(columns, policies=policies))
    for said in (
        "mean 'propensity'",
        "mean 'risk'",
        "columns.weight",
        "'q_call'",
        "b.prob",
        "c.prob",
    ):
        assert said in str(caught.value)


def test_an_expression_that_fails_on_a_row_is_the_configs_fault():
    with pytest.raises(ConfigError, match="try_cast"):
        read(make_log(), make_config({"weight": "plan::int"}))


def test_an_id_is_no_action():
    assert "as an id would" in refusal(make_log(200), make_config({"action": "id"}))
    assert "limit of 500" in refusal(make_log(600), make_config(segments=["id"]))
