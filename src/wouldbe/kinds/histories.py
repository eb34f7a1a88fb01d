"""Means of what came before each row, times what it earned: the series that carry-over needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from wouldbe.config import Config
from wouldbe.estimators.episodes import EpisodeScores
from wouldbe.estimators.scores import Scores
from wouldbe.inference.quantities import Estimated, Quantity
from wouldbe.inference.reducer import Measurement, Summands, measure
from wouldbe.inference.terms import Ratio
from wouldbe.kinds.pasts import (
    Draws,
    Memory,
    Parts,
    UserPasts,
    before,
    by_decision,
)
from wouldbe.kinds.scored import Scope, ScoredChunk
from wouldbe.util.arrays import Floats

# What a row's past multiplies: the headline's term, the model's error, the row's own w − 1 or its
# square, w × r, or 1.
Later = Literal["term", "residual", "draw", "squared draw", "weighted", "one"]


@dataclass(frozen=True)
class Product(Estimated):
    policy: str
    outcome: str
    scope: Scope
    memory: Memory | None
    later: Later


@dataclass(frozen=True)
class ClusterMean(Estimated):
    """A mean in which each cluster counts once, however many rows it has."""

    policy: str
    outcome: str
    scope: Scope
    of: Literal["weight", "squared contrast", "rows", "squared rows", "spread"] = "weight"


def measure_histories(
    config: Config,
    parts: Parts,
    wanted: Iterable[Quantity],
    pasts: UserPasts | None = None,
) -> dict[Quantity, Measurement]:
    """Without `pasts`, a row's past lies in its cluster or, with `markov`, in its episode."""
    return measure([partial(_Histories.of, config, pasts, part) for part in parts], wanted)


@dataclass(frozen=True)
class _Histories:
    """A chunk that can also give each `Product` and `ClusterMean`."""

    config: Config
    part: ScoredChunk
    decisions: ScoredChunk
    pasts: UserPasts | None

    @classmethod
    def of(
        cls, config: Config, pasts: UserPasts | None, load: Callable[[], ScoredChunk]
    ) -> "_Histories":
        part = load()
        return cls(config, part, part if config.markov else by_decision(part), pasts)

    def summands(self, key: Any) -> Summands:
        if not isinstance(key, Product | ClusterMean):
            return self.part.summands(key)
        view = self.decisions.within(key.scope)
        scores = view[key.policy, key.outcome]
        if isinstance(key, ClusterMean):
            return Summands([self._over_clusters(view, key)], view.sample_weight, view.cluster)
        values = self._later(scores, key)
        if memory := key.memory:
            earlier = view.cached((key.policy, memory), lambda: self._earlier(key, memory))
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
            return Ratio((scores.draw + 1) * share, share)
        contrast = scores.draw - view[self.config.baseline, key.outcome].draw
        return Ratio(contrast**2 * share, share)

    def _later(self, scores: Scores, key: Product) -> Floats:
        if key.later in ("draw", "squared draw"):
            return scores.draw ** (1 if key.later == "draw" else 2)
        if key.later == "weighted":
            return (scores.draw + 1) * scores.reward
        if key.later != "term":
            return scores.residual if key.later == "residual" else np.ones_like(scores.weight)
        if not isinstance(scores, EpisodeScores):
            return scores.dr_term
        correction = scores.prefix_weight * scores.weight * scores.residual
        return correction if key.memory else correction + scores.first * scores.v_hat

    def _earlier(self, key: Product, memory: Memory) -> Floats:
        part = self.decisions
        if self.pasts:
            return self.pasts.earlier(part, key.policy, memory)
        if isinstance(scores := part[key.policy, key.outcome], EpisodeScores):
            return before(scores.step, scores.draw, memory)
        assert part.cluster is not None
        draws = part.cached(key.policy, lambda: Draws.of(part, key.policy, key.outcome, key.scope))
        return draws.recalled(memory, part.cluster, part.visits)
