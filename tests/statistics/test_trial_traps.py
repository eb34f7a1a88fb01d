"""Arms with effects of their own, totals against means, and orders credited by user."""

import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from kit import codes, holds
from worlds.traps.columns import hold_out
from worlds.traps.trials import (
    WORLDS,
    cadence,
    no_control,
    pushes,
    ratings,
    redesign,
    second_draw,
    sign_ups,
    tickets,
)

import wouldbe
from wouldbe.config import load_config
from wouldbe.errors import ConfigError
from wouldbe.logs import open_log
from wouldbe.logs.store import ingest, open_snapshot
from wouldbe.report.summary_rows import against
from wouldbe.validation import validate


def judge(case, **metric):
    next(iter(case.config["metrics"].values())).update(metric)
    return wouldbe.evaluate(case.log, case.config).policies["candidate"]


def blocking(case):
    with open_log(case.log, load_config(case.config)) as log:
        return [check.name for check in validate(log).checks if check.blocks_launch]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("an arm that loses by itself", "below_min_gain"),
        ("an arm that gains by itself", "gain_shown"),
        ("an arm that is too slow", "guardrail_broken"),
        ("more contacts, better ratings", "gain_shown"),
        ("more mails, fewer orders", "below_min_gain"),
        ("fewer mails, the same orders", "inconclusive"),
        ("more mails, more orders", "gain_shown"),
        ("a second draw that gathers orders", "reward_attribution"),
        ("a second draw for all", "gain_shown"),
        ("same-day orders with dates", "gain_shown"),
        ("same-day orders in another time zone", "early_rewards"),
        ("orders pulled forward", "unripe_rewards"),
        ("orders added to organic ones", "gain_shown"),
    ],
)
def test_the_verdict_has_the_right_reason(tmp_path, name, code):
    assert codes(judge(WORLDS[name](0, tmp_path)))[0] == code


def test_an_arm_that_only_acts_keeps_the_narrow_interval_of_the_mixture():
    gain = judge(WORLDS["an arm that only acts better"](0, None)).metrics["revenue"].gain
    assert gain.estimate == pytest.approx(0.26, abs=3 * gain.se)
    assert gain.se < 0.025  # by arm it is 0.043


def test_the_config_says_whether_totals_or_means_count():
    unsaid = judge(ratings(0, None, -0.4))
    assert (unsaid.verdict, codes(unsaid)) == ("pilot", ["total_or_mean", "by_totals"])
    assert holds(unsaid.metrics["stars per decision"].gain, -0.4)
    assert holds(unsaid.metrics["stars"].gain, 3.72 * 2.5 / 2 - 4.12)
    assert codes(judge(ratings(0, None, -0.4), per=1)) == ["below_min_gain"]
    assert codes(judge(ratings(0, None, -0.4), total=True)) == ["gain_shown", "by_totals"]
    with pytest.raises(ConfigError, match="without `per`"):
        judge(ratings(0, None, -0.4), total=True, per=1)


def test_a_users_one_outcome_is_also_counted_once():
    case = sign_ups(0, None, -0.02, users=2000)
    policy, rates = judge(case), case.log.groupby("user").first().groupby("arm")["signed"].mean()
    assert codes(policy)[0] == "repeated_outcome"
    once = policy.metrics["signed counted once"].gain
    assert once.estimate == pytest.approx(rates["new"] - rates["old"], abs=0.1 * once.se)


def test_an_episodes_one_outcome_is_counted_once_and_a_reward_for_each_step_is_not():
    policy = judge(tickets(0, None, -0.03, count=1000))
    assert codes(policy)[0] == "repeated_outcome"
    assert holds(policy.metrics["solved counted once"].gain, -0.03 * 2.71)
    case = tickets(0, None, 0, each_step=-1, count=200)
    with open_log(case.log, load_config(case.config)) as log:
        assert list(validate(log).log.config.metrics) == ["solved"]


def test_a_guardrail_must_hold_in_totals_too_unless_the_config_says_which_counts():
    case = pushes(0, None, mute=(0.03, 0.03))
    unsaid = judge(case)
    assert codes(unsaid)[0] == "total_or_mean"
    users = case.log.groupby(["arm", "user"])["muted"].agg(["sum", "size"]).groupby("arm").mean()
    rise = (users["sum"]["new"] - users["sum"]["old"]) / users["size"]["old"]
    assert unsaid.metrics["muted in totals"].gain.estimate == pytest.approx(rise, rel=0.02)
    case.config["metrics"]["muted"] |= {"total": True, "guardrail": 0.005}
    assert codes(judge(case))[0] == "guardrail_broken"


def test_a_gain_in_totals_must_last():
    policy = judge(redesign(0, None, lift=-0.03, novelty=0.5))
    assert codes(policy)[0] == "gain_faded"
    late = policy.reasons[0].message.split("and by ")[1].split()[0].replace("−", "-")
    assert float(late) == pytest.approx(3 * -0.03, abs=0.3)


def test_an_arm_that_beats_only_the_mix_is_not_recommended():
    case = no_control(0, None, -0.4, rows=3000)
    result = wouldbe.evaluate(case.log, case.config)
    assert (result.policies["candidate"].verdict, result.recommendation.policy) == ("launch", None)
    assert "worse in 'score' than 'old'" in result.recommendation.message
    assert against(result) == "the mix of all arms"


