"""Looks, drift and kept promises, from records of made-up nights."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wouldbe.config import load_config
from wouldbe.result import DataSummary, Estimate, Live
from wouldbe.runs.history import history_of, night_to_amend, nights_around, run_to_show
from wouldbe.runs.notices import notice
from wouldbe.runs.records import PolicySummary, Record, Sighting, Summary
from wouldbe.scaffold.simulation import accounts_config
from wouldbe.tracking.entries import nightly_metrics
from wouldbe.util.names import file_name, safe_name

START = datetime(2026, 1, 1, tzinfo=UTC)
CONFIG = load_config(accounts_config())


def mean_of(values):
    return Estimate(estimate=values.mean(), se=values.std() / np.sqrt(len(values)))


def simulate(days, window=None, verdict="pilot"):
    """Records of days given as (rows, chance of a call, base reward). A call earns 1 more."""
    rng, drawn, records = np.random.default_rng(0), [], []
    for day, (rows, chance, base) in enumerate(days, start=1):
        called = rng.random(rows) < chance
        drawn.append([called, called / chance, base + called + rng.normal(size=rows)])
        first = max(day - window, 0) if window else 0
        called, weight, reward = np.hstack(drawn[first:])
        end = START + timedelta(day)
        data = DataSummary(
            kind="bandit",
            units=len(called),
            start=(START + timedelta(first)).isoformat(),
            end=end.isoformat(),
            features=[],
            action_counts={"call": called.sum(), "none": len(called) - called.sum()},
            propensities="logged",
            whole_distribution=True,
        )
        policy = PolicySummary(
            verdict=verdict,
            is_baseline=False,
            value=mean_of(weight * reward),
            gain=mean_of((weight - 1) * reward),
            mean_weight=weight.mean(),
            ess_fraction=weight.mean() ** 2 / (weight**2).mean(),
        )
        if chance > 0.9:
            launch = START + timedelta([each[1] for each in days].index(chance))
            policy.live = Live(share=chance, since=launch.isoformat(), gain=0.75, se=0.1)
        summary = Summary(
            rows=data.units,
            metric="revenue",
            logged=mean_of(reward),
            data=data,
            policies={"call_all": policy},
            news=[],
        )
        run = {"name": "n", "status": "evaluated", "delivered": True, "started": end}
        old, new = np.split((weight - 1) ** 2, [-rows])
        on_old_rows = old.mean() if len(old) else None
        seen = Sighting(version="1", on_old_rows=on_old_rows, on_new_rows=new.mean())
        run |= {"summary": summary, "sightings": {"call_all": seen}}
        records.append(Record(id=str(day), fingerprint=str(day), **run))
    return records


def history(nights):
    return history_of(nights[-1], nights, CONFIG)


STEADY = [(2000, 0.25, 0.0)] * 30


@pytest.mark.parametrize(
    ("last_day", "said"),
    [
        ((2000, 0.25, 0.0), "in line"),
        ((400, 0.25, 0.0), "volume went from 2,000 to 400"),
        ((2000, 0.4, -0.15), "the share of"),
        ((2000, 0.25, 0.3), "logged reward went"),
    ],
)
def test_one_changed_day_shows_in_a_long_growing_log(last_day, said):
    _, [drift] = history(simulate([*STEADY, last_day]))
    assert said in drift.message
    assert (drift.status == "pass") == (said == "in line")


@pytest.mark.parametrize("version", ["1", "2"], ids=["same config", "new version"])
@pytest.mark.parametrize("distance", [2.9, 0.1], ids=["a little nearer", "like the logger"])
def test_a_retraining_is_no_launch(version, distance):
    """From 3 to 2.9 on the thirtieth night, the difference of the totals is 0."""
    nights = simulate(STEADY)
    for night in nights:
        own = distance if night is nights[-1] else 3.0
        night.candidates["call_all"].mean_weight = 1
        night.candidates["call_all"].ess_fraction = 1 / (1 + own)
        night.sightings["call_all"] = Sighting(version="1", on_old_rows=own, on_new_rows=own)
    nights[-1].sightings["call_all"].version = version
    assert "predicted_and_earned" not in history(nights)[0]


def test_a_launch_is_held_only_to_the_prediction_for_its_own_version():
    nights = simulate(STEADY[:10] + [(2000, 0.98, 0.0)] * 4)
    for night in nights[12:]:
        night.sightings["call_all"].version = "retrained after the launch"
    [row] = history(nights)[0]["predicted_and_earned"].rows
    assert (row["predicted on"], row["earned on"]) == ("2026-01-11", "2026-01-13")
    for night in nights[10:]:
        night.sightings["call_all"].version = "launched unseen"
    assert "predicted_and_earned" not in history(nights)[0]


def test_a_night_keeps_its_step_and_its_date():
    def points(nights):
        found = nightly_metrics(nights)
        return [(n, f"{at:%F}", step) for key, n, at, step in found if key == "units_by_night"]

    nights = simulate(STEADY[:3])
    expected = [
        (2000, "2026-01-02", 20455),
        (4000, "2026-01-03", 20456),
        (6000, "2026-01-04", 20457),
    ]
    assert points(nights) == expected
    assert points(nights[::2]) == expected[::2]


def test_a_decision_at_midnight_closes_the_day_before_unless_times_are_dates():
    first, second = simulate(STEADY[:2])
    second.summary.data.end = "2026-01-02T23:59:00+00:00"
    assert first.night == "2026-01-02"
    first.has_times_of_day = second.has_times_of_day = True
    assert (first.night, second.night) == ("2026-01-01", "2026-01-02")


def test_only_a_new_past_night_amends_the_newest():
    early, middle, late = nights = simulate(STEADY[:3])
    rerun = early.model_copy(update={"id": "rerun"})
    failed = middle.model_copy(update={"id": "failed", "summary": None})
    assert night_to_amend(middle, nights) is late
    for record in (late, rerun, failed):
        assert night_to_amend(record, [*nights, record]) is None


def test_an_old_backfill_stays_among_the_nights_shown():
    nights = simulate([(20, 0.5, 0.0)] * 100)
    assert nights_around(nights[-1], nights) == nights[10:]
    assert nights_around(nights[3], nights) == nights[2:92]


def test_the_run_shown_is_the_newest_night_or_a_later_refusal():
    early, late = simulate(STEADY[:2])
    early.started = late.started + timedelta(1)

    def ended(status, **fields):
        return Record(id=status, name="n", status=status, started=early.started, **fields)

    cancelled, refused = ended("cancelled"), ended("refused")
    assert run_to_show([late, early, cancelled]) is late
    assert run_to_show([late, ended("refused", as_of=START)]) is late
    assert run_to_show([late, refused, early, cancelled]) is refused
    assert run_to_show([cancelled]) is cancelled


def test_a_backfill_takes_its_place_and_sends_no_notice():
    early, middle, late = simulate(STEADY[:3])
    middle.started = late.started + timedelta(1)
    middle.summary.policies["call_all"].verdict = "launch"
    records = [early, late, middle]
    assert nights_around(middle, records) == [early, middle, late]
    [drift] = history_of(middle, [early, middle, late], CONFIG)[1]
    assert early.night in drift.message
    assert history_of(early, [early, middle, late], CONFIG)[1] == []
    assert notice(middle, records) is None

    tonight = simulate(STEADY[:4], verdict="reject")[-1]
    tonight.started = middle.started + timedelta(1)
    nights = nights_around(tonight, records)
    assert nights == [early, middle, late, tonight]
    changes = history(nights)[0]["verdict_changes"].rows
    assert [row["to"] for row in changes] == ["launch", "pilot", "reject"]
    assert notice(tonight, records) == "call_all: pilot -> reject"


@settings(deadline=None)
@given(st.text(max_size=300) | st.text("aA./ _%", max_size=4))
def test_any_name_suits_mlflow_and_meets_no_other(name):
    from mlflow.utils.validation import _validate_metric_name

    safe = safe_name(name)
    _validate_metric_name(f"{safe}/{safe}/estimates/ips")
    assert "/" not in safe
    assert len(safe) < 100
    assert len(file_name(name).encode()) < 255
    others = {safe, name.swapcase(), name.replace("/", "_"), name[:-1]} - {name}
    assert safe not in map(safe_name, others)
    assert file_name(name).lower() not in {file_name(other).lower() for other in others}


def test_a_trial_in_users_totals_has_the_volume_of_its_rows():
    nights = simulate([(1000, 0.5, 0)] * 3)
    for night, users in zip(nights, (500, 700, 720), strict=True):
        night.summary.data.units = users
    tables, [check] = history(nights)
    assert (check.name, check.status) == ("drift", "pass")
    assert [row["per day"] for row in tables["drift"].rows] == [1000] * 3
