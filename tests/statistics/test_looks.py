"""Error spent over nightly looks: the bars themselves, and what `evaluate` makes of its past."""

from datetime import date, timedelta

import histories
import numpy as np
import pytest
from bars import margins, passing, planned_looks
from scipy.special import ndtr, ndtri
from worlds.nightly import BY, CONFIG, DAILY, DRIFT, START, simulate

import wouldbe
from wouldbe.config import load_config
from wouldbe.decision.questions import looks_at, questions_of
from wouldbe.inference.sequential import next_tail
from wouldbe.report.terminal import render_terminal
from wouldbe.runs.looks import past_in
from wouldbe.runs.records import Record, Summary

LOG = simulate(0, 14)
NIGHTS = range(7, 57)


def night(day, previous=(), log=LOG, **settings):
    config = CONFIG | {"estimators": ["dr"]} | settings
    return wouldbe.evaluate(log[: day * DAILY], config, previous=previous)


@pytest.fixture(scope="module")
def week():
    results = [night(7)]
    return [*results, night(8, results)]


@pytest.mark.parametrize(
    ("spent_by", "bars"),
    [  # Lan and DeMets's bars for five even looks and a one-sided 2.5%
        (lambda t: 2 * ndtr(ndtri(0.0125) / np.sqrt(t)), [4.877, 3.357, 2.680, 2.290, 2.031]),
        (lambda t: 0.025 * np.log(1 + (np.e - 1) * t), [2.438, 2.427, 2.410, 2.397, 2.386]),
    ],
    ids=["O'Brien-Fleming", "Pocock"],
)
def test_the_bars_are_the_known_ones(spent_by, bars):
    tails = []
    for k, error in enumerate(np.diff(spent_by(np.arange(1, 6) / 5), prepend=0)):
        tails.append(next_tail(tails, [np.sqrt(j / (j + 1)) for j in range(1, k + 1)], error))
    assert -ndtri(tails) == pytest.approx(bars, abs=0.001)


def test_a_growing_log_errs_as_often_as_its_looks_have_spent():
    looks = planned_looks(NIGHTS)
    assert looks[-1].spent == pytest.approx(0.75)  # half, and a sixth of the rest for each doubling
    erred = passing(NIGHTS, looks, 100_000).any(axis=1).mean()
    assert erred == pytest.approx(0.75 * 0.05 / 3, abs=0.001)


@pytest.mark.parametrize("settings", [{"window": 7}, {"window": 1}, {"retrained": 7}, BY])
def test_other_histories_err_no_more_than_they_have_spent(settings):
    looks = planned_looks(NIGHTS, **settings)
    assert looks[-1].spent < 1
    assert passing(NIGHTS, looks, 100_000).any(axis=1).mean() < looks[-1].spent * 0.05 / 3 + 0.001


@pytest.mark.parametrize(("settings", "least"), [({}, 0.6), (BY, 0.82)])
def test_nightly_looks_keep_their_power(settings, least):
    assert passing(NIGHTS, planned_looks(NIGHTS, **settings), 20_000, DRIFT).any(1).mean() > least


def test_moving_the_date_wins_nothing_back():
    settled = planned_looks(NIGHTS, **BY)
    later = planned_looks(range(57, 71), earlier=settled, decision={"by": "2026-03-11"})
    assert settled[-1].spent < later[-1].spent < 1
    assert max(look.tail for look in later[len(settled) :]) < settled[-1].tail


def test_each_candidate_has_its_own_looks(week):
    policies = {"renamed": {"always": "a"}, "b": {"always": "b", "epsilon": 0.1}}
    policies["new"] = {"always": "d"}
    result, alone = night(9, week, policies=policies), night(9, policies=policies)
    looks = {name: policy.look for name, policy in result.policies.items()}
    assert [look.number for look in looks.values()] == [3, 3, 1]
    assert result.policies["new"] == alone.policies["new"]
    # An edited candidate's gain need not move with its earlier ones.
    assert looks["b"].tail == pytest.approx(0.05 * looks["b"].share / 3)
    assert looks["b"].tail < looks["renamed"].tail < looks["new"].tail


def test_a_new_candidate_on_night_200_faces_a_first_looks_bar(week):
    """Its rivals' earlier looks are the planned ones, since 193 evaluations take minutes."""
    previous, planned = [], planned_looks(range(7, 200))
    for look in planned:
        policies = {}
        for name, policy in week[0].policies.items():
            own = {"questions": policy.look.questions, "setup": policy.look.setup}
            policies[name] = policy.model_copy(update={"look": look.model_copy(update=own)})
        previous.append(week[0].model_copy(update={"policies": policies}))
    settings = {"log": simulate(0, 200), "policies": CONFIG["policies"] | {"new": {"always": "d"}}}
    result, alone = night(200, previous, **settings), night(200, **settings)
    old, new = (result.policies[name].look for name in ("a", "new"))
    assert (old.number, new.number, new.spent) == (194, 1, 0.5)
    assert result.policies["new"] == alone.policies["new"]
    assert old.tail < new.tail / 3


