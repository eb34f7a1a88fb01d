"""How often nightly runs launch a real gain, and a gain that is not there.

uv run python benchmarks/nights.py [bars] [pipeline] [lines] [refits]

`bars` applies the product's own bars to simulated means. The others judge simulated logs.
"""

import argparse
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from scipy.special import ndtri
from tables import show
from trials import quick, stages

from wouldbe import pipeline
from wouldbe.config import load_config
from wouldbe.decision.looks import following, take_looks
from wouldbe.decision.questions import past_of, questions_of
from wouldbe.decision.traffic import Traffic
from wouldbe.inference.intervals import bound
from wouldbe.inference.reducer import Measurement
from wouldbe.logs import open_log
from wouldbe.result import Extent, Look
from wouldbe.util.scratch import Scratch

START = datetime(2026, 1, 1, tzinfo=UTC)
ACTIONS, DAILY, LAST_DAY = "abcd", 96, 56
TAIL = 0.025 / 3
DRIFT = ndtri(0.85) - ndtri(TAIL)  # in standard errors, on the last day
BY = {"decision": {"by": (START + timedelta(LAST_DAY - 1)).date()}}
CONFIG = {
    "columns": {"action": "action", "propensity": "p", "time": "at", "features": ["x"]},
    "metrics": {"reward": {"column": "reward"}},
    "policies": {action: {"always": action} for action in ACTIONS[:3]},
}


