import json

import numpy as np
import pandas as pd
import pytest
from logs.samples import ACTIONS, checks_of, first_chunk, make_config, make_log, read, refusal

from wouldbe import ConfigError, DataError
from wouldbe.logs import open_log
from wouldbe.validation.stages import validate_rows

EVERYTHING = make_config(
    {
        "logging_probs": "p_{action}",
        "predictions": "q_{action}",
        "eligible": "can_{action}",
        "weight": "w",
        "time": "at",
        "id": "id",
    },
    actions=ACTIONS,
    metrics={"value": {"column": "reward", "bounds": [-9, 9]}},
    policies={"m": {"column": "pick"}, "s": {"probs": "t_{action}"}, "p": {"prob": "chance"}},
)
FAULTS = [
    ("propensities", "propensity", 50),
    ("propensities", "propensity", -1.4),
    ("propensities", "propensity", 0),
    ("propensities", "propensity", np.nan),
    ("logging_distribution", "propensity", 0.3),
    ("logging_distribution", "p_none", 0.4),
    ("outcomes", "reward", np.inf),
    ("outcomes", "reward", "n.d."),
    ("outcomes", "reward", 10),
    ("actions", "action", "fax"),
    ("actions", "action", None),
    ("features", "risk", -np.inf),
    ("features", "risk", "high"),
    ("predictions", "q_email", np.nan),
    ("weights", "w", 0),
    ("times", "at", "soon"),
    ("ids", "id", None),
    ("eligibility", "can_call", False),
    ("eligibility", "can_none", "maybe"),
    ("candidates", "pick", None),
    ("candidates", "pick", "fax"),
    ("candidates", "t_call", 0.5),
    ("candidates", "chance", 1.1),
]


def full_log(*changes):
    log = make_log().assign(action="call", w=1, pick="none", chance=0)
    for action, p in zip(ACTIONS, [0.25, 0.25, 0.5], strict=True):
        log = log.assign(
            **{f"p_{action}": p, f"t_{action}": p, f"q_{action}": 1, f"can_{action}": True}
        )
    for row, column, value in changes:
        log[column] = log[column].astype(object)
        log.loc[row, column] = value
    return log


def failures(log, config=EVERYTHING):
    with pytest.raises(DataError) as caught:
        read(log, config)
    return [check for check in caught.value.checks if check.status == "fail"]


def test_a_sound_log_passes():
    assert checks_of(full_log(), EVERYTHING) == {}


@pytest.mark.parametrize(("name", "column", "value"), FAULTS)
def test_each_fault_is_refused_once_by_row(name, column, value):
    [check] = failures(full_log((6, column, value)))
    assert check.name == name
    assert "on 1 row: row 7 of the DataFrame" in check.message


def test_faults_come_all_at_once_with_their_values():
    checks = failures(full_log((0, "propensity", 50), (1, "reward", "oops"), (2, "pick", None)))
    assert [check.policy for check in checks] == [None, None, "m"]
    assert (
        "'reward' is not a finite number on 1 row: row 2 of the DataFrame ('oops')"
        in checks[1].message
    )


def test_repeats_are_dropped_and_counted_only_by_id():
    log = pd.concat([make_log(), make_log()[:4]])
    assert len(read(log)) == 64
    assert len(read(log, make_config({"id": "id"}))) == 60
    assert checks_of(log, make_config({"id": "id"}))["repeats"].message.startswith("4 rows")


def test_conflicting_repeats_are_refused():
    log = pd.concat([make_log(), make_log()[2:3].assign(reward=7)])
    said = refusal(log, make_config({"id": "id"}))
    assert "row 3 of the DataFrame and row 61 of the DataFrame (in 'reward')" in said