def test_the_pipeline_takes_the_planned_looks(week):
    look, planned = week[1].policies["a"].look, planned_looks([7, 8])[1]
    assert look.share == pytest.approx(np.log2(8 / 7) / 12)
    assert look.tail == pytest.approx(planned.tail, rel=0.25)


@pytest.mark.parametrize("settings", [{}, BY], ids=["nightly", "by"])
def test_the_benchmarks_shared_evidence_gives_the_results_of_evaluate(week, settings):
    shared = histories.judged(histories.evidence_on(LOG, 9), week, **settings)
    assert shared.policies == night(9, week, **settings).policies


def test_the_benchmarks_margins_are_those_of_evaluate_within_their_leeway():
    world, night_7 = histories.HISTORIES["growing"], night(7).policies.values()
    gains = [policy.metrics["reward"].verdict_gain for policy in night_7]
    expected = [margins(LOG, each, world.days[:1], world.looks[:1])[0] for each in "abc"]
    assert [gain.low / gain.se for gain in gains] == pytest.approx(expected, abs=world.leeway[0])


def test_a_window_counts_only_the_rows_that_it_shares():
    first = night(7, window="4d")
    look = night(8, [first], window="4d").policies["a"].look
    planned = planned_looks([7, 8], window=4)[1]
    assert (look.share, look.tail) == pytest.approx((planned.share, planned.tail), rel=0.1)


def test_a_rerun_is_no_new_look_and_changed_rewards_are(week):
    stored = [result.to_dict() for result in week]
    assert night(7, stored).policies == week[0].policies
    assert night(8, stored).policies == week[1].policies
    assert night(8, week, metrics={"reward": {"column": "reward", "cost": {"a": 1}}}).look == 2
    assert night(8, week, log=LOG.eval("reward = reward + (x > 2)")).look == 3


def test_logs_without_time_are_not_taken_to_overlap():
    columns = {"action": "action", "propensity": "p"}
    look = night(8, [night(7, columns=columns)], columns=columns).policies["a"].look
    assert look.tail == pytest.approx(0.05 * look.share / 3)


def test_error_that_the_first_release_spent_stays_spent(week):
    questions = questions_of(load_config(CONFIG))
    asked = {"name": "n", "started": START, "questions": questions["a"]}
    records = [
        Record(id=str(k), look=k + 1, summary=Summary.of(week[k]), **asked) for k in (0, 1, 0)
    ]
    past = list(past_in(records))
    assert [look.spent for look in looks_at(questions["a"], past)] == pytest.approx([1 / 2, 2 / 3])
    assert looks_at(questions["b"], past) == []

    old = [result.to_dict() for result in week]
    for policy in (policy for result in old for policy in result["policies"].values()):
        del policy["look"]
    look = night(9, old).policies["a"].look
    assert (look.number, look.spent - look.share) == (3, pytest.approx(2 / 3))


def test_the_forecast_is_the_night_on_which_a_steady_gain_passes_its_bar():
    log = simulate(3, 14)
    gain = night(14, log=log).policies["a"].metrics["reward"].gain
    log.loc[log.action == "a", "reward"] += (1.5 * gain.se - gain.estimate) * 4 / 3
    result = night(14, log=log)
    policy = result.policies["a"]
    gain, days = policy.metrics["reward"].gain, range(14, 150)
    bars = -ndtri([look.tail for look in planned_looks(days)])
    first = days[np.argmax(gain.estimate / gain.se * np.sqrt(np.array(days) / 14) > bars)]
    assert first > 20
    assert (policy.forecast.day - date(2025, 12, 31)).days == pytest.approx(first, rel=0.15)
    assert str(policy.forecast.day) in render_terminal(result)
    assert policy.forecast.message in result.to_html()

    by = policy.forecast.day - timedelta(3)
    dated = night(14, log=log, decision={"by": by}).policies["a"]
    assert dated.forecast.day == by - timedelta(1)
    assert night(14, log=log, window="14d").policies["a"].forecast.day is None


def test_mistakes_are_named(week):
    with pytest.raises(wouldbe.ConfigError, match="previous: give a list"):
        night(9, week[0])
    with pytest.raises(wouldbe.ConfigError, match=r"decision\.by.*columns\.time"):
        night(9, columns={"action": "action", "propensity": "p"}, **BY)
