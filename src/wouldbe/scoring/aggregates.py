"""The sums that diagnostics need, taken while a chunk is being scored."""

from dataclasses import dataclass

import numpy as np

from wouldbe.config import Config
from wouldbe.estimators.scores import Scores
from wouldbe.inference.floor import NoiseSums
from wouldbe.inference.terms import RatioTotals, total
from wouldbe.inference.weights import UnitWeights, WeightSummary
from wouldbe.kinds.scored import Scope, ScoredChunk, Segment, scope_of
from wouldbe.util.arrays import Bools, Floats, Ints
from wouldbe.util.merging import Mergeable

ROUNDING = 1e-7


@dataclass(frozen=True)
class PolicyAggregates(Mergeable):
    """One policy within one scope."""

    rows: int
    weights: WeightSummary
    clusters: WeightSummary  # of the weights summed in each cluster
    value_noise: dict[str, NoiseSums]  # by outcome
    gain_noise: dict[str, NoiseSums]
    events: Floats  # of the primary metric's unusual values: their number, Σw and Σw²
    unsupported: RatioTotals
    differing_rows: int  # from the baseline
    rows_without_second_moments: int  # where the weights that might have been drawn are unknown

    @property
    def has_second_moments(self) -> bool:
        return not self.rows_without_second_moments

    @property
    def unsupported_share(self) -> float:
        return self.unsupported.value if self.unsupported.numerator else 0.0

    @property
    def acts_as_baseline(self) -> bool:
        return bool(self.rows) and not (self.differing_rows or self.unsupported.numerator)

    @property
    def expected_ess(self) -> float:
        """The effective sample, counting the weights that might have been drawn and were not."""
        noise = next(iter(self.value_noise.values()))
        undrawn = noise.d2 / noise.expected_d2 if noise.expected_d2 else 1
        return self.weights.ess * min(undrawn, 1)

    @property
    def effective_events(self) -> float:
        _, weights, squares = self.events
        return float(weights**2 / squares) if squares else 0.0

    @property
    def expected_events(self) -> float:
        """What the effective sample would hold at the logger's rate of events."""
        return float(self.weights.ess * self.events[0] / max(self.weights.population, 1e-300))


def aggregate_policies(
    config: Config, scored: ScoredChunk, is_event: Bools
) -> dict[tuple[str, Scope], PolicyAggregates]:
    segments = [
        Segment(column, value)
        for column, labels in scored.segments.items()
        for value in labels.unique()
    ]
    return {
        (policy, scope): _aggregate(config, policy, scored.within(scope), is_event)
        for policy in config.scored_policies
        for scope in (
            scope_of(config, policy),
            *(scope_of(config, policy) | {each} for each in segments),
        )
    }


def _aggregate(config: Config, policy: str, view: ScoredChunk, is_event: Bools) -> PolicyAggregates:
    sampling = view.sample_weight
    own, baseline = view[policy, config.primary], view[config.baseline, config.primary]
    weights = WeightSummary.of(own.unit_weights(view.row_index, sampling))
    events = np.flatnonzero(is_event if view.rows is None else is_event[view.rows])
    counted = np.ones(len(events)) if sampling is None else sampling[events]
    on_events = own.noise().weight[events] * counted
    differs = np.abs(own.weight - baseline.weight) > ROUNDING
    if not config.is_logger(config.baseline):  # two policies can also differ on undrawn actions
        differs |= ~np.isclose(own.v_hat, baseline.v_hat, rtol=ROUNDING, atol=0)

    def noise(outcome: str, against_baseline: bool) -> NoiseSums:
        other = view[config.baseline, outcome] if against_baseline else None
        return NoiseSums.of(view[policy, outcome].noise(other), sampling, weights.population)

    return PolicyAggregates(
        rows=len(view.row_index),
        weights=weights,
        clusters=weights if view.cluster is None else _by_cluster(own, view.cluster, sampling),
        value_noise={outcome: noise(outcome, False) for outcome in config.outcomes},
        gain_noise={outcome: noise(outcome, True) for outcome in config.outcomes},
        events=np.array([counted.sum(), on_events.sum(), total(on_events, on_events)]),
        unsupported=own.unsupported_share().totals(sampling),
        differing_rows=int(np.count_nonzero(differs)),
        rows_without_second_moments=len(view.row_index) if own.second_moment is None else 0,
    )


def _by_cluster(own: Scores, cluster: Ints, sampling: Floats | None) -> WeightSummary:
    scaled, of_unit, counted, log_scale = own.unit_weights(cluster, sampling)
    sums = np.bincount(of_unit, scaled if counted is None else scaled * counted).astype(float)
    return WeightSummary.of(UnitWeights(sums, np.arange(len(sums)), None, log_scale))
