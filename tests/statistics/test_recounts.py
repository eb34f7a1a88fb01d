"""Outcomes that are logged more than once, or not at all for one arm."""

import numpy as np
import pandas as pd
import pytest
from kit import codes, holds
from worlds.traps.counting import balances, order_lines, page_views, platforms, raters, spend_so_far

import wouldbe
from wouldbe.config import load_config
from wouldbe.logs import open_log
from wouldbe.util.private import conceal
from wouldbe.validation import validate


def judge(case, **settings):
    config = case.config | {"estimators": ["dr"]} | settings
    return wouldbe.evaluate(case.log, config).policies["candidate"]


def validated(log, config):
    with open_log(log, load_config(config)) as opened:
        return validate(opened)


def warnings(log, config):
    checks = validated(log, config).checks
    return [c for c in checks if c.name in ("repeated_outcome", "silent_arm")]


@pytest.mark.parametrize("by", ["session", "day"])
def test_a_sessions_spend_on_each_page_is_counted_as_if_it_stood_on_one(by):
    repeated, clean = (
        judge(page_views(0, None, -0.15, repeats, by, total=True)) for repeats in (True, False)
    )
    assert (codes(repeated)[0], clean.verdict) == ("repeated_outcome", "reject")
    once, true = repeated.metrics["spend counted once"].gain, clean.metrics["spend"].gain
    assert (once.estimate, once.se) == pytest.approx((true.estimate, true.se))


def test_a_running_total_is_counted_by_its_rises():
    episodes, users = judge(balances(0, None, -1.6)), judge(spend_so_far(0, None, -1.6))
    assert codes(episodes)[0] == codes(users)[0] == "repeated_outcome"
    assert holds(episodes.metrics["paid by its rises"].gain, -0.3)
    assert holds(users.metrics["spend by its rises"].gain, -0.6 / 4)


def test_rewards_that_only_resemble_a_running_total_pass():
    log, config, *_ = balances(0, None, 0, is_running=False, count=300)
    at_the_end = log["paid"] * (log["step"] == 3)
    fee = 10 + log["episode"] % 7 + (log["step"] > 1) * np.take([1, -1, 0], log["episode"] % 3)
    for paid in (at_the_end, 1 + at_the_end, fee):
        assert not warnings(log.assign(paid=paid), config)


def test_a_copy_of_the_outcome_is_no_session():
    log, config, *_ = page_views(0, None, 0, repeats=False, users=1000)
    log["spend"] = (log["spend"] > 0) * (10 + log["user"])  # each user's own price
    assert not warnings(log.assign(cents=100 * log["spend"], paid=1 * (log["spend"] > 0)), config)


def test_an_untracked_platform_holds_back_only_the_verdict_that_rests_on_it():
    case = platforms(0, None, 0.1, untracked="new")
    policy = judge(case)
    assert (policy.verdict, codes(policy)) == ("pilot", ["silent_arm"])
    assert holds(policy.metrics["spend where tracked"].gain, 0.7 * 0.01)
    assert judge(case, accept={"silent_arm": "It crashes there."}).verdict == "reject"
    assert judge(platforms(0, None, 1.5, untracked="new", rows=5000)).verdict == "launch"


def test_the_silent_value_is_text_that_only_its_owner_sees():
    log, config, *_ = platforms(0, None, 0, untracked="new", rows=3000)
    for label in ("o'clock\"; --", None):
        [check] = warnings(log.replace({"platform": {"app": label}}), config)
        assert conceal(check.message).startswith("For one value of 'platform', 'new' has no")


def test_a_step_that_only_one_arm_requires_is_no_silence():
    log, config, *_ = platforms(0, None, 0, rows=5000)
    opens = np.random.default_rng(1).random(len(log)) < 0.2
    is_needed = (log["arm"] == "new") & (log["spend"] > 0)
    opens |= (log["arm"] == "new") & (log["platform"] == "app")
    assert not warnings(log.assign(opened=opens | is_needed), config)


def test_copies_of_a_row_are_found_by_an_id_that_is_not_mapped():
    policy = judge(order_lines(0, None, 0))
    assert codes(policy)[0] == "repeated_outcome"
    assert holds(policy.metrics["spend counted once"].gain, 0)


def test_a_mean_of_events_is_also_judged_without_the_decisions_that_have_none(tmp_path):
    policy = judge(raters(0, tmp_path, -0.5))
    assert (policy.verdict, codes(policy)) == ("pilot", ["mean_of_events"])
    assert holds(policy.metrics["rating among events"].gain, -0.5)
    assert "`per: rated <> 0`" in policy.reasons[0].message
    assert judge(raters(0, tmp_path, -0.5, per="rated <> 0")).verdict == "reject"
    assert judge(raters(0, tmp_path, -0.5, per=1)).verdict == "launch"


def test_a_mean_of_events_is_recounted_under_the_arms_mixture_too(tmp_path):
    log, config, *_ = raters(0, tmp_path, -0.5)
    config["columns"] |= {"arm": "arm", "action": "form"}
    config |= {"policies": {arm: {"always": f"{arm} form"} for arm in ("old", "new")}}
    config |= {"baseline": "old"}
    result = wouldbe.evaluate(log.assign(form=log["arm"] + " form"), config)
    assert "mixture, so" in next(each.message for each in result.checks if each.name == "arms")
    assert codes(result.policies["new"]) == ["mean_of_events"]


def test_a_label_that_the_rewards_hold_in_another_form_blocks(tmp_path):
    log, config, *_ = raters(0, tmp_path, 0, rows=500)
    events = pd.read_parquet(path := config["rewards"]["source"])
    events.assign(kind=np.where(events["stars"] > 4, "order", "Refund")).to_parquet(path)
    for label, blocks in (("refunded", True), ("chargeback", False)):
        config["rewards"]["columns"]["returned"] = {"column": f"(kind = '{label}')::int"}
        [check] = (c for c in validated(log, config).checks if c.name == "sql_labels")
        assert (check.status, check.blocks_launch) == ("warn", blocks)