@pytest.mark.parametrize(
    ("steps", "teams", "said"),
    [
        ([0, 1, 3], "xxx", "skip"),
        ([0, 1, 1], "xxx", "repeat"),
        ([1, 2, 3], "xxx", "beginning"),
        ([0, 1, 2], "xxy", "span"),
    ],
)
def test_a_broken_episode_is_named(steps, teams, said):
    log = make_log(5).assign(ep=list("aabbb"), t=[0, 1, *steps], team=list("xx" + teams))
    [check] = failures(log, make_config({"episode": "ep", "step": "t", "cluster": "team"}))
    assert said in check.message
    assert "b (row 3 of" in check.message


def test_bad_rows_within_the_budget_are_quarantined():
    log = full_log((0, "propensity", 50), (0, "reward", None), (5, "action", "fax"))
    config = EVERYTHING.model_copy(update={"bad_rows": 0.05})
    with open_log(log, config) as opened:
        kept, runs = validate_rows(opened)
        [check] = [check for run in runs for check in run.checks if check.status != "pass"]
        assert (opened.rows, kept.rows, kept.action_counts["call"]) == (60, 58, 58)
    assert check.message.startswith("2 of 60 rows")
    assert len(failures(log, EVERYTHING.model_copy(update={"bad_rows": 0.01}))) == 3


def test_quarantine_takes_the_whole_episode():
    log = make_log().assign(ep=lambda log: log["id"] // 3, t=lambda log: log["id"] % 3)
    log.loc[4, "reward"] = np.nan
    assert len(read(log.drop(10), make_config({"episode": "ep", "step": "t"}, bad_rows=0.1))) == 54


def test_a_teams_own_suite(tmp_path):
    def config(column, most, severity):
        kwargs = {"column": column, "max_value": most}
        rule = {
            "type": "expect_column_values_to_be_between",
            "kwargs": kwargs,
            "severity": severity,
        }
        (tmp_path / "ours.json").write_text(json.dumps({"name": "ours", "expectations": [rule]}))
        return make_config(suites=["ours.json"], folder=tmp_path)

    assert checks_of(make_log(), config("id", 59, "critical")) == {}
    assert checks_of(make_log(), config("id", 58, "warning"))["suite ours"].status == "warn"
    assert "row 60 of" in refusal(make_log(), config("id", 58, "critical"))
    with pytest.raises(ConfigError, match="nowhere"):
        read(make_log(), config("nowhere", 1, "critical"))


def test_a_policys_own_file_is_joined_by_id(tmp_path):
    log, path = make_log(), tmp_path / "picks.csv"
    picks = pd.DataFrame({"id": log["id"], "pick": log["action"]})[::-1]
    config = make_config({"id": "id"}, policies={"m": {"column": "pick", "file": str(path)}})
    picks.to_csv(path)
    assert list(first_chunk(log, config).choices["m"]) == list(log["action"])
    pd.concat([picks.drop(3), picks[:1].assign(pick="fax")]).to_csv(path)
    absent, twice = failures(log, config)
    assert "picks.csv has no row for the decision on 1 row: row 4" in absent.message
    assert "disagree for the decision on 1 row: row 60" in twice.message


def test_distributions_in_long_form(tmp_path):
    log, path = make_log(2).assign(action=["a", "b"]), tmp_path / "long.parquet"
    long = pd.DataFrame({"id": [1, 0, 0, 1], "action": list("baca"), "p": [0.9, 0.4, 0.6, 0.1]})
    config = make_config(
        {"id": "id", "propensity": None, "logging_probs": "p"},
        logging_file=str(path),
        policies={"m": {"probs": "1 - p", "file": str(path)}},
    )
    long.to_parquet(path)
    chunk = first_chunk(log, config)
    assert chunk.logging.tolist() == [[0.4, 0, 0.6], [0.1, 0.9, 0]]
    assert chunk.propensity.tolist() == [0.4, 0.9]
    np.testing.assert_allclose(chunk.choices["m"], [[0.6, 0, 0.4], [0.9, 0.1, 0]])
    long.assign(action=list("baaa")).to_parquet(path)
    assert "not a distribution" in refusal(log, config)
