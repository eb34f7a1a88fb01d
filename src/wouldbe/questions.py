"""The quantities that a run estimates, written as arithmetic on the estimators' series."""

from collections.abc import Callable, Iterator
from itertools import combinations

from wouldbe.config import LOGGER, denominator
from wouldbe.fitting import Fitted
from wouldbe.inference.quantities import Bracket, Estimated, Known, Quantity
from wouldbe.scored import EVERYWHERE, Scope, Segment, Series
from wouldbe.scoring import Scored

CLIPS = (2.0, 4.0, 6.0, 8.0, 12.0, 20.0, 40.0)
MAX_COMPARED = 30  # candidates; pairs grow as the square


class Questions:
    def __init__(self, fitted: Fitted, scored: Scored) -> None:
        self.fitted, self.scored = fitted, scored
        self.kind, self.config = fitted.kind, fitted.kind.config

    def estimate(
        self, estimator: str, policy: str, metric: str, cap: float | None = None
    ) -> Quantity:
        """An estimator's textbook value."""
        scope = self.kind.scope(policy)
        return self._of_metric(metric, lambda o: self._series(estimator, policy, o, scope, cap))

    def value(self, policy: str, metric: str, scope: Scope, like: str | None = None) -> Bracket:
        """The headline, bracketed by the worst that its unsupported share could earn."""
        value = self._bracket(policy, metric, scope, like or policy)
        if not self.config.metrics[metric].per:
            return value
        ratio = value.over(self._bracket(policy, denominator(metric), scope, like or policy))
        is_negative = self.fitted.sample.outcomes[denominator(metric)].mean() < 0
        return Bracket.exact(Known(0)).minus(ratio) if is_negative else ratio

    def gain(self, policy: str, metric: str, scope: Scope, against: str | None = None) -> Bracket:
        other = self.value(against or self.config.baseline, metric, scope, like=policy)
        return self.value(policy, metric, scope).minus(other)

    def relative_gain(self, policy: str, metric: str) -> Bracket:
        scope = self.kind.scope(policy)
        baseline = self.value(self.config.baseline, metric, scope, like=policy)
        return self.gain(policy, metric, scope).over(Bracket.exact(baseline.point))

    def fallback(self, policy: str, metric: str) -> tuple[Quantity, Quantity]:
        """The value and gain of the policy that defers to the logger where support is missing."""
        scope = self.kind.scope(policy)

        def value(outcome: str) -> Quantity:
            logged = self.of_scores("unsupported_logged", policy, outcome, scope)
            return self._supported(policy, outcome, scope) + logged

        fallback = self._of_metric(metric, value)
        return fallback, fallback - self.value(self.config.baseline, metric, scope, policy).point

    def logged(self, metric: str) -> Quantity:
        return self._of_metric(metric, lambda o: self.of_scores("logged_value", LOGGER, o))

    def truth(self, policy: str, scope: Scope) -> Quantity:
        return self.of_scores("simulated_value", policy, self.config.primary, scope)

    def accounted_mass(self, policy: str, scope: Scope) -> Quantity:
        return self.of_scores("accounted_mass", policy, self.config.primary, scope)

    def unsupported_share(self, policy: str, scope: Scope) -> Quantity:
        return self.of_scores("unsupported_share", policy, self.config.primary, scope)

    def disagreement(self, policy: str) -> Quantity | None:
        other, primary = self.kind.cross_check(policy), self.config.primary
        if other is None:
            return None
        headline = self.estimate(self.kind.headline(policy), policy, primary)
        return self.estimate(other, policy, primary) - headline

    def clipping_shift(self, policy: str) -> tuple[float, Quantity] | None:
        """What capping the tail of the weights does to the headline, and the cap.

        A cap below most of the weight tests the reward model, not the tail: under a uniform logger
        of 80 actions every weight is 80. So the cap rises until it spares the bulk.
        """
        weights = self.scored.tallies[policy, self.kind.scope(policy)].weights
        caps = [cap for cap in (self.config.clip, *CLIPS) if cap >= self.config.clip]
        cap = next((cap for cap in caps if weights.mass_above(cap) < 0.6), None)
        for clipped, twin in self.kind.clipped(policy).items():
            if cap is not None and cap < weights.largest and twin == self.kind.headline(policy):
                capped = self.estimate(clipped, policy, self.config.primary, cap)
                return cap, capped - self.estimate(twin, policy, self.config.primary)
        return None

    def why_not(self, estimator: str, policy: str) -> str | None:
        spec = self.config.policies.get(policy)
        is_soft = self.scored.usage.stochastic_rows.get(policy) or (spec and spec.epsilon)
        needs = self.kind.registry[estimator].needs
        return next(filter(None, (self.kind.unmet(n, policy, not is_soft) for n in needs)), None)

    def segments(self, policy: str) -> dict[Segment, Scope]:
        scopes = (
            s for (name, s), tally in self.scored.tallies.items() if name == policy and tally.rows
        )
        found = {each: scope for scope in scopes for each in scope if isinstance(each, Segment)}
        return dict(sorted(found.items()))

    def pairs(self) -> list[tuple[str, str]]:
        baseline = self.config.baseline
        names = [name for name in self.config.policies if name != baseline]
        names = [n for n in names if not (self.kind.is_logger(n) and self.kind.is_logger(baseline))]
        return list(combinations(names, 2)) if len(names) <= MAX_COMPARED else []

    def has_gaps(self, policy: str) -> bool:
        return self.scored.tallies[policy, self.kind.scope(policy)].unsupported_rows > 0

    def range_of(self, outcome: str) -> tuple[float, float]:
        """What one row can earn, net of costs: `bounds`, else what the log shows."""
        metric = self.config.metrics.get(outcome)
        low, high = (metric and metric.bounds) or self.fitted.validation.ranges[outcome]
        costs = [0, *metric.deductions.values()] if metric else [0]
        return low - max(costs), high - min(costs)

    def with_errors(self) -> Iterator[Quantity]:
        """Everything that needs a standard error, a policy at a time."""
        config, primary = self.config, self.config.primary
        for metric in config.metrics:
            yield self.logged(metric)
            yield from self.value(config.baseline, metric, self.kind.scope())
        for policy in self.kind.policies:
            scope = self.kind.scope(policy)
            yield self.accounted_mass(policy, scope)
            for metric in config.metrics if policy in config.policies else ():
                yield from self._about_metric(policy, metric)
            for within in self.segments(policy).values() if policy in config.policies else ():
                yield from self.gain(policy, primary, within)
        for one, other in self.pairs():
            yield from self.gain(one, primary, self.kind.scope(one, other), against=other)

    def values_only(self) -> Iterator[Quantity]:
        primary = self.config.primary
        yield from (self.of_scores("logged_value", LOGGER, each) for each in self.config.outcomes)
        for policy in self.kind.policies:
            scope = self.kind.scope(policy)
            for within in (scope, *self.segments(policy).values()) if self.has_gaps(policy) else ():
                yield self.unsupported_share(policy, within)
            if self.config.columns.truth:
                yield from (self.truth(policy, scope), self.truth(self.config.baseline, scope))
            for clipped in self.kind.clipped(policy) if policy in self.config.policies else ():
                yield from (self.estimate(clipped, policy, primary, cap) for cap in CLIPS)

    def of_scores(
        self, method: str, policy: str, outcome: str, scope: Scope = EVERYWHERE
    ) -> Quantity:
        return Estimated(Series(method, policy, outcome, scope))

    def _about_metric(self, policy: str, metric: str) -> Iterator[Quantity]:
        scope = self.kind.scope(policy)
        yield from self.value(policy, metric, scope)
        yield from self.gain(policy, metric, scope)
        yield from self.relative_gain(policy, metric)
        for estimator in self.kind.estimators:
            if not self.why_not(estimator, policy):
                yield self.estimate(estimator, policy, metric)
        if self.has_gaps(policy):
            yield from self.fallback(policy, metric)
        if metric == self.config.primary:
            if disagreement := self.disagreement(policy):
                yield disagreement
            if shift := self.clipping_shift(policy):
                yield shift[1]

    def _of_metric(self, metric: str, of_outcome: Callable[[str], Quantity]) -> Quantity:
        if self.config.metrics[metric].per:
            return of_outcome(metric) / of_outcome(denominator(metric))
        return of_outcome(metric)

    def _series(
        self, estimator: str, policy: str, outcome: str, scope: Scope, cap: float | None = None
    ) -> Quantity:
        threshold = cap or self.fitted.thresholds.get((estimator, policy, outcome))
        terms = self.kind.registry[estimator].terms
        return Estimated(Series(terms, policy, outcome, scope, threshold))

    def _bracket(self, policy: str, outcome: str, scope: Scope, like: str) -> Bracket:
        """Where it can, a baseline takes its candidate's estimator, so that their errors cancel."""
        estimator, is_smoothed = self.kind.headline(like), self.kind.is_smoothed(policy)
        if self.why_not(estimator, policy) or self.has_gaps(policy) or is_smoothed:
            estimator = self.kind.headline(policy)
        point = self._series(estimator, policy, outcome, scope)
        supported = self._supported(policy, outcome, scope) if self.has_gaps(policy) else point
        if is_smoothed:
            supported -= self.of_scores("smoothing_bias", policy, outcome, scope)
        if not self.has_gaps(policy):
            return Bracket(supported, point, supported)
        unknown = self.of_scores("unsupported_exposure", policy, outcome, scope)
        low, high = self.kind.unknown_range(*self.range_of(outcome))
        return Bracket(supported + unknown * low, point, supported + unknown * high)

    def _supported(self, policy: str, outcome: str, scope: Scope) -> Quantity:
        """The part of the headline that is earned on supported actions."""
        estimator = self.kind.headline(policy)
        point = self._series(estimator, policy, outcome, scope)
        if "model" in self.kind.registry[estimator].needs:
            return point - self.of_scores("unsupported_imputed", policy, outcome, scope)
        return point - point * self.unsupported_share(policy, scope)
