"""Means of what came before each row, times what it earned: the series that carry-over needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from wouldbe.config import Config
from wouldbe.estimators.episodes import EpisodeScores
from wouldbe.estimators.scores import Scores
from wouldbe.inference.quantities import Estimated, Quantity
from wouldbe.inference.reducer import Measurement, Summands, measure
from wouldbe.inference.steps import last_of_ties, running_sum
from wouldbe.inference.terms import Ratio
from wouldbe.kinds.scored import Scope, ScoredChunk
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.workers import fold

Parts = Sequence[Callable[[], ScoredChunk]]
APART = 0.9  # of clusters must end before the next begins, for them to be periods
# Which earlier actions count: all, the last alone, their number, whether there is any, or none.
# "others" adds the later ones, for an outcome of the whole cluster that is written on each row,
# and "period" is the draw of the cluster before.
Memory = Literal["all", "last", "number", "any", "others", "period", None]
# What they multiply: the headline's term, the model's error, the row's own w − 1 or its
# square, w × r, or 1.
Later = Literal["term", "residual", "draw", "squared draw", "weighted", "one"]


@dataclass(frozen=True)
class Product(Estimated):
    policy: str
    outcome: str
    scope: Scope
    memory: Memory
    later: Later


@dataclass(frozen=True)
class ClusterMean(Estimated):
    """A mean in which each cluster counts once, however many rows it has."""

    policy: str
    outcome: str
    scope: Scope
    of: Literal["weight", "squared contrast", "rows", "squared rows", "spread"] = "weight"


@dataclass(frozen=True)
class Periods:
    """Clusters that follow one another in time, as a switchback's do."""

    starts: Ints
    draws_before: dict[str, Floats]  # by policy, the mean w − 1 of the period before each

    @classmethod
    def of(cls, parts: Parts, policies: Sequence[str], outcome: str) -> "Periods | None":
        def spans(part: ScoredChunk) -> list[tuple[Ints, Ints, Floats]]:
            assert part.cluster is not None
            time = np.asarray(part.time).astype(np.int64)
            first = np.flatnonzero(np.diff(part.cluster, prepend=-1))
            draws = [np.bincount(part.cluster, _draw(part[each, outcome])) for each in policies]
            ends = (each.reduceat(time, first) for each in (np.minimum, np.maximum))
            return [(next(ends), next(ends), np.array(draws) / np.bincount(part.cluster))]

        for some in (parts[:1], parts):  # users overlap, and one chunk is enough to show that
            starts, ends, draws = map(np.hstack, zip(*fold(some, spans), strict=True))
            order = np.argsort(starts)
            if np.sum(ends[order][:-1] < starts[order][1:]) < APART * (len(order) - 1):
                return None
        before = np.pad(draws[:, order[:-1]], ((0, 0), (1, 0)))
        return cls(starts[order], dict(zip(policies, before, strict=True)))


def measure_histories(
    config: Config,
    parts: Parts,
    wanted: Iterable[Quantity],
    users: Ints | None = None,
    periods: Periods | None = None,
) -> dict[Quantity, Measurement]:
    """`users` divides the clusters further, by row index: each has a history of its own."""
    return measure([partial(_Histories.of, config, users, periods, p) for p in parts], wanted)


