"""The quantities that a run estimates, written as arithmetic on the estimators' series."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from wouldbe.config import LOGGER, Config, denominator
from wouldbe.estimators import auxiliary
from wouldbe.inference.quantities import Bracket, Known, Quantity
from wouldbe.kinds.base import Method
from wouldbe.kinds.scored import Scope, Segment, Series, of_metric, scope_of
from wouldbe.scoring.fitting import Fitted
from wouldbe.scoring.shards import Scored

CLIPS = (2.0, 4.0, 6.0, 8.0, 12.0, 20.0, 40.0)
MAX_COMPARED = 30  # candidates; pairs grow as the square


@dataclass(frozen=True)
class Estimands:
    config: Config
    fitted: Fitted
    scored: Scored
    ranges: Mapping[str, tuple[float, float]]  # of each outcome, as observed

    def method(self, policy: str) -> Method:
        return self.fitted.scorer.kind.method(policy)

    def scope(self, *policies: str) -> Scope:
        return scope_of(self.config, *policies)

    def textbook(
        self, estimator: str, policy: str, metric: str, cap: float | None = None
    ) -> Quantity:
        scope = self.scope(policy)
        return of_metric(
            self.config, metric, lambda o: self._series(estimator, policy, o, scope, cap)
        )

    def value(self, policy: str, metric: str, scope: Scope, like: str | None = None) -> Bracket:
        """The headline, bracketed by the worst that its unsupported share could earn."""
        value = self._bracket(policy, metric, scope, like or policy)
        if not self.config.metrics[metric].per:
            return value
        ratio = value.over(self._bracket(policy, denominator(metric), scope, like or policy))
        is_negative = self.fitted.sample[LOGGER, denominator(metric)].reward.mean() < 0
        return Bracket.exact(Known(0)).minus(ratio) if is_negative else ratio

    def gain(self, policy: str, metric: str, scope: Scope, against: str | None = None) -> Bracket:
        other = self.value(against or self.config.baseline, metric, scope, like=policy)
        return self.value(policy, metric, scope).minus(other)

    def relative_gain(self, policy: str, metric: str) -> Bracket:
        scope = self.scope(policy)
        baseline = self.value(self.config.baseline, metric, scope, like=policy)
        return self.gain(policy, metric, scope).over(Bracket.exact(baseline.point))

    def fallback(self, policy: str, metric: str) -> tuple[Quantity, Quantity]:
        """The value and gain of the policy that defers to the logger where support is missing."""
        scope = self.scope(policy)

        def value(outcome: str) -> Quantity:
            logged = Series(auxiliary.unsupported_logged, policy, outcome, scope)
            return self._supported(policy, outcome, scope) + logged

        fallback = of_metric(self.config, metric, value)
        return fallback, fallback - self.value(self.config.baseline, metric, scope, policy).point

    def logged(self, metric: str) -> Quantity:
        return of_metric(self.config, metric, self.logged_outcome)

    def logged_outcome(self, outcome: str) -> Quantity:
        return Series(auxiliary.logged_value, LOGGER, outcome)

    def truth(self, policy: str, scope: Scope) -> Quantity:
        return Series(auxiliary.true_value, policy, self.config.primary, scope)

    def shortfall(self, policy: str) -> Quantity:
        """The policy's mass that neither its weights nor missing support account for."""
        mass = Series(auxiliary.accounted_mass, policy, self.config.primary, self.scope(policy))
        return Known(1) - mass

    def disagreement(self, policy: str) -> Quantity | None:
        method, primary = self.method(policy), self.config.primary
        if method.cross_check is None:
            return None
        headline = self.textbook(method.headline, policy, primary)
        return self.textbook(method.cross_check, policy, primary) - headline

    def clipping_shift(self, policy: str) -> tuple[float, Quantity] | None:
        """What capping the tail of the weights does to the headline, and the cap.

        A cap below most of the weight tests the reward model, not the tail: under a uniform logger
        of 80 actions every weight is 80. So the cap rises until it spares the bulk.
        """
        weights, method = (
            self.scored.aggregates[policy, self.scope(policy)].weights,
            self.method(policy),
        )
        caps = [cap for cap in (self.config.clip, *CLIPS) if cap >= self.config.clip]
        cap = next((cap for cap in caps if weights.mass_above(cap) < 0.6), None)
        for clipped, twin in method.clipped.items():
            if cap is not None and cap < weights.largest and twin == method.headline:
                capped = self.textbook(clipped, policy, self.config.primary, cap)
                return cap, capped - self.textbook(twin, policy, self.config.primary)
        return None

    def why_not(self, estimator: str, policy: str) -> str | None:
        spec, scorer = self.config.policies.get(policy), self.fitted.scorer
        is_stochastic = self.scored.usage.stochastic_rows.get(policy) or (spec and spec.epsilon)
        if is_stochastic and "deterministic" in scorer.kind.registry[estimator].needs:
            return "It is defined for deterministic policies only."
        return scorer.why_not(estimator, policy)

    def segments(self, policy: str) -> dict[Segment, Scope]:
        aggregates = self.scored.aggregates
        scopes = (s for (name, s), each in aggregates.items() if name == policy and each.rows)
        found = {each: scope for scope in scopes for each in scope if isinstance(each, Segment)}
        return dict(sorted(found.items()))

    def pairs(self) -> list[tuple[str, str]]:
        config = self.config
        names = config.candidates if config.is_logger(config.baseline) else config.policies
        names = [name for name in names if name != config.baseline]
        return list(combinations(names, 2)) if len(names) <= MAX_COMPARED else []

    def lacks_support(self, policy: str) -> bool:
        return self.scored.aggregates[policy, self.scope(policy)].unsupported.numerator > 0

    def range_of(self, outcome: str) -> tuple[float, float]:
        """What one row can earn, net of costs: `bounds`, else what the log shows."""
        metric = self.config.metrics.get(outcome)
        low, high = (metric and metric.bounds) or self.ranges[outcome]
        costs = [0, *metric.deductions.values()] if metric else [0]
        return low - max(costs), high - min(costs)

    def with_errors(self) -> Iterator[Quantity]:
        """Everything that needs a standard error, a policy at a time."""
        config, primary = self.config, self.config.primary
        for metric in config.metrics:
            yield self.logged(metric)
            yield from self.value(config.baseline, metric, self.scope())
        for policy in config.scored_policies:
            yield self.shortfall(policy)
            for metric in config.metrics if policy in config.policies else ():
                yield from self._about_metric(policy, metric)
            for within in self.segments(policy).values() if policy in config.policies else ():
                yield from self.gain(policy, primary, within)
        for one, other in self.pairs():
            yield from self.gain(one, primary, self.scope(one, other), against=other)

    def values_only(self) -> Iterator[Quantity]:
        config = self.config
        yield from map(self.logged_outcome, config.outcomes)
        for policy in config.policies:
            if config.columns.truth:
                yield from (self.truth(n, self.scope(policy)) for n in (policy, config.baseline))
            for clipped in self.method(policy).clipped:
                yield from (self.textbook(clipped, policy, config.primary, cap) for cap in CLIPS)

    def _about_metric(self, policy: str, metric: str) -> Iterator[Quantity]:
        scope = self.scope(policy)
        yield from self.value(policy, metric, scope)
        yield from self.gain(policy, metric, scope)
        yield from self.relative_gain(policy, metric)
        for estimator in self.fitted.scorer.estimators:
            if not self.why_not(estimator, policy):
                yield self.textbook(estimator, policy, metric)
        if self.lacks_support(policy):
            yield from self.fallback(policy, metric)
        if metric == self.config.primary:
            if disagreement := self.disagreement(policy):
                yield disagreement
            if shift := self.clipping_shift(policy):
                yield shift[1]

    def _series(
        self, estimator: str, policy: str, outcome: str, scope: Scope, cap: float | None = None
    ) -> Quantity:
        threshold = cap or self.fitted.thresholds.get((estimator, policy, outcome))
        terms = self.fitted.scorer.kind.registry[estimator].terms
        return Series(terms, policy, outcome, scope, threshold)

    def _bracket(self, policy: str, outcome: str, scope: Scope, like: str) -> Bracket:
        """Where it can, a baseline takes its candidate's estimator, so that their errors cancel."""
        estimator, method, lacks = (
            self.method(like).headline,
            self.method(policy),
            self.lacks_support(policy),
        )
        if self.why_not(estimator, policy) or lacks or method.is_smoothed:
            estimator = method.headline
        point = self._series(estimator, policy, outcome, scope)
        supported = self._supported(policy, outcome, scope) if lacks else point
        if method.is_smoothed:
            supported -= Series(auxiliary.smoothing_bias, policy, outcome, scope)
        if not lacks:
            return Bracket(supported, point, supported)
        unknown = Series(auxiliary.unsupported_rewards, policy, outcome, scope)
        low, high = self.fitted.scorer.unknown_range(*self.range_of(outcome))
        return Bracket(supported + unknown * low, point, supported + unknown * high)

    def _supported(self, policy: str, outcome: str, scope: Scope) -> Quantity:
        """The part of the headline that is earned on supported actions."""
        estimator = self.method(policy).headline
        point = self._series(estimator, policy, outcome, scope)
        if "model" in self.fitted.scorer.kind.registry[estimator].needs:
            return point - Series(auxiliary.unsupported_imputed, policy, outcome, scope)
        return point - point * Series(auxiliary.unsupported_share, policy, outcome, scope)
