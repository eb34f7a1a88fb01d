"""Tests whether rewards move with a unit's earlier actions, which the headline takes no account of.

With w the policy's one-step weight, w − 1 has mean zero whatever came before it, under any logger.
So if an action leaves no trace, later terms of the headline are uncorrelated with it; otherwise

    shift = E[ Σ_earlier (w − 1) × later term ]

is, to first order, what the headline would gain had the policy taken the earlier actions too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from wouldbe.config import Config
from wouldbe.estimators.episodes import EpisodeScores
from wouldbe.estimators.scores import Scores
from wouldbe.inference.quantities import Estimated, Known, Quantity
from wouldbe.inference.reducer import Measurement, Summands, measure
from wouldbe.inference.steps import running_sum
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.scored import Scope, ScoredChunk, of_metric, scope_of
from wouldbe.util.arrays import Floats, Ints

LEVEL = 0.001
# Which earlier actions count: all of them, the last alone, or none (the plain mean).
Memory = Literal["all", "last", None]
# What they multiply: the headline's term, the model's error, the row's own w − 1, or 1.
Later = Literal["term", "residual", "draw", "one"]


@dataclass(frozen=True)
class Product(Estimated):
    policy: str
    outcome: str
    scope: Scope
    memory: Memory
    later: Later


def unseen_shift(
    config: Config,
    parts: Sequence[Callable[[], ScoredChunk]],
    policy: str,
    metric: str,
    gain: Quantity,
) -> float | None:
    """How far earlier actions move the gain, if that is beyond noise and unsettles it."""
    shifts = partial(_shift_of_gain, config, policy, metric)
    memories: list[Memory] = ["all", "last"] if config.columns.time or config.markov else ["all"]
    # In a Markov state the model's error has mean zero after any action, so it needs no weight.
    laters: list[Later] = ["term", "residual"] if config.markov else ["term"]
    tests = [(shifts(m, later), shifts(m, "term")) for m in memories for later in laters]
    repeats = shifts("all", "draw")
    wanted = [gain, repeats, *(each for test, by in tests for each in (test, by, gain + by))]
    measured = measure([partial(_Histories.of, config, load) for load in parts], wanted)
    tail = LEVEL / (2 * len(tests) * len(config.deciding_metrics))
    if not config.markov and _side(measured[repeats], 0, tail):
        return None  # one draw served a cluster's rows, so the headline holds its lasting effects
    side = partial(
        _side, bar=config.turning_gain(metric), tail=(1 - config.decision.confidence) / 2
    )
    shown = side(measured[gain])
    for test, by in tests:
        shift = measured[by].value
        if shown:
            matters = shift * shown < 0 and side(measured[gain + by]) != shown
        else:
            matters = metric == config.primary and abs(shift) > measured[gain].se
        if matters and _side(measured[test], 0, tail):
            return shift
    return None


def _side(measured: Measurement, bar: float, tail: float) -> int:
    """1 or −1 if the quantity is shown to lie above or below the bar."""
    low, high = Uncertain.plain(measured).interval(tail)
    return int(low > bar + 1e-9) - int(high < bar - 1e-9)


def _shift_of_gain(
    config: Config, policy: str, metric: str, memory: Memory, later: Later
) -> Quantity:
    scope = scope_of(config, policy)

    def shift(name: str) -> Quantity:
        def mean(outcome: str, memory: Memory, later: Later) -> Quantity:
            return Product(name, outcome, scope, memory, later)

        def moved(outcome: str) -> Quantity:
            product = mean(outcome, memory, later)
            if config.markov or later == "draw":  # these have mean zero already
                return product
            return product - mean(outcome, memory, "one") * mean(outcome, None, later)

        if config.is_logger(name):
            return Known(0)
        if later == "draw" or not config.metrics[metric].per:
            return moved(metric)
        level = partial(mean, memory=None, later="term")
        with_history = of_metric(config, metric, lambda outcome: level(outcome) + moved(outcome))
        return with_history - of_metric(config, metric, level)

    own, baseline = shift(policy), shift(config.baseline)
    return own + baseline if later == "draw" else own - baseline


@dataclass(frozen=True)
class _Histories:
    """A chunk that can also give each `Product`."""

    config: Config
    part: ScoredChunk
    order: Ints | None  # of the rows, by cluster and time
    earlier: dict[tuple[str, Memory], Floats]

    @classmethod
    def of(cls, config: Config, load: Callable[[], ScoredChunk]) -> "_Histories":
        part, order = load(), None
        if part.time is not None and part.cluster is not None and not config.markov:
            ties = np.random.default_rng(0).permutation(len(part.time))  # a file may be sorted
            order = np.lexsort([ties, part.time, part.cluster])
        return cls(config, part, order, {})

    def summands(self, key: Any) -> Summands:
        if not isinstance(key, Product):
            return self.part.summands(key)
        view = self.part.within(key.scope)
        scores = view[key.policy, key.outcome]
        values = self._later(scores, key)
        if key.memory:
            if (key.policy, key.memory) not in self.earlier:
                self.earlier[key.policy, key.memory] = self._earlier(key)
            earlier = self.earlier[key.policy, key.memory]
            values = values * (earlier if view.rows is None else earlier[view.rows])
        return Summands(scores.per_unit(values), view.sample_weight, view.cluster)

    def _later(self, scores: Scores, key: Product) -> Floats:
        if key.later == "draw":
            return _draw(scores)
        if key.later != "term":
            return scores.residual if key.later == "residual" else np.ones_like(scores.weight)
        correction = scores.weight * scores.residual
        if isinstance(scores, EpisodeScores):
            return scores.prefix_weight * correction + (
                0 if key.memory else scores.first * scores.v_hat
            )
        return correction + scores.v_hat

    def _earlier(self, key: Product) -> Floats:
        scores, cluster = self.part[key.policy, key.outcome], self.part.cluster
        draws = _draw(scores)
        if isinstance(scores, EpisodeScores):
            return _before(scores.step, draws, key.memory)
        assert cluster is not None
        if self.part.sample_weight is not None:
            draws = draws * self.part.sample_weight
        if self.order is None:  # without times all other rows count: the later ones add only noise
            return np.asarray(np.bincount(cluster, draws)[cluster] - draws)
        step, earlier = np.arange(len(cluster)) - np.searchsorted(cluster, cluster), draws.copy()
        earlier[self.order] = _before(step, draws[self.order], key.memory)
        return earlier


def _draw(scores: Scores) -> Floats:
    return scores.weight + scores.or_zeros(scores.unsupported) - 1


def _before(step: Ints, draws: Floats, memory: Memory) -> Floats:
    held = running_sum(step, draws) if memory == "all" else draws
    return np.where(step == 0, 0, np.roll(held, 1))
