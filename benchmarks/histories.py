"""Histories of nights through `wouldbe.evaluate`.

A year of nights takes minutes, so few can be run. Two things make them tell a rate all the same.
They are a systematic sample of many logs, in order of how near `bars.margins` puts each to a
launch. And a history with no gain stops after the last night on which it comes near one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

import numpy as np
from bars import margins, planned_looks
from worlds.nightly import (
    BY,
    CONFIG,
    DAILY,
    DRIFT,
    LAST_DAY,
    START,
    fitted_choices,
    returning_users,
    simulate,
)

import wouldbe
from wouldbe import pipeline
from wouldbe.config import load_config
from wouldbe.decision.looks import take_looks
from wouldbe.decision.questions import past_of, questions_of
from wouldbe.logs import open_log
from wouldbe.result import Result
from wouldbe.util.scratch import Scratch

FIRST_DAY, YEAR, NEWCOMERS_DAY = 7, 365, 200
QUICK = CONFIG | {"estimators": ["dr"]}  # side estimators bear on no verdict
USERS = {"columns": CONFIG["columns"] | {"cluster": "user"}}


def evidence_on(log, day):
    """The stages of `evaluate`, checks included, up to the looks. `decision.by` bears on none."""
    with open_log(log[: day * DAILY], load_config(QUICK)) as opened, Scratch() as scratch:
        validation = pipeline.validate(opened)
        fitted = pipeline.fit(validation.log, validation.kind)
        return pipeline.estimate(
            validation, fitted, pipeline.score(validation.log, fitted, scratch)
        )


def judged(evidence, previous, **settings):
    """The rest of `evaluate`."""
    config = load_config(QUICK | settings)
    evidence, past = replace(evidence, config=config), list(past_of(previous, config))
    return pipeline.decide(evidence, take_looks(evidence, questions_of(config), past))


def nights(log, every=None, is_fitted=True, **settings):
    """Yields each day, its result and the earlier ones. Candidate `a` is retrained `every` days."""
    previous = []
    for day in range(FIRST_DAY, len(log) // DAILY + 1):
        rows, config = log[: day * DAILY], QUICK | settings
        if every:
            cut = (day - 1) // every * every
            rows = rows.assign(choice=fitted_choices(rows, cut if is_fitted else 0))
            line = {"column": "choice", "trained_until": START + timedelta(cut, seconds=-1)}
            config["policies"] = CONFIG["policies"] | {"a": line}
        result = wouldbe.evaluate(rows, config, previous=previous)
        yield day, result, previous
        previous.append(Result.model_validate(result.to_dict()))  # without its rows' scores


class RealGain:
    """The day on which each way of looking first launches the gain. They share their evidence."""

    looks = planned_looks([LAST_DAY])

    def nearness(self, seed):
        return margins(simulate(seed, LAST_DAY, DRIFT), "a", np.array([LAST_DAY]), self.looks)[0]

    def run(self, seed):
        log, ways = simulate(seed, LAST_DAY, DRIFT), {"nightly": {}, "with `decision.by`": BY}
        results, launched = {way: [] for way in ways}, dict.fromkeys(ways)
        for day in range(FIRST_DAY, LAST_DAY + 1):
            if all(launched.values()) and day < LAST_DAY:
                continue
            evidence = evidence_on(log, day)
            for way in (way for way in ways if not launched[way]):
                results[way].append(judged(evidence, results[way], **ways[way]))
                launched[way] = day if results[way][-1].policies["a"].verdict == "launch" else None
        once = judged(evidence, []).policies["a"].verdict == "launch"
        return {"days": {"one look": LAST_DAY if once else None, **launched}}


class RetrainedGain(RealGain):
    """Every version takes the first action, so the line has the fixed rule's gain."""

    def run(self, seed):
        history = nights(simulate(seed, LAST_DAY, DRIFT), every=3, is_fitted=False)
        days = (day for day, result, _ in history if result.policies["a"].verdict == "launch")
        return {"days": {"retrained every three nights": next(days, None)}}


@dataclass
class NoGain:
    world: Callable = simulate
    settings: dict = field(default_factory=dict)
    window: int | None = None
    every: int | None = None  # days between retrainings of the first candidate
    days = np.arange(FIRST_DAY, FIRST_DAY + YEAR)

    @cached_property
    def looks(self):
        return planned_looks(self.days.tolist(), self.window)

    @cached_property
    def leeway(self):
        """How much nearer its bar a night may come with fitted models, in standard errors."""
        rows = np.array([look.rows for look in self.looks])
        return 0.1 + (20 if self.world is returning_users or self.every else 10) / np.sqrt(rows)

    def margins(self, log):
        """By candidate and night."""
        choices = list(CONFIG["policies"])
        if self.every:
            cuts = np.arange(len(log)) // DAILY // self.every * self.every
            choices[0] = fitted_choices(log, cuts)
        return np.array([margins(log, each, self.days, self.looks) for each in choices])

    def nearness(self, seed):
        return self.margins(self.world(seed, self.days[-1])).max()

    def run(self, seed):
        """`leeway` is the largest share of it that a night used, within a deviation of its bar."""
        log, launched, used = self.world(seed, self.days[-1]), None, []
        expected = self.margins(log)
        last = self.days[(expected + self.leeway > 0).any(axis=0)].max(initial=0)
        settings = self.settings | ({"window": f"{self.window}d"} if self.window else {})
        for day, result, _ in nights(log[: last * DAILY], self.every, **settings):
            night, policies = day - FIRST_DAY, result.policies.values()
            for policy, margin in zip(policies, expected[:, night], strict=True):
                own = policy.metrics["reward"]
                if margin > -1 and own.verdict_gain.low is not None:
                    used.append((own.verdict_gain.low / own.gain.se - margin) / self.leeway[night])
            if any(policy.verdict == "launch" for policy in policies):
                launched = day
                break
        return {"days": {"any launch": launched}, "leeway": max(used, default=None)}


def newcomer(seed):
    """The tail of a candidate that is added on night 200, and that of a first look."""
    log = simulate(seed, NEWCOMERS_DAY)
    *_, (_, _, previous) = nights(log)
    config = QUICK | {"policies": CONFIG["policies"] | {"new": {"always": "d"}}}
    looks = (
        wouldbe.evaluate(log, config, each).policies["new"].look for each in (previous[:-1], None)
    )
    return [look.tail for look in looks]


HISTORIES = {
    "gain": RealGain(),
    "retrained-gain": RetrainedGain(),
    "growing": NoGain(),
    "window": NoGain(window=28),
    "users": NoGain(returning_users, USERS),
    "retrained": NoGain(every=7),
    "retrained-users": NoGain(returning_users, USERS, every=7),
}