def planned_looks(days, window=None, retrained=None, earlier=(), **settings):
    """One of three unrelated candidates' looks, at the end of these days of even traffic."""
    config, looks = load_config(CONFIG | settings), list(earlier)
    for day in days:
        first = max(day - window, 0) if window else 0
        cut = (day - 1) // retrained * retrained if retrained else first
        rows, start, end = DAILY * (day - cut), START + timedelta(first), START + timedelta(day)
        hours = range(int(START.timestamp()) // 3600 + 24 * cut, int(end.timestamp()) // 3600)
        span = {"start": start.isoformat(), "end": (end - timedelta(seconds=1)).isoformat()}
        look = Look(
            number=1,
            share=0.5,
            spent=0.5,
            tail=TAIL,
            questions=[],
            extent=Extent(rows=DAILY * (day - first), **span),
            setup=f"trained until {cut}" if retrained else "fixed",
            rows=rows,
            se=rows**-0.5,
            information=rows,
        )
        looks.append(following(config, looks, look, Traffic(dict.fromkeys(hours, DAILY // 24)), 3))
    return looks


def passing(days, looks, histories, drift=0.0, seed=0):
    """For each history and look, whether a normal mean of the look's rows passes its bar."""
    rng, days = np.random.default_rng(seed), np.array(days)
    daily = rng.normal(drift / np.sqrt(LAST_DAY), size=(histories, days.max()))
    sums = np.pad(daily.cumsum(axis=1), ((0, 0), (1, 0)))
    held = np.array([look.rows // DAILY for look in looks])
    return (sums[:, days] - sums[:, days - held]) / np.sqrt(held) > -ndtri([e.tail for e in looks])


def skewed_launch(seed, days, looks, users=300):
    """Lognormal rewards of returning users, by the product's bound with a cluster for each user.

    The actions suit each user differently, and none is better over all the users there could be.
    """
    rng, shape = np.random.default_rng(seed), (max(days), DAILY)
    user, action = rng.integers(users, size=shape), rng.integers(4, size=shape)
    reward = rng.lognormal(0, 0.3, (users, 4))[user, action] * rng.lognormal(0, 1, shape)
    cell = (np.arange(len(user))[:, None] * users + user).ravel()

    def by_user(values):
        return np.bincount(cell, values.ravel(), len(user) * users).reshape(-1, users).cumsum(0)

    rows, days = by_user(np.ones(shape)), np.array(days) - 1
    for candidate in range(3):
        sums = by_user((4 * (action == candidate) - 1) * (reward - np.exp(0.545)))[days]
        gain = sums.sum(axis=1) / rows[days].sum(axis=1)
        pull = (sums - gain[:, None] * rows[days]) / rows[days].sum(axis=1, keepdims=True)
        for k in np.flatnonzero(gain > 1.5 * np.sqrt((pull**2).sum(axis=1))):  # others cannot pass
            powers = ((pull[k] ** power).sum() for power in (2, 3, 4))
            measured = Measurement(gain[k], np.count_nonzero(rows[days[k]]), *powers)
            if bound(measured, -1, looks[k].tail) > 0:
                return True
    return False


def real_gains(histories):
    nightly = range(7, LAST_DAY + 1)
    for name, days, settings in (
        ("One look, on day 56", [LAST_DAY], {}),
        ("Weekly", nightly[::7], {}),
        ("Nightly", nightly, {}),
        ("Nightly, with `decision.by`", nightly, BY),
    ):
        passed = passing(days, planned_looks(days, **settings), histories, DRIFT)
        yield {
            "Looks": name,
            "Launched by day 56": f"{passed.any(axis=1).mean():.1%}",
            "On day 56": f"{passed[:, -1].mean():.1%}",
        }


def no_gains(histories):
    days = range(7, 372)
    for name, settings in {
        "Growing log": {},
        "Growing log, `decision.by` on day 56": BY,
        "28-day window": {"window": 28},
        "Retrained weekly": {"retrained": 7},
    }.items():
        looks = planned_looks(days, **settings)
        launched = [passing(days, looks, histories, seed=k).any(axis=1) for k in range(3)]
        yield {"A year of nights": name, "Any launch": f"{np.any(launched, axis=0).mean():.1%}"}
        if not settings:
            share = np.mean([skewed_launch(seed, days, looks) for seed in range(histories // 20)])
            yield {"A year of nights": "Skewed, with repeated users", "Any launch": f"{share:.1%}"}


def simulate(seed, days, drift=0.0):
    """The first action gains `drift` standard errors of day 56 on the logger; the next two, 0."""
    rng, rows = np.random.default_rng(seed), days * DAILY
    x, action = rng.normal(size=rows), rng.integers(4, size=rows)
    gain = drift * np.sqrt(3 / (LAST_DAY * DAILY))
    reward = x + np.array([gain, 0, 0, -gain])[action] + rng.normal(size=rows)
    at = pd.date_range(START, periods=rows, freq=timedelta(1) / DAILY)
    columns = {"action": np.array(list(ACTIONS))[action], "p": 0.25, "reward": reward}
    return pd.DataFrame({"at": at, "x": x, **columns})


def evidence_on(log, day, **settings):
    config = load_config(quick(CONFIG) | settings)
    with open_log(log[: day * DAILY], config) as opened, Scratch() as scratch:
        return stages(opened, scratch)[-1]


def judged(evidence, previous, **settings):
    config = load_config(quick(CONFIG) | settings)
    evidence = type(evidence)(**vars(evidence) | {"config": config})
    looks = take_looks(evidence, questions_of(config), list(past_of(previous, config)))
    return pipeline.decide(evidence, looks)


def history(seed):
    """Whether the real gain is launched by one look, by nightly ones, and by those with a date."""
    log, ways, launched = simulate(seed, LAST_DAY, DRIFT), ({}, BY), [False, False]
    results = [], []
    for day in range(7, LAST_DAY + 1):
        if all(launched):
            break
        evidence = evidence_on(log, day)
        for k in (k for k in (0, 1) if not launched[k]):
            results[k].append(judged(evidence, results[k], **ways[k]))
            launched[k] = results[k][-1].policies["a"].verdict == "launch"
    once = judged(evidence_on(log, LAST_DAY), []).policies["a"].verdict == "launch"
    return once, *launched


def retrained(log, day, every):
    """Gives each row the action that has earned most, by the sign of x, up to the last training."""
    cut = (day - 1) // every * every
    seen = log[: cut * DAILY]
    means = seen.groupby([seen.x > 0, "action"]).reward.mean().unstack()
    choice = (log.x > 0).map(means.idxmax(axis=1))
    return choice, START + timedelta(cut, seconds=-1)


def line_history(seed, drift, every, days):
    """Whether a retrained challenger is ever launched, and its last gain in standard errors.

    With a drift every version takes the first action, so that its gain is the fixed rule's. Without
    one no action matters, and each version is fitted to the log's noise.
    """
    log, results = simulate(seed, max(days), drift), []
    for day in days:
        choice, cut = retrained(log, day, every)
        line = {"column": "choice", "trained_until": cut}
        policies = {"policies": CONFIG["policies"] | {"a": line}}
        evidence = evidence_on(log.assign(choice="a" if drift else choice), day, **policies)
        results.append(judged(evidence, results, **policies))
        if drift and results[-1].policies["a"].verdict == "launch":
            break
    gain = results[-1].policies["a"].metrics["reward"].gain
    return any(r.policies["a"].verdict == "launch" for r in results), gain.estimate / gain.se


def lines(logs):
    launched, z = np.transpose([line_history(s, 0, 7, range(14, 57, 7)) for s in range(2 * logs)])
    yield {
        "Challenger": "No gain, retrained and judged weekly",
        "Launched": f"{launched.sum():.0f} of {2 * logs}; last z {z.mean():+.2f}, sd {z.std():.2f}",
    }
    launched = sum(line_history(seed, DRIFT, 3, range(7, 57))[0] for seed in range(logs))
    yield {"Challenger": "A real gain, retrained every three nights", "Launched": launched}


def refits(logs=8):
    """A gain's step from one night to the next, beside the step that its bar assumes."""
    for day in (7, 28, 112, 364):
        steps = []
        for seed in range(logs):
            log = simulate(seed, day + 1)
            before, after = (evidence_on(log, d).policies.values() for d in (day, day + 1))
            for pair in zip(before, after, strict=True):
                one, other = (p.gains["reward"].point for p in pair)
                steps.append(other.value / other.se - one.value / one.se)
        assumed = np.sqrt(2 - 2 * min(np.sqrt(day / (day + 1)), 0.99))
        yield {"Day": day, "Step": f"{np.std(steps):.3f}", "Assumed": f"{assumed:.3f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["bars", "pipeline", "lines", "refits"])
    parser.add_argument("--histories", type=int, default=20_000, help="for bars")
    parser.add_argument("--logs", type=int, default=40, help="for pipeline and lines")
    asked = parser.parse_args()
    if "bars" in asked.sections:
        show("A real gain", real_gains(asked.histories))
        show("No gain", no_gains(asked.histories))
    if "lines" in asked.sections:
        show("Retrained challengers", lines(asked.logs))
    if "refits" in asked.sections:
        show("Steps, in standard errors", refits())
    if "pipeline" in asked.sections:
        counts = np.sum([history(seed) for seed in range(asked.logs)], axis=0)
        ways = "One look", "Nightly", "With `decision.by`"
        show(f"Launches in {asked.logs} logs", [dict(zip(ways, counts, strict=True))])


if __name__ == "__main__":
    main()
