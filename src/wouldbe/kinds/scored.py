"""A chunk after scoring, and the series of it that the reducer can be asked for."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wouldbe.config import Config, denominator
from wouldbe.estimators.calibrated import Tuning
from wouldbe.estimators.scores import Scores
from wouldbe.inference.pooling import BUCKETS
from wouldbe.inference.quantities import Estimated, Quantity
from wouldbe.inference.reducer import Summands
from wouldbe.inference.terms import Segments, Terms
from wouldbe.inference.visits import Visits
from wouldbe.logs.chunk import Chunk
from wouldbe.logs.training import after_training
from wouldbe.models.folds import fold_of
from wouldbe.util.arrays import Bools, Floats, Ints, renumber


class HeldOut(NamedTuple):
    """The rows that a policy did not learn from."""

    policy: str


@dataclass(frozen=True)
class BySegment:
    """The rows of each of a column's values, apart."""

    column: str


Scope = frozenset[HeldOut | BySegment]  # the rows that meet every condition
EVERYWHERE: Scope = frozenset()


def leaves_column(policy: str) -> str:
    """A learned tree's leaves make a segment of its own, under a name that no column has."""
    return f"\0{policy}"


def scope_of(config: Config, *policies: str) -> Scope:
    """The rows on which these and the baseline can be compared: none learned from them."""
    specs = {name: config.policies.get(name) for name in (*policies, config.baseline)}
    return frozenset(HeldOut(n) for n, p in specs.items() if p and (p.learner or p.trained_until))


def held_out_rows(
    config: Config, chunk: Chunk, training: Mapping[str, Bools] | None = None
) -> dict[str, Bools]:
    """By policy, the rows that it did not learn from. Learned policies saw those in `training`."""
    held_out = {}
    for name, policy in config.policies.items():
        if policy.learner:
            held_out[name] = np.ones(len(chunk), bool) if training is None else ~training[name]
        if policy.trained_until and chunk.time is not None:
            held_out[name] = after_training(policy, chunk) & held_out.get(name, True)
    return held_out


@dataclass(frozen=True)
class Series(Estimated):
    """An estimator's terms, on one policy, outcome and scope."""

    terms: Callable[..., Terms]
    policy: str
    outcome: str
    scope: Scope = EVERYWHERE
    threshold: float | Tuning | None = None


def of_metric(config: Config, metric: str, of_outcome: Callable[[str], Quantity]) -> Quantity:
    """A metric is one outcome, or a ratio of two."""
    if config.metrics[metric].per:
        return of_outcome(metric) / of_outcome(denominator(metric))
    return of_outcome(metric)


@dataclass(frozen=True)
class ScoredChunk:
    row_index: Ints
    sample_weight: Floats | None
    cluster: Ints | None
    scores: dict[tuple[str, str], Scores]  # by policy and outcome
    held_out: dict[str, Bools] = field(default_factory=dict)  # by policy, if not every row is
    segments: dict[str, pd.Categorical] = field(default_factory=dict)
    rows: Ints | None = None  # of `scores`, if this is a view of some
    time: NDArray[np.datetime64] | None = None  # when each row's unit began; a view has none
    propensity: Floats | None = None  # as logged; a view has none
    by: Segments | None = None  # if its sums are taken by segment
    bucket: NDArray[np.uint8] | None = None  # of each row's cluster, the same on every night
    visits: Visits | None = None  # of the units, if they have clusters and times
    _views: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        config: Config,
        chunk: Chunk,
        score: Callable[[str], Callable[[str], Scores]],
        training: Mapping[str, Bools] | None = None,
    ) -> "ScoredChunk":
        """`score` takes an outcome, and gives the function that scores each policy on it."""
        scores: dict[tuple[str, str], Scores] = {}
        fold = fold_of(chunk.split_hash, config.models.folds).astype(np.int8)
        for outcome in config.outcomes:
            of_policy = score(outcome)
            scores |= {
                (name, outcome): replace(of_policy(name), fold=fold)
                for name in config.scored_policies
            }
        segments, time = chunk.segments, chunk.time
        if chunk.step is not None:  # a unit belongs to the segment of its first row
            first = np.arange(len(chunk)) - chunk.step
            segments = {name: each[first] for name, each in segments.items()}
            time = None if time is None else time[first]
        held_out = held_out_rows(config, chunk, training)
        rows = chunk.row_index, chunk.sample_weight, chunk.cluster
        bucket = None if chunk.cluster is None else (chunk.split_hash * BUCKETS).astype(np.uint8)
        scored = cls(*rows, scores, held_out, segments, time=time, propensity=chunk.propensity)
        return replace(scored, bucket=bucket, visits=_visits(chunk))

    def __getitem__(self, key: tuple[str, str]) -> Scores:
        rows, scores = self.rows, self.scores[key]
        return scores if rows is None else self.cached(key, lambda: scores.take(rows))

    def within(self, scope: Scope) -> "ScoredChunk":
        if split := next((each for each in scope if isinstance(each, BySegment)), None):
            return self.cached(scope, lambda: self._by_segment(scope, split))
        return self.cached(scope, lambda: self._held_out(scope)) if scope else self

    def cached[Item](self, key: Hashable, make: Callable[[], Item]) -> Item:
        """Keeps what several sums share, for as long as one pass holds the chunk."""
        if key not in self._views:
            self._views[key] = make()
        made: Item = self._views[key]
        return made

    def summands(self, series: Series) -> Summands:
        view = self.within(series.scope)
        threshold = () if series.threshold is None else (series.threshold,)
        terms = series.terms(view[series.policy, series.outcome], *threshold)
        return Summands(terms, view.sample_weight, view.cluster, view.by)

    def rows_by_hour(self, scope: Scope = EVERYWHERE) -> dict[int, int]:
        """By the hour since 1970."""
        if self.time is None:
            return {}
        times = self.time[self.within(scope).rows] if scope else self.time
        hours = times[~np.isnat(times)].astype("datetime64[h]").astype(int)
        found, rows = np.unique(hours, return_counts=True)
        return dict(zip(found.tolist(), rows.tolist(), strict=True))

    def lean(self) -> "ScoredChunk":
        """A copy without caches, or what only the aggregates need."""
        scores = {key: scores.without_tables() for key, scores in self.scores.items()}
        return replace(self, scores=scores, _views={})

    def _held_out(self, scope: Scope) -> "ScoredChunk":
        names = (each.policy for each in scope if isinstance(each, HeldOut))
        rows = np.flatnonzero(np.all([self.held_out[name] for name in names], axis=0))
        return ScoredChunk(
            self.row_index[rows],
            None if self.sample_weight is None else self.sample_weight[rows],
            None if self.cluster is None else renumber(self.cluster[rows]),
            self.scores,
            rows=rows,
        )

    def _by_segment(self, scope: Scope, split: BySegment) -> "ScoredChunk":
        """A cluster's rows in one segment make a cluster."""
        view, labels = self.within(scope - {split}), self.segments[split.column]
        code = labels.codes if view.rows is None else labels.codes[view.rows]
        by = Segments(code.astype(np.intp), len(labels.categories))
        cells = None if view.cluster is None else pd.factorize(view.cluster * by.values + code)[0]
        return replace(view, cluster=cells, by=by, _views={})


def _visits(chunk: Chunk) -> Visits | None:
    if chunk.cluster is None or chunk.time is None:
        return None
    units = slice(None) if chunk.step is None else np.flatnonzero(chunk.step == 0)
    return Visits.of(chunk.cluster[units], chunk.time[units], chunk.row_index[units])