def test_a_gain_in_totals_is_stated_for_each_decision():
    case = ratings(0, None, -0.4)
    log = case.log.assign(at=pd.Timestamp("2026-01-01") + pd.to_timedelta(case.log.index % 30, "D"))
    case.config["columns"]["time"], case.config["metrics"]["stars"]["total"] = "at", True
    advice = wouldbe.evaluate(log, case.config).recommendation
    assert "per decision" in advice.message
    assert advice.monthly_gain == pytest.approx(advice.gain.estimate * len(log))


def test_a_planned_trial_keeps_the_choice_of_totals(tmp_path):
    case = WORLDS["fewer mails, the same orders"](0, tmp_path)
    planned = yaml.safe_load(wouldbe.evaluate(case.log, case.config).trial.config)
    assert planned["metrics"] == {"spend": {"column": "spend", "total": True}}
    assert load_config(planned).metrics["spend"].total


def test_each_users_orders_and_costs_count_over_the_same_days(tmp_path):
    log, config, *_ = cadence(0, tmp_path, 0, users=400)
    log["arm"] = np.where(log["action"] == "new", "candidate", "control")
    log.to_parquet(tmp_path / "log.parquet")
    config["columns"]["arm"], config["metrics"]["spend"]["cost"] = "arm", {"new": 2}
    loaded = load_config(config | {"logs": str(tmp_path / "log.parquet")})
    with open_snapshot(loaded, tmp_path / "home", ingest(loaded, tmp_path / "home")) as opened:
        is_ripe = log["at"] <= opened.period.end
        with pickle.loads(pickle.dumps(validate(opened).log)) as read:
            [chunk] = read.chunks()
    orders, ripe = pd.read_parquet(tmp_path / "o.parquet"), log[is_ripe]
    spend = orders[orders["at"] < log["at"][~is_ripe].min()].groupby("user")["amount"].sum()
    net = spend.sub(2 * (ripe["action"] == "new").groupby(ripe["user"]).sum(), fill_value=0)
    usual = ripe[ripe["action"] == "old"].groupby("user").size().mean()
    users = log["user"].to_numpy()[chunk.row_index]
    np.testing.assert_allclose(chunk.outcomes["spend"], net[users] / usual, atol=1e-9)


def test_orders_per_mail_are_not_compared_where_the_arms_space_their_mails(tmp_path):
    case = cadence(0, tmp_path, 0, users=400)
    case.config["metrics"]["spend"] = {"column": "spend", "per": 1}
    assert "reward_attribution" in blocking(case)


def test_a_day_whose_decisions_are_soon_followed_is_no_hole_but_lost_days_are(tmp_path):
    case = second_draw(0, tmp_path, lift=0.02, users=20_000)
    assert blocking(case) == []
    orders = pd.read_parquet(tmp_path / "o.parquet")
    orders[~orders["at"].between("2026-05-10", "2026-05-18")].to_parquet(tmp_path / "o.parquet")
    assert "reward_feed" in blocking(case)


def test_dates_cannot_tell_apart_two_decisions_of_one_day(tmp_path):
    case = WORLDS["same-day orders with dates"](0, tmp_path, users=2000)
    again = case.log.assign(at=case.log["at"] + pd.Timedelta(hours=3))
    again["action"] = np.random.default_rng(0).permutation(again["action"])
    assert blocking(case._replace(log=pd.concat([case.log, again]))) == ["reward_attribution"]


def test_a_repeated_outcome_gives_no_total_for_a_month():
    case = sign_ups(0, None, 0.15, users=1500)
    at = pd.Timestamp("2026-05-04") + pd.to_timedelta(case.log["user"] % 10, "D")
    case.config["columns"]["time"] = "at"
    advice = wouldbe.evaluate(case.log.assign(at=at), case.config).recommendation
    assert (advice.policy, advice.monthly_gain) == ("candidate", None)


def test_a_margin_that_only_the_mix_of_arms_decides_asks_for_the_control():
    log, config, *_ = hold_out(0, None, 0.8)
    results = [
        wouldbe.evaluate(log, config | each)
        for each in ({}, {"baseline": "current"}, {"accept": {"arms": "The mix is what runs."}})
    ]
    reasons = [codes(each.policies["candidate"]) for each in results]
    assert reasons == [["no_control"], ["gain_shown"], ["below_min_gain", "accepted_check"]]


def test_a_guardrails_total_counts_where_propensities_stand_for_the_arms():
    log, config, *_ = pushes(0, None, mute=(0.03, 0.03), users=2000)
    del config["arms"]
    config["columns"]["propensity"] = "0.5"
    assert wouldbe.evaluate(log, config).policies["candidate"].verdict == "launch"
    config["metrics"]["muted"]["total"] = True
    assert codes(wouldbe.evaluate(log, config).policies["candidate"]) == ["carry_over"]


def test_rows_that_were_sampled_within_users_keep_their_own_weights():
    rng = np.random.default_rng(0)
    user = rng.integers(10_000, size=40_000)
    buys = rng.random(len(user)) < 0.05 + 0.04 * (user % 2)
    log = pd.DataFrame({"user": user, "arm": np.where(user % 2, "new", "old"), "spend": 100 * buys})
    log = log.assign(weight=np.where(buys, 1, 10))[buys | (rng.random(len(user)) < 0.1)]
    case = pushes(0, None, mute=(0, 0), users=2)._replace(log=log)
    case.config["columns"]["weight"] = "weight"
    case.config["metrics"] = {"spend": {"column": "spend", "cost": {"new": 5}}}
    assert holds(wouldbe.evaluate(log, case.config).policies["candidate"].metrics["spend"].gain, -1)
