from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from wouldbe.validation import judge as module
from wouldbe.validation.judge import Finding, judge


def test_each_failing_finding_is_a_check_and_a_sound_name_is_one():
    findings = [
        Finding("candidates", 2, "a is bad", policy="a"),
        Finding("candidates", 0, "b is bad", policy="b"),
        Finding("candidates", 1, "c is bad", policy="c"),
        Finding("outcomes", 0, "bad", "fine"),
        Finding("outcomes", 0, "bad", "fine"),
    ]
    assert [(c.status, c.message, c.policy) for c in judge("rows", findings)] == [
        ("fail", "a is bad", "a"),
        ("fail", "c is bad", "c"),
        ("pass", "fine", None),
    ]


def test_the_graver_expectation_counts_from_any_thread():
    def outcome(finding):
        [check] = judge("rows", [Finding(*finding, "")])
        return check.status, check.blocks_launch

    cases = {
        ("reward_fan_out", 0.001): ("warn", False),
        ("reward_fan_out", float("inf")): ("fail", False),
        ("reward_orphans", 0.1): ("warn", False),
        ("reward_orphans", 0.9): ("warn", True),
        ("reward_orphans", float("nan")): ("skipped", False),
    }
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, cases)) == list(cases.values())


def test_an_exception_in_great_expectations_is_not_the_users_fault(monkeypatch):
    run = module.run_expectations
    monkeypatch.setattr(
        module, "run_expectations", lambda rules, _, detail: run(rules, pd.DataFrame(), detail)
    )
    with pytest.raises(RuntimeError, match="could not run"):
        judge("rows", [Finding("outcomes", 0.123, "bad")])
