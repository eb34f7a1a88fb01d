"""Effects that reach a user's later slates, episodes and periods, and gains that do not last."""

import numpy as np
import pandas as pd
import pytest
from kit import codes
from worlds.traps import returning, switchbacks
from worlds.traps.counting import platforms

import wouldbe
from wouldbe.inference.visits import Visits
from wouldbe.kinds.pasts import Draws
from wouldbe.kinds.periods import previous_in_lane
from wouldbe.logs import log as logs

WORLDS = returning.WORLDS | switchbacks.WORLDS


def judge(case):
    return wouldbe.evaluate(case.log, case.config).policies["candidate"]


def figure(policy):
    return float(policy.reasons[0].message.split("about ")[1].split(",")[0].replace("−", "-"))


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("slates that tire, users undeclared", "carry_over"),
        ("slates that repel", "carry_over"),
        ("slates that do neither", "gain_shown"),
        ("episodes that do not tire", "gain_shown"),
        ("cities whose hours stand alone", "gain_shown"),
        ("sessions that repel", "carry_over"),
        ("sessions that repel, in totals", "beyond_the_totals"),
        ("sessions that do not repel, in totals", "gain_shown"),
        ("complaints that build with each send", "carry_over"),
        ("a cohort that cools, and a small cost", "gain_shown"),
        ("a saving that late orders would outweigh", "unripe_outcomes"),
        ("cities whose hours borrow from the next eight", "carry_over"),
        ("cities whose hours empty the next", "carry_over"),
        ("cities whose hours empty the next, in totals", "carry_over"),
        ("cities whose hours stand alone, in totals", "gain_shown"),
        ("cities on a rota", "fixed_rota"),
        ("riders who do not", "gain_shown"),
        ("a novelty for each newcomer", "gain_faded"),
        ("a novelty for each newcomer, in totals", "gain_faded"),
        ("a gain on the first visit alone", "gain_shown"),
        ("a gain on the first visit alone, in totals", "gain_shown"),
        ("totals, and a guardrail that breaks late", "gain_faded"),
        ("totals that turn in a test of 12 days", "gain_faded"),
        ("totals that last", "gain_shown"),
    ],
)
def test_the_reason_that_decides(name, code):
    assert codes(judge(WORLDS[name](0, None)))[0] == code


@pytest.mark.parametrize(
    ("name", "shift"),
    [
        ("slates that tire", -1.4),  # 2 rewards × 0.15 × 2 draws × about 2.4 earlier visits
        ("episodes that tire", -1.4),
        ("cities whose hours borrow from the next", -0.4),
        ("cities whose hours borrow, a row for each", -0.4),
        ("riders who borrow from their next ride", -0.7 * 5 / 6),
    ],
)
def test_carry_over_is_sized_across_chunks(name, shift, monkeypatch):
    monkeypatch.setattr(logs, "CHUNK_ROWS", 4000)
    policy = judge(WORLDS[name](0, None))
    assert codes(policy)[0] == "carry_over"
    assert figure(policy) == pytest.approx(shift, rel=0.35)


def untidy(name):
    case = WORLDS["cities whose hours borrow from the next"](0, None)
    log, rng = case.log, np.random.default_rng(0)
    if name == "late stamps":
        log["at"] += pd.to_timedelta(rng.integers(600, size=len(log)), unit="s")
    elif name == "some cities missing":
        log["city"] = log["city"].mask(rng.random(len(log)) < 0.02)
    else:
        case.config["policies"]["candidate"] = {"learn": "tree"}
        case.config["columns"]["features"] = ["city"]
    return case


@pytest.mark.parametrize("name", ["late stamps", "some cities missing", "a learned policy"])
def test_periods_need_not_be_tidy(name):
    assert figure(judge(untidy(name))) == pytest.approx(-0.4, rel=0.35)


def test_totals_need_the_periods_without_a_row():
    assert (
        codes(judge(switchbacks.cities(0, None, now=3, total=True, rows=1.5)))[0] == "empty_periods"
    )


def test_the_sessions_of_users_are_no_periods():
    case = WORLDS["sessions that do not repel, in totals"](0, None)
    assert judge(case._replace(log=case.log.sample(frac=0.7, random_state=0))).verdict == "launch"


def test_late_recounts_are_no_metrics_of_the_result():
    assert list(judge(WORLDS["totals that last"](1, None)).metrics) == [
        "reward",
        "wait",
        "reward per decision",
    ]


def test_a_silent_action_is_found_where_shares_are_logged_as_propensities():
    log, config, *_ = platforms(0, None, -0.05, untracked="old")
    del config["arms"]
    config["columns"]["propensity"] = "0.5"
    assert codes(wouldbe.evaluate(log, config).policies["candidate"]) == ["silent_arm"]


def test_no_doubt_about_a_guardrail_holds_back_a_reject():
    case = returning.complaints(0, None, builds=0.01)
    assert codes(judge(case))[0] == "carry_over"
    case.log["reward"] *= -1
    assert judge(case).verdict == "reject"


def test_each_memory_of_two_users():
    user, draws = np.array([0, 1, 0, 0]), Draws(np.ones(4), np.array([1000.0, 1, 10, 100]))
    visits = Visits.of(user, np.array([3, 1, 1, 2]), np.arange(4))
    memories = "all", "last", "number", "others", "most"
    assert [draws.recalled(each, user, visits).tolist() for each in memories] == [
        [110, 0, 0, 10],
        [100, 0, 0, 10],
        [2, 0, 0, 1],
        [110, 0, 1100, 1010],
        [1, 0, 0, 0],
    ]


@pytest.mark.parametrize("seed", range(5))
def test_visits_agree_with_all_pairs_of_rows(seed):
    rng = np.random.default_rng(seed)
    (user, time), values = rng.integers(8, size=(2, 40)), rng.normal(size=40)
    visits = Visits.of(user, time, np.arange(40))
    is_past = (user[:, None] == user) & (time[:, None] >= time) & ~np.eye(40, dtype=bool)
    np.testing.assert_allclose(visits.earlier(values), is_past @ values, atol=1e-12)
    later = np.flatnonzero(~visits.is_first)
    assert is_past[later, visits.previous[later]].all()
    for is_end, end in ((visits.is_first, min), (visits.is_last, max)):
        assert sorted(user[is_end]) == sorted(set(user))
        assert list(time[is_end]) == [end(time[user == each]) for each in user[is_end]]


def test_periods_follow_one_another_within_a_lane():
    previous = previous_in_lane(np.array([0, 0, 1, 1]), np.array([5, 0, 0, 5]))
    assert previous.tolist() == [1, -1, -1, 2]
