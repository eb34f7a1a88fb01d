from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from wouldbe.validation import gx, suite
from wouldbe.validation.suite import FEED, ROWS, Finding


def test_each_failing_finding_is_a_check_and_a_sound_name_is_one():
    findings = [
        Finding("candidates", {"probability": 2}, "a is bad", policy="a"),
        Finding("candidates", {"probability": 1}, "b is bad", policy="b"),
        Finding("candidates", {"rows_missing_a_value": 1}, "c is bad", policy="c"),
        Finding("propensities", {"propensity": 0.1, "probability": 0.9}, "bad", "fine"),
        Finding("propensities", {"propensity": 0.2}, "bad", "fine"),
    ]
    checks, result = ROWS.run(findings)
    assert [(c.status, c.message, c.policy) for c in checks] == [
        ("fail", "a is bad", "a"),
        ("fail", "c is bad", "c"),
        ("pass", "fine", None),
    ]
    assert observed(result) == {"probability": 2, "rows_missing_a_value": 1, "propensity": 0.1}


def observed(result):
    return {
        each["expectation_config"]["kwargs"]["column"]: each["result"]["observed_value"]
        for each in result["results"]
    }


def test_the_graver_expectation_counts_from_any_thread():
    def outcome(case):
        [check] = FEED.run([Finding("check", dict([case]), "")]).checks
        return check.status, check.blocks_launch

    cases = {
        ("share_copied", 0.001): ("warn", False),
        ("share_copied", 0.011): ("fail", False),
        ("share_orphaned", 0.5): ("warn", False),
        ("share_orphaned", 0.9): ("warn", True),
        ("share_orphaned", float("nan")): ("skipped", False),
    }
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, cases)) == list(cases.values())


def test_an_exception_in_great_expectations_is_not_the_users_fault(monkeypatch):
    monkeypatch.setattr(suite, "run_suite", lambda rules, _: gx.run_suite(rules, pd.DataFrame()))
    with pytest.raises(RuntimeError, match="could not run"):
        ROWS.run([Finding("propensities", {"propensity": 0.123}, "bad")])
