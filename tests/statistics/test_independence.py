"""Clusters found from the data, days as clusters, and carry-over."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from worlds.one_step import repeated_users
from worlds.traps.carry_over import fees, hours, reminders, tiles, visits
from worlds.traps.columns import callers, scripts
from worlds.traps.independence import WORLDS, days, fatigue, split_by_user

import wouldbe
from wouldbe.config import load_config
from wouldbe.inference.groups import Membership
from wouldbe.logs import open_log
from wouldbe.logs.store import ingest, open_snapshot
from wouldbe.validation import validate
from wouldbe.validation.independence import search


def world(name, seed=0):
    return WORLDS[name](seed, None)


def judge(case, **settings):
    return wouldbe.evaluate(case.log, case.config | settings).policies["candidate"]


def codes(policy):
    return {reason.code for reason in policy.reasons}


def found(log, config):
    """The cluster, its number of values, and the other groups."""
    with open_log(log, load_config(config)) as opened:
        tied = validate(opened).log
        clusters = tied.cluster and sum(chunk.cluster[-1] + 1 for chunk in tied.chunks())
        return tied.cluster, clusters, list(tied.groups)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("200 undeclared shops, a real gain", "gain_shown"),
        ("one draw for each of 16 undeclared shops", "few_clusters"),
        ("day shocks, a gain on every day", "gain_shown"),
        ("novelty", "gain_faded"),
        ("switchback", "gain_shown"),
        ("switchback, undeclared", "gain_shown"),
        ("carry-over", "carry_over"),
        ("carry-over, users undeclared", "carry_over"),
        ("repeated users, no carry-over", "gain_shown"),
        ("mild fatigue", "carry_over"),
        ("a mild gain, no fatigue", "gain_shown"),
        ("a gain per visit that drives users away", "carry_over"),
        ("a loss per visit that brings users back", "carry_over"),
        ("a gain per visit that brings users back", "gain_shown"),
        ("users who leave whatever the action", "gain_shown"),
        ("one draw for each user, fewer visits", "carry_over"),
        ("one draw for each user, more visits", "gain_shown"),
        ("one draw for each user, as many visits", "gain_shown"),
        ("fatigue outside a Markov state", "not_markov"),
        ("a Markov state, no fatigue", "gain_shown"),
    ],
)
def test_the_reason_that_decides(name, code):
    assert judge(world(name)).reasons[0].code == code


def test_only_the_users_are_clusters_and_each_guest_stands_alone():
    log, config, *_ = world("columns that are no clusters")
    guests = (log.user_id == "guest").sum()
    assert found(log, config) == ("user_id", log.user_id.nunique() - 1 + guests, [])


def test_a_found_cluster_travels_with_a_pickled_log(tmp_path):
    log, config, *_ = world("columns that are no clusters")
    log.to_parquet(path := tmp_path / "log.parquet")
    config, home = load_config(config | {"logs": str(path)}), tmp_path / "home"
    with open_snapshot(config, home, ingest(config, home)) as opened:
        tied = validate(opened).log
        with pickle.loads(pickle.dumps(tied)) as copy:
            assert copy.cluster == "user_id"
            np.testing.assert_array_equal(next(copy.chunks()).cluster, next(tied.chunks()).cluster)


def test_ids_with_gaps_are_found_in_a_thinned_log(monkeypatch):
    monkeypatch.setattr(search, "MAX_ROWS", 4000)
    log, config, *_ = world("200 undeclared shops")
    log["filiale"] = log.filiale.where(log.index >= 500)
    assert found(log, config) == ("filiale", 700, [])


@pytest.mark.parametrize("settings", [{"segments": ["filiale"]}, {"independent": True}])
def test_a_stratum_or_the_users_word_ends_the_search(settings):
    log, config, *_ = world("12 undeclared shops")
    assert found(log, config) == (None, None, ["filiale"])
    assert found(log, config | settings) == (None, None, [])


def test_a_shop_is_found_across_episodes_and_their_state_is_not():
    log, config, *_ = world("200 undeclared shops")
    first = log.assign(episode=log.index, step=0, state=log.filiale)
    steps = pd.concat([first, first.assign(step=1, state=-1, action=log.action.to_numpy()[::-1])])
    config["columns"] |= {"episode": "episode", "step": "step"}
    assert found(steps, config | {"estimators": "all"}) == ("filiale", 200, [])


def test_the_interval_takes_in_students_over_the_days():
    case = world("day shocks", seed=1)
    log, policy = case.log, judge(case)
    means = log.groupby([log["at"].dt.date, "action"]).reward.mean().unstack()
    daily = (means.new - means.old) / 2
    gain, by_row = (each.metrics["reward"].gain for each in (policy, judge(case, independent=True)))
    expected = stats.ttest_1samp(daily, 0).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(tuple(expected), abs=0.005)
    assert gain.se == by_row.se
    assert by_row.low > 0 > gain.low
    assert "few_clusters" in codes(policy)
    assert policy.pilot_plan is None
    assert "The gain over time" in wouldbe.evaluate(log, case.config).to_html()
    rows = policy.tables["gain_over_time"].rows
    assert [row["day"] for row in rows] == list(map(str, daily.index))
    assert [row["gain"] for row in rows] == pytest.approx(list(daily), abs=0.01)


@pytest.mark.parametrize("cluster", ["page", None])
def test_rows_of_one_time_take_from_each_other(cluster):
    assert codes(judge(tiles(0, None, steals=0.12, cluster=cluster))) == {"carry_over"}
    assert judge(tiles(0, None, steals=0, cluster=cluster)).verdict == "launch"


def test_chance_ties_make_no_cluster_of_a_column_recorded_afterwards():
    log, config, *_ = days(0, None, mean=0.5, spread=0, count=2)
    log = log.assign(at=log["at"].dt.floor("D"), seconds=np.round(100 * log.reward))
    assert found(log, config) == (None, None, [])


def test_churn_shows_in_whether_a_user_comes_back():
    assert codes(judge(fees(0, None, deters=0.03))) == {"carry_over"}
    assert judge(fees(0, None, deters=0)).verdict == "launch"


def test_a_users_outcome_on_each_row_moves_with_later_actions_too():
    assert codes(judge(reminders(1, None, annoys=0.033))) == {"carry_over"}
    assert judge(reminders(1, None, annoys=0)).verdict == "launch"


def test_carry_over_is_sized_whatever_the_order_of_the_file():
    case = fatigue(0, None, cost=0.3, mapped="cluster")
    del case.config["columns"]["time"]
    policy = judge(case._replace(log=case.log.sort_values(["action", "reward"])))
    shift = policy.reasons[0].message.split("about ")[1].split(",")[0].replace("−", "-")
    assert float(shift) == pytest.approx(-0.3 * 3.5 / 2, abs=0.1)


@pytest.mark.parametrize(
    "name", ["a gain per visit that drives users away", "one draw for each user, fewer visits"]
)
def test_lost_visits_are_sized_without_times(name):
    case = world(name)
    case.config["columns"].pop("time", None)
    [reason] = judge(case._replace(log=case.log.sort_values(["action", "reward"]))).reasons
    gain = float(reason.message.split("is about ")[1].split()[0].replace("−", "-"))
    assert gain == pytest.approx(
        case.improvement * case.log.user.nunique() / len(case.log), abs=0.12
    )


def test_a_small_arm_that_missed_the_heaviest_users_has_lost_no_visits():
    rng, case = np.random.default_rng(0), world("one draw for each user, as many visits")
    visits = 1 + np.arange(800) % 3 + 30 * (np.arange(800) >= 780)
    user = np.repeat(np.arange(800), visits)
    treated = user < 80
    log = pd.DataFrame({"user": user, "reward": rng.normal(3 + 0.6 * treated)})
    log = log.assign(action=np.where(treated, "new", "old"), p=np.where(treated, 0.1, 0.9))
    assert codes(judge(case._replace(log=log))) == {"gain_shown"}


def test_a_ratio_is_judged_by_the_visit():
    case = world("one draw for each user, fewer visits")
    case.config["metrics"]["reward"]["per"] = "1"
    assert judge(case).verdict == "launch"


@pytest.mark.parametrize(("visits", "code"), [(1.5, "carry_over"), (4.5, "gain_shown")])
def test_only_wrong_propensities_are_blamed_for_an_arms_share_of_visits(visits, code):
    case = split_by_user(0, None, effect=0.2, visits=visits)
    assert codes(judge(case)) == {code}
    case.log["p"] = np.where(case.log.action == "new", 0.455, 0.545)
    assert "excess_weight" in codes(judge(case))


def test_a_logger_that_follows_each_users_past_shows_no_carry_over():
    rng, users, visits = np.random.default_rng(0), 2000, []
    taste, chance = rng.normal(0.4, 1, users), np.full(users, 0.5)
    for visit in range(6):
        treated = rng.random(users) < chance
        reward = taste * treated + rng.normal(size=users)
        columns = {"user": range(users), "at": pd.Timestamp(2026, 5, 1 + visit), "reward": reward}
        columns |= {"action": np.where(treated, "new", "old")}
        visits.append(pd.DataFrame(columns | {"p": np.where(treated, chance, 1 - chance)}))
        chance = np.where(treated, np.where(reward > 0, 0.8, 0.2), chance)
    case = world("carry-over")._replace(log=pd.concat(visits))
    assert "carry_over" not in codes(judge(case))


def test_groups_of_rare_terms_seldom_seem_to_differ():
    rng = np.random.default_rng(0)
    group = rng.zipf(1.5, 3000) % 40
    draws = (rng.random(3000) < 0.01 for _ in range(1000))
    p_values = np.array([Membership.of(group).sums(each - each.mean()).p_value for each in draws])
    assert np.mean(p_values < 0.005) <= 0.01


def test_the_sums_of_two_chunks_add_up():
    group, terms = np.array([7, 9, 7, 12, 9]), np.array([1.0, -2, 3, -1, -1])
    both = Membership.of(group[:2]).sums(terms[:2]) + Membership.of(group[2:]).sums(terms[2:])
    assert (both.groups.tolist(), both.totals.tolist()) == ([7, 9, 12], [4, -3, -1])
    assert both.squares.tolist() == [10, 5, 1]


def test_a_column_that_marks_the_buyers_is_no_cluster():
    log, config, *_ = world("12 undeclared shops")
    rng = np.random.default_rng(0)
    items = (rng.random(len(log)) < 0.05) * rng.integers(1, 30, len(log))
    assert found(log.assign(filiale=items, reward=items**2), config) == (None, None, [])


def test_repeated_users_are_found_under_a_logger_that_reads_their_features():
    for seed in range(4):
        assert found(*repeated_users(seed, declared=False)[:2])[:2] == ("user_id", 150)


@pytest.mark.parametrize("kind", ["ratio", "slates", "episodes", "continuous", "trained"])
def test_every_kind_of_gain_is_widened_by_its_days(kind):
    case = days(0, None, mean=0, spread=1)
    log, config = case.log.assign(unit=case.log.index, step=0, one=1), case.config
    config["estimators"] = "all"
    if kind == "ratio":
        config["metrics"]["reward"]["per"] = "one"
    elif kind == "trained":
        config["policies"]["candidate"]["trained_until"] = "2026-05-06"
    elif kind == "continuous":
        dose = (log.action == "new") + np.random.default_rng(0).random(len(log))
        log, config["policies"] = log.assign(action=dose), {"candidate": {"sql": "1.5"}}
        config["columns"] = {"action": "action", "density": "p", "time": "at"}
    else:
        keys = ("slate", "position") if kind == "slates" else ("episode", "step")
        config["columns"] |= dict(zip(keys, ("unit", "step"), strict=True))
    case = case._replace(log=log)
    by_day, by_row = (
        judge(case, independent=each).metrics["reward"].gain for each in (False, True)
    )
    assert by_day.high - by_day.low > 1.3 * (by_row.high - by_row.low)


def shift_in(policy):
    [message] = (reason.message for reason in policy.reasons if reason.code == "carry_over")
    return message, float(re.search(r"by about (\S+),", message)[1].replace("−", "-"))


@pytest.mark.parametrize(("cluster", "rows"), [("user", 3), ("visit", 3), ("store", 1)])
def test_a_users_earlier_draws_count_once_whatever_the_cluster(cluster, rows):
    message, shift = shift_in(judge(visits(7, None, 0.17, cluster, rows)))
    assert "for the same 'user'" in message
    assert shift == pytest.approx(-2 * 0.17, abs=0.12)


@pytest.mark.parametrize(("now", "next_hour"), [(0.3, -0.35), (-0.25, 0.35)])
def test_a_switchback_is_tested_for_what_one_period_leaves_to_the_next(now, next_hour):
    message, shift = shift_in(judge(hours(7, None, now, next_hour)))
    assert "the actions of the periods before" in message
    assert shift == pytest.approx(next_hour, abs=0.12)


def test_midnight_does_not_divide_a_log_of_a_few_hours():
    case = hours(0, None, 0.5, 0)
    at = pd.Timestamp("2026-05-04 22:00") + pd.to_timedelta(np.arange(len(case.log)) * 2, "s")
    log = case.log.assign(at=at, action=np.tile(["on", "off"], len(at) // 2))
    log["reward"] = np.random.default_rng(0).normal((log.action == "on") * (2 - (at.day == 5)))
    columns = case.config["columns"] | {"cluster": None}
    assert judge(case._replace(log=log.drop(columns="hour")), columns=columns).verdict == "launch"


@pytest.mark.parametrize("blank", [None, "nobody"])
def test_a_column_that_is_blank_for_the_hold_out_is_no_cluster(blank):
    assert found(*callers(0, None, blank)[:2]) == (None, None, [])


def test_totals_stay_those_of_the_declared_cluster():
    policy = judge(scripts(0, None))
    assert "undeclared_cluster" in codes(policy)
    assert policy.metrics["reward"].gain.estimate == pytest.approx(-0.3, abs=0.15)


def test_totals_that_the_config_asks_for_need_no_test_of_the_rows():
    rng = np.random.default_rng(3)
    store = np.repeat(np.arange(100), rng.integers(5, 60, 100))
    is_new = store % 2 == 0
    columns = {"action": np.where(is_new, "on", "off"), "reward": rng.normal(10 + 0.3 * is_new)}
    case = hours(0, None, 0, 0)._replace(log=pd.DataFrame({"store": store, "p": 0.5, **columns}))
    case.config["columns"] = {"action": "action", "propensity": "p", "cluster": "store"}
    assert judge(case).verdict == "launch"
    in_totals = {"reward": {"column": "reward", "total": True}}
    assert codes(judge(case, metrics=in_totals)) == {"carry_over"}
