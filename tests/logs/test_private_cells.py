"""Validation's messages quote cells to the log's owner, and to nobody else."""

import json

import numpy as np
import pytest
from logs.samples import ACTIONS, make_config, make_log

from wouldbe import ConfigError
from wouldbe.logs import open_log
from wouldbe.util.private import conceal, reveal
from wouldbe.validation import RefusedLogError, validate

MARK = "secret"
LOG = make_log(600).assign(
    propensity=1 / 3, id=[f"{MARK}{row}" for row in range(600)], plan=f"{MARK} plan"
)
ROW = np.arange(600)
EPISODES = LOG.assign(ep=[f"{MARK}{row // 3}" for row in ROW], t=ROW % 3, cut=ROW == 5)
STEPS = {"episode": "ep", "step": "t"}


def with_cell(column):
    return LOG.assign(**{column: LOG[column].astype(str).mask(ROW == 6, MARK)})


def rule(condition):
    return {"rule": {"sql": f"if({condition}, 'call', 'none')"}}


def check_and_results(log, config, name):
    with open_log(log, config) as opened:
        try:
            outcome = validate(opened)
        except RefusedLogError as refusal:
            outcome = refusal
    check = next(c for c in outcome.checks if c.name == name and c.status != "pass")
    return check, outcome.suite_results


CASES = [
    ("outcomes", with_cell("reward"), make_config(), "on 1 row: row 7 of the DataFrame. Mend"),
    ("quarantine", with_cell("reward"), make_config(bad_rows=0.1), "row 7 of the DataFrame. Mend"),
    ("actions", with_cell("action"), make_config(actions=ACTIONS), "holds other labels, not"),
    ("sequences", EPISODES.drop(4), make_config(STEPS), "'t': row 4 of the DataFrame. Mend"),
    ("truncated", EPISODES, make_config(STEPS | {"truncated": "cut"}), "such as row 4 of the"),
    ("sql_labels", LOG, make_config(policies=rule("plan = 'pro'")), "which no row holds."),
    (
        "sql_labels",
        LOG,
        make_config(policies=rule("plan = 'SECRET PLAN'")),
        "the log's other spelling of it.",
    ),
    (
        "support",
        LOG,
        make_config({"id": "id"}, actions=[*ACTIONS, "fax"], policies={"fax": {"always": "fax"}}),
        "such as row 1 of the DataFrame, row 2",
    ),
]


@pytest.mark.parametrize(("name", "log", "config", "said"), CASES, ids=[case[0] for case in CASES])
def test_a_concealed_message_reads_well_without_the_cells(name, log, config, said):
    check, results = check_and_results(log, config, name)
    assert MARK in reveal(check.message)
    assert said in conceal(check.message)
    assert MARK not in conceal(check.message) + json.dumps(results)


def test_a_features_values_are_private():
    log = make_log(20_000).assign(propensity=1 / 3)
    chance = np.where(log["action"] == "call", 0.45, 0.25)
    log["plan"] = np.where(log["risk"] < chance, f"{MARK} a", f"{MARK} b")
    check, _ = check_and_results(log, make_config({"features": ["plan"]}), "audit_features")
    assert reveal(check.message).startswith(f"Where 'plan' is '{MARK} a', 'call' was drawn")
    assert conceal(check.message).startswith("In one group of values of 'plan', 'call' was drawn")


@pytest.mark.parametrize("kind", ["values", "distinct_values"])
def test_what_a_users_suite_observed_is_private(tmp_path, kind):
    arguments = {"column": "plan", "value_set": ["pro"]}
    expectation = {"type": f"expect_column_{kind}_to_be_in_set", "kwargs": arguments}
    (tmp_path / "ours.json").write_text(json.dumps({"expectations": [expectation]}))
    config = make_config(suites=["ours.json"], folder=tmp_path)
    check, results = check_and_results(LOG, config, "suite ours")
    assert (check.status, results[-1]["success"]) == ("fail", False)
    assert MARK not in conceal(check.message) + json.dumps(results)


def test_the_cell_that_an_expression_fails_on_is_private():
    with pytest.raises(ConfigError) as caught:
        check_and_results(LOG, make_config(metrics={"value": {"column": "plan::double"}}), "")
    assert MARK in reveal(str(caught.value))
    assert MARK not in conceal(str(caught.value))
