from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from logs.samples import START, checks_of, make_config, make_log, read, refusal, row_checks
from worlds.traps import orphans

from wouldbe import ConfigError, evaluate
from wouldbe.logs import open_log

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)
TIMED = {"id": "id", "time": "at"}


def test_the_window_ends_at_the_as_of_date_or_the_last_row():
    log, config = make_log(10), make_config(TIMED, window="3d")
    assert list(read(log, config)["time"].dt.day) == [17, 18, 19]
    assert list(read(log, config, datetime(2025, 3, 13, 12))["time"].dt.day) == [11, 12, 13]
    with open_log(log, config) as opened:
        assert opened.as_of == opened.span[1] == datetime(2025, 3, 19, tzinfo=UTC)
    with pytest.raises(ConfigError, match=r"columns\.time"):
        read(log, make_config(), datetime(2025, 3, 13))


def test_a_stopped_feed_is_said():
    log = make_log(10)
    assert checks_of(log, make_config(TIMED), datetime(2025, 3, 20)) == {}
    late = datetime(2025, 3, 25)
    assert "6.0 days" in checks_of(log, make_config(TIMED), late)["freshness"].message
    assert "feed has stopped" in refusal(log, make_config(TIMED, window="3d"), late)


@pytest.mark.parametrize("stray", ["2099-01-01", "2025-04-01"])
@pytest.mark.parametrize("window", ["3d", None])
def test_a_stray_decision_is_named_and_does_not_move_the_as_of_date(stray, window):
    log, config = make_log(600), make_config(TIMED, window=window)
    last = log["at"].max().tz_localize(UTC)
    log.loc[7, "at"] = pd.Timestamp(stray)
    assert "1 row, such as row 8 of" in checks_of(log, config)["stray_times"].message
    with open_log(log, config) as opened, open_log(log, config, opened.as_of) as rerun:
        assert (opened.as_of, opened.rows) == (last, 180 if window else 600)
        assert rerun.fingerprint == opened.fingerprint


def test_a_stray_event_does_not_ripen_decisions(with_events):
    log = make_log(600)
    events = log[["id", "at"]].assign(amount=1.0)
    events.loc[[4, 9], "at"] = pd.Timestamp("2099-01-01")
    config = with_events(events)
    assert len(read(log, config)) == 540
    checks = checks_of(log, config)
    assert list(checks) == ["stray_times"]
    assert "2 rows, such as row 5 of events.parquet" in checks["stray_times"].message
    assert len(read(log, config, datetime(2099, 1, 1))) == 600


def test_a_feed_that_resumes_after_a_pause_is_no_stray():
    log, config = make_log(600), make_config(TIMED, window="3d")
    log.loc[580:, "at"] += 14 * DAY
    assert (len(read(log, config)), checks_of(log, config)) == (20, {})


def test_the_window_takes_episodes_by_their_start_and_marks_those_it_cuts():
    log = make_log(10).assign(ep=list("aaabbbcccc"), t=[0, 1, 2, 0, 1, 2, 0, 1, 2, 3])
    config = make_config(TIMED | {"episode": "ep", "step": "t"}, window="6d")
    rows = read(log, config, START + 7 * DAY).sort_values("time")
    assert list(rows["step"]) == [0, 1, 2, 0, 1]
    assert list(rows["truncated"]) == [False] * 3 + [True] * 2


@pytest.fixture
def with_events(tmp_path):
    def config(events, reward=None, **keys):
        events.to_parquet(path := tmp_path / "events.parquet")
        columns = {"spend": {"column": "amount", **(reward or {})}}
        rewards = {"source": str(path), "time": "at", "window": "1d", "columns": columns, **keys}
        return make_config(TIMED, rewards=rewards, metrics={"value": {"column": "spend"}})

    return config


def test_events_are_attributed_within_the_window_to_mature_decisions(with_events):
    hours, ids = [1, 5, 30, 23, 49, 3, 73], [0, 0, 0, 1, 2, 99, 3]
    events = pd.DataFrame(
        {"id": ids, "at": START + HOUR * np.array(hours), "amount": 2.0 ** np.arange(7)}
    )
    log = make_log(4, days=4)
    config = with_events(events)
    assert list(read(log, config)["value"]) == [3, 0, 16]
    checks = checks_of(log, config)
    assert checks["late_rewards"].message.startswith("1 of 6 reward events (the first is row 3")
    assert "row 4 of events.parquet" in checks["early_rewards"].message
    assert "row 6 of events.parquet" in checks["reward_orphans"].message
    assert list(read(log, with_events(events, {"aggregate": "last", "default": -1}))["value"]) == [
        2,
        -1,
        16,
    ]
    assert "on 1 row: row 2" in refusal(log, with_events(events, {"default": None}))
    assert "amount" in refusal(log, with_events(events.assign(amount=np.nan)))