@dataclass(frozen=True)
class _Histories:
    """A chunk that can also give each `Product` and `ClusterMean`."""

    config: Config
    part: ScoredChunk
    user: Ints | None  # 0, 1, … for each row
    order: Ints | None  # of the rows, by user and time
    periods: Periods | None
    earlier: dict[tuple[str, Scope, Memory], Floats]

    @classmethod
    def of(
        cls,
        config: Config,
        users: Ints | None,
        periods: Periods | None,
        load: Callable[[], ScoredChunk],
    ) -> "_Histories":
        part = load()
        user, order = part.cluster, None
        if user is not None and users is not None:
            user = pd.factorize(users[part.row_index] * len(user) + user)[0]
        if part.time is not None and user is not None and not (config.markov or periods):
            ties = np.random.default_rng(0).permutation(len(part.time))  # a file may be sorted
            order = np.lexsort([ties, part.time, user])
        return cls(config, part, user, order, periods, {})

    def summands(self, key: Any) -> Summands:
        if not isinstance(key, Product | ClusterMean):
            return self.part.summands(key)
        view = self.part.within(key.scope)
        scores = view[key.policy, key.outcome]
        if isinstance(key, ClusterMean):
            return Summands([self._over_clusters(view, key)], view.sample_weight, view.cluster)
        values = self._later(scores, key)
        if key.memory:
            if (history := (key.policy, key.scope, key.memory)) not in self.earlier:
                self.earlier[history] = self._earlier(key)
            earlier = self.earlier[history]
            values = values * (earlier if view.rows is None else earlier[view.rows])
        return Summands(scores.per_unit(values), view.sample_weight, view.cluster)

    def _over_clusters(self, view: ScoredChunk, key: ClusterMean) -> Ratio:
        assert view.cluster is not None
        cluster, scores = view.cluster, view[key.policy, key.outcome]
        if key.of == "spread":  # of the outcome, from one of the cluster's rows to the next
            steps = np.diff(scores.reward, prepend=0) * (np.diff(cluster, prepend=-1) == 0)
            return Ratio(steps**2)
        share = view.cached("share of its cluster", lambda: (1 / np.bincount(cluster))[cluster])
        if key.of in ("rows", "squared rows"):
            return Ratio(np.ones_like(share) if key.of == "rows" else 1 / share, share)
        if key.of == "weight":
            return Ratio((_draw(scores) + 1) * share, share)
        contrast = _draw(scores) - _draw(view[self.config.baseline, key.outcome])
        return Ratio(contrast**2 * share, share)

    def _later(self, scores: Scores, key: Product) -> Floats:
        if key.later in ("draw", "squared draw"):
            return _draw(scores) ** (1 if key.later == "draw" else 2)
        if key.later == "weighted":
            return (_draw(scores) + 1) * scores.reward
        if key.later != "term":
            return scores.residual if key.later == "residual" else np.ones_like(scores.weight)
        correction = scores.weight * scores.residual
        if isinstance(scores, EpisodeScores):
            return scores.prefix_weight * correction + (
                0 if key.memory else scores.first * scores.v_hat
            )
        return correction + scores.v_hat

    def _earlier(self, key: Product) -> Floats:
        if self.periods:
            time = np.asarray(self.part.time).astype(np.int64)
            period = np.searchsorted(self.periods.starts, time, "right") - 1
            return self.periods.draws_before[key.policy][period]
        scores, user = self.part[key.policy, key.outcome], self.user
        draws = np.ones_like(scores.weight) if key.memory in ("number", "any") else _draw(scores)
        if isinstance(scores, EpisodeScores):
            return _before(scores.step, draws, key.memory)
        assert user is not None
        if (rows := self.part.within(key.scope).rows) is not None:
            # Where a policy learned from the logged action, w − 1 need not have mean zero.
            draws = draws * np.bincount(rows, minlength=len(draws))
        if self.part.sample_weight is not None:
            draws = draws * self.part.sample_weight
        if self.order is None or key.memory == "others":  # without times, any row may be earlier
            return np.asarray(np.bincount(user, draws)[user] - draws)
        user, draws, earlier = user[self.order], draws[self.order], draws.copy()
        step = np.arange(len(user)) - np.searchsorted(user, user)
        if key.memory in ("last", "any"):
            earlier[self.order] = _before(step, draws, "last")
        else:  # any row of the same time may have come first, or been shown alongside
            assert self.part.time is not None
            ends = last_of_ties(user, self.part.time[self.order])
            earlier[self.order] = running_sum(step, draws)[ends] - draws
        return earlier


def _draw(scores: Scores) -> Floats:
    return scores.weight - (1 if scores.unsupported is None else 1 - scores.unsupported)


def _before(step: Ints, draws: Floats, memory: Memory) -> Floats:
    held = draws if memory == "last" else running_sum(step, draws)
    return np.where(step == 0, 0, np.roll(held, 1))
