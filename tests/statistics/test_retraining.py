"""A retrained candidate keeps the evidence of its earlier versions, and counts no row twice."""

from datetime import timedelta

import numpy as np
import pytest
from bars import planned_looks
from kit import codes
from worlds.nightly import CONFIG, DAILY, START, simulate

import wouldbe
from wouldbe.inference.intervals import interval
from wouldbe.inference.pooling import pooled, sums_of
from wouldbe.inference.reducer import Measurement
from wouldbe.inference.uncertain import Uncertain

LOG = simulate(0, 15, drift=8)
USERS = {"columns": CONFIG["columns"] | {"cluster": "user"}}


def night(day, trained, previous=(), log=LOG, action="a", **settings):
    line = {"always": action, "trained_until": (START + timedelta(trained - 1)).date()}
    config = CONFIG | {"policies": {"line": line}, "estimators": ["dr"]} | settings
    return wouldbe.evaluate(log[: day * DAILY], config, previous=previous)


def gain(result):
    return result.policies["line"].metrics["reward"].gain


def rows(result):
    return [version.rows // DAILY for version in result.policies["line"].look.versions]


@pytest.fixture(scope="module")
def earlier():
    results = []
    for day, trained in ((5, 3), (6, 3), (9, 6)):
        results.append(night(day, trained, results))
    return results


def measured(values):
    pull = (values - values.mean()) / len(values)
    return Measurement(values.mean(), len(values), *((pull**k).sum() for k in (2, 3, 4)))


def test_pooled_parts_give_the_interval_of_the_whole_unless_they_differ():
    values = np.random.default_rng(0).lognormal(size=3_000)

    def of(parts):
        sums = [sums_of(Uncertain.plain(measured(part))) for part in parts]
        return pooled(sums, list(map(len, parts))).interval(0.01)

    parts = np.split(values, [500, 1_200, 2_000])
    assert of(parts) == pytest.approx(interval(measured(values), 0.01), abs=0.001)
    assert np.ptp(of([part + k for k, part in enumerate(parts)])) > 10 * np.ptp(of(parts))


def test_many_small_skewed_parts_keep_their_error_rate():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(600):
        terms = (4 * (rng.random((12, 150)) < 0.25) - 1) * (rng.exponential(size=(12, 150)) - 1)
        sums = [sums_of(Uncertain.plain(measured(part))) for part in terms]
        low, high = pooled(sums, [150] * 12).interval(0.025)
        passed += np.array([low > 0, high < 0])
    assert passed.sum() > 5
    assert passed.max() <= 22  # 15 are due at each end


def test_evidence_accumulates_over_versions(earlier):
    result, alone = night(12, 9, [each.to_dict() for each in earlier]), night(12, 9)
    own = [gain(each) for each in (earlier[1], night(9, 6), alone)]
    assert rows(result) == [3, 3, 3]
    assert gain(result).estimate == pytest.approx(np.mean([each.estimate for each in own]))
    assert gain(result).se == pytest.approx(np.linalg.norm([e.se for e in own]) / 3, rel=0.01)
    policy = result.policies["line"]
    assert (policy.rows, codes(policy)[-1]) == (9 * DAILY, "retrained")
    assert "Retrained 2 times" in result.to_html()
    # Its looks are those of a growing log, of which the first held two days.
    assert policy.look.spent == pytest.approx(planned_looks([2, 3, 6, 9])[-1].spent)
    assert policy.look.tail > 1.1 * 0.05 * policy.look.share
    assert night(12, 9, [*earlier, result]).policies == result.policies


def test_no_row_counts_twice(earlier):
    assert rows(night(9, 5, earlier[:2])) == [2, 4]  # the look of day 6 overlaps the new version's
    assert rows(night(9, 4, earlier[:2])) == []
    assert rows(night(9, 3, earlier[:2], action="b")) == []  # an edit, and no retraining


def test_a_version_leaves_with_the_window():
    results = []
    for day in (6, 9, 12):
        results.append(night(day, day - 3, results, window="7d"))
    assert [rows(result) for result in results] == [[], [3, 3], [3, 3]]


def test_versions_that_share_users_have_the_error_of_one_policy_on_all_their_rows():
    rng, results = np.random.default_rng(0), []
    log = LOG.assign(user=rng.integers(80, size=len(LOG)))
    log["reward"] += (log.action == "a") * rng.normal(0, 3, 80)[log.user]
    for day in (6, 9, 12, 15):
        results.append(night(day, day - 3, results, log=log, **USERS))
    whole = night(15, 3, log=log, **USERS)
    assert rows(results[-1]) == [3, 3, 3, 3]
    assert gain(results[-1]).se == pytest.approx(gain(whole).se, rel=0.15)
    apart = pooled(
        [each.policies["line"].look.stint.sums["reward"][:-1] for each in results], [1] * 4
    )
    assert apart.point.se < 0.8 * gain(whole).se


@pytest.mark.parametrize("users", [40, 1000])
def test_parts_that_share_clusters_keep_their_error_rate(users):
    rng, passed = np.random.default_rng(0), 0
    for _ in range(400):
        terms, bucket = (
            rng.normal(rng.normal(size=users), size=(8, users)),
            rng.integers(256, size=users),
        )
        pulls = [np.bincount(bucket, (part - part.mean()) / users, 256) for part in terms]
        sums = [sums_of(Uncertain.plain(measured(p)), b) for p, b in zip(terms, pulls, strict=True)]
        low, high = pooled(sums, [users] * 8).interval(0.025)
        passed += low > 0 or high < 0
    assert 6 <= passed <= 28  # 20 are due; as independent parts they would miss 140 times


def test_nothing_is_carried_to_other_clusters_or_to_another_question(earlier):
    log = LOG.assign(user=np.arange(len(LOG)) % 100)
    assert rows(night(12, 9, earlier, log=log, **USERS)) == []
    found = log.assign(reward=log.reward + (log.action == "a") * 4 * (log.user % 3 - 1))
    assert rows(night(12, 9, earlier, log=found)) == []
    metrics = {"reward": {"column": "reward", "cost": {"a": 1}}}
    assert rows(night(12, 9, earlier, metrics=metrics)) == []


@pytest.mark.parametrize("action", ["d", "b"], ids=["harmful", "worthless"])
def test_good_versions_do_not_launch_a_bad_one(action):
    log = simulate(0, 15, drift=30)
    result = night(15, 12, [night(12, 3, log=log)], log=log, action=action)
    assert gain(result).estimate > 0
    assert result.policies["line"].verdict == "pilot"
    assert codes(result.policies["line"])[0] == "newest_version_worse"