@pytest.mark.parametrize(
    ("world", "accept", "codes"),
    [
        ({"lost": 0.4, "cost": 0.085}, {}, ["reward_orphans"]),
        ({"lost": 0.4, "harm": 0.045}, {}, ["reward_orphans"]),
        ({"lost": 0.4, "harm": 0.045}, {"reward_orphans": "web"}, ["gain_shown", "accepted_check"]),
        ({"foreign": 0.4, "cost": 0.05, "harm": 0.01}, {}, ["gain_shown"]),
        ({"foreign": 0.4, "cost": 0.25}, {}, ["below_min_gain"]),
    ],
)
def test_orphans_hold_back_only_a_verdict_that_they_could_change(tmp_path, world, accept, codes):
    case = orphans.feed(0, tmp_path, **world)
    policy = evaluate(case.log, case.config | {"accept": accept}).policies["candidate"]
    assert [each.code for each in policy.reasons if "confound" not in each.code] == codes


def test_events_from_before_the_log_began_are_no_orphans(with_events):
    times = [START - DAY, START - DAY, START + DAY, START + DAY]
    events = pd.DataFrame({"id": [-1, -2, 0, -3], "at": times, "amount": 1.0})
    checks = checks_of(make_log(4, days=4), with_events(events))
    assert checks["reward_orphans"].message.startswith("1 of 2 reward events")


@pytest.fixture(scope="module")
def feed():
    log = make_log(12_000)
    events = log[["id", "at", "action"]].assign(at=log["at"] + HOUR, amount=1.0, name=log["id"])
    return log, events


def test_fan_out_is_refused_and_redelivery_is_not(with_events, feed):
    log, events = feed
    doubled = pd.concat([events, events[:600]])
    assert "fanned out" in refusal(log, with_events(doubled))
    assert read(log, with_events(doubled, event="name"))["value"].max() == 1
    shared = events.assign(name=events["id"] // 2)
    assert "fanned out" in refusal(log, with_events(shared, event="name"))


def test_a_healthy_feed_passes_though_actions_differ(with_events, feed):
    log, events = feed
    rate = log["action"].map({"call": 0.5, "email": 0.2, "none": 0.05})
    assert checks_of(log, with_events(events[log["risk"] < rate])) == {}


@pytest.mark.parametrize(
    ("rate", "lost", "said"),
    [
        (0.3, "at.dt.day == 14", "2025-03-14"),
        (0.3, "action == 'call'", "'call'"),
        (0.3, "action == 'call' and at.dt.day > 15", "'call' on 2025-03-1"),
        (1.0, "action == 'call' and id % 10 < 3", "'call'"),
    ],
)
def test_a_hole_in_the_feed_blocks_a_launch(with_events, feed, rate, lost, said):
    log, events = feed
    with open_log(log, with_events(events[(log["risk"] <= rate) & ~events.eval(lost)])) as opened:
        assert any(check.blocks_launch and said in check.message for check in row_checks(opened))


def test_an_action_may_be_declared_silent(with_events, feed):
    log, events = feed
    config = with_events(events[events["action"] != "none"], silent_actions=["none"])
    assert checks_of(log, config) == {}


def test_late_refunds_show_beside_late_sales(with_events):
    log, rng = make_log(4000, days=20), np.random.default_rng(0)
    sales = log[["id", "at"]].assign(amount=10.0)
    refunds = sales[(log.action == log.action[0]) & (rng.random(len(log)) < 0.3)]
    late = pd.concat([sales, refunds.assign(amount=-10.0)]).assign(at=lambda e: e["at"] + 2 * DAY)
    events = pd.concat([sales.assign(at=sales["at"] + HOUR), late], ignore_index=True)
    assert "by late refunds alone" in checks_of(log, with_events(events))["unripe_rewards"].message
