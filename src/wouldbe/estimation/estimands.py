"""The quantities that a run estimates, written as arithmetic on the estimators' series."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from math import inf

from wouldbe.config import LOGGER, Config, denominator
from wouldbe.config.recounts import stated_metrics
from wouldbe.estimators import auxiliary
from wouldbe.estimators.calibrated import HEADLINE, Tuning, calibrated_dr
from wouldbe.inference.allowances import Limits
from wouldbe.inference.quantities import Bracket, Known, Quantity
from wouldbe.kinds.base import Method
from wouldbe.kinds.scored import BySegment, Scope, Series, of_metric, scope_of
from wouldbe.scoring.fitting import Fitted
from wouldbe.scoring.limits import limits_of, row_range
from wouldbe.scoring.shards import Scored

CLIPS = (2.0, 4.0, 6.0, 8.0, 12.0, 20.0, 40.0)
MAX_COMPARED = 30  # candidates; pairs grow as the square


@dataclass(frozen=True)
class Estimands:
    config: Config
    fitted: Fitted
    scored: Scored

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

    def clipping(self, clipped: str, policy: str) -> list[Quantity]:
        """The estimator at each of `CLIPS`. Caps that no weight reaches share one series."""
        config, weights = self.config, self.scored.aggregates[policy].weights
        largest = weights.largest if config.shape.is_one_choice else inf
        caps = (cap if cap < largest else CLIPS[-1] for cap in CLIPS)
        return [self.textbook(clipped, policy, config.primary, cap) for cap in caps]

    def value(self, policy: str, metric: str, scope: Scope, tuned_as: str | None = None) -> Bracket:
        """The headline, bracketed by the worst that its unsupported share could earn."""
        value = self._bracket(policy, metric, scope, tuned_as or policy)
        if not self.config.metrics[metric].per:
            return value
        ratio = value.over(self._bracket(policy, denominator(metric), scope, tuned_as or policy))
        is_negative = self.fitted.sample[LOGGER, denominator(metric)].reward.mean() < 0
        return Bracket.exact(Known(0)).minus(ratio) if is_negative else ratio

    def gain(self, policy: str, metric: str, scope: Scope, against: str | None = None) -> Bracket:
        other = self.value(
            against or self.config.baseline, metric, scope, tuned_as=against or policy
        )
        return self.value(policy, metric, scope).minus(other)

    def relative_gain(self, policy: str, metric: str) -> Bracket:
        scope = self.scope(policy)
        baseline = self.value(self.config.baseline, metric, scope, tuned_as=policy)
        return self.gain(policy, metric, scope).over(Bracket.exact(baseline.point))

    def fallback(self, policy: str, metric: str) -> tuple[Quantity, Quantity]:
        """The value and gain of the policy that defers to the logger where support is missing."""
        scope = self.scope(policy)

        def value(outcome: str) -> Quantity:
            logged = Series(auxiliary.unsupported_logged, policy, outcome, scope)
            return self._supported(policy, outcome, scope, self._tuning(policy, outcome)) + logged

        fallback = of_metric(self.config, metric, value)
        return fallback, fallback - self.value(self.config.baseline, metric, scope, policy).point

    def outcome_value(self, policy: str, outcome: str) -> Quantity:
        return self._headline(policy, outcome, self.scope(policy), self._tuning(policy, outcome))

    def fieller(self, policy: str, metric: str) -> tuple[Quantity, Quantity, Quantity]:
        """A ratio, its denominator, and their sum, whose variance gives their covariance."""
        ratio = self.value(policy, metric, self.scope(policy)).point
        bottom = self.outcome_value(policy, denominator(metric))
        return ratio, bottom, ratio + bottom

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

    def capped_shortfall(self, policy: str, cap: float, of_gain: bool = False) -> Quantity:
        own, baseline = (
            Series(auxiliary.shortfall, name, self.config.primary, self.scope(policy), cap)
            for name in (policy, self.config.baseline)
        )
        return own - baseline if of_gain else own

    def knows_tables(self, policy: str) -> bool:
        """Whether the weights that might have been drawn are known, and not modelled."""
        is_missing = self.scored.aggregates[policy].rows_without_tables
        return not (is_missing or self.fitted.scorer.models_logging_policy)

    def infers_excess(self, policy: str, of_gain: bool) -> bool:
        """Whether the mass above a cap must be held to what the mean weight shows."""
        names = (policy, self.config.baseline) if of_gain else (policy,)
        capped = (n for n in names if not (self.config.is_logger(n) or self.method(n).is_smoothed))
        return not all(map(self.knows_tables, capped))

    def disagreement(self, policy: str) -> Quantity | None:
        method, primary = self.method(policy), self.config.primary
        if method.cross_check is None:
            return None
        headline = self.textbook(method.basis, policy, primary)
        return self.textbook(method.cross_check, policy, primary) - headline

    def unadjusted(self, policy: str) -> tuple[Quantity, Quantity] | None:
        """The gain by reweighting alone, and how far that lies above the model's."""
        config, scope = self.config, self.scope(policy)
        methods = {name: self.method(name) for name in (policy, config.baseline)}
        checks = {name: each.cross_check for name, each in methods.items() if each.cross_check}
        if len(checks) < 2 or not (config.shape.is_one_choice and config.columns.features):
            return None

        def gain(estimators: Mapping[str, str]) -> Quantity:
            own, baseline = (
                of_metric(config, config.primary, partial(self._series, how, name, scope=scope))
                for name, how in estimators.items()
            )
            return own - baseline

        return gain(checks), gain(checks) - gain({n: each.basis for n, each in methods.items()})

    def why_not(self, estimator: str, policy: str) -> str | None:
        spec, scorer = self.config.policies.get(policy), self.fitted.scorer
        is_stochastic = self.scored.usage.stochastic_rows.get(policy) or (spec and spec.epsilon)
        if is_stochastic and "deterministic" in scorer.kind.registry[estimator].needs:
            return "It is defined for deterministic policies only."
        return scorer.why_not(estimator, policy)

    def by_segment(self, policy: str, column: str) -> Scope:
        return self.scope(policy) | {BySegment(column)}

    def pairs(self) -> list[tuple[str, str]]:
        config = self.config
        names = config.candidates if config.is_logger(config.baseline) else config.policies
        names = [name for name in names if name != config.baseline]
        return list(combinations(names, 2)) if len(names) <= MAX_COMPARED else []

    def lacks_support(self, policy: str) -> bool:
        return self.scored.aggregates[policy].unsupported_share > 0

    def limits(self, outcome: str) -> Limits:
        return limits_of(self.fitted.scorer, outcome, self.scored.observed[outcome])

    def with_errors(self) -> Iterator[Quantity]:
        """Everything that needs a standard error, a policy at a time."""
        config, primary = self.config, self.config.primary
        for metric in config.metrics:
            yield self.logged(metric)
            yield from self.value(config.baseline, metric, self.scope())
        for policy in config.scored_policies:
            yield self.shortfall(policy)
            for metric in (name for name, each in config.metrics.items() if each.per):
                yield from self.fieller(policy, metric)
            caps = {cap for o in config.outcomes for cap in self.fitted.tunings[policy, o].caps}
            for cap, of_gain in product(caps, (False, True)):
                if self.infers_excess(policy, of_gain):
                    yield self.capped_shortfall(policy, cap, of_gain)
            for metric in config.metrics if policy in config.policies else ():
                yield from self._about_metric(policy, metric)
            for column in (column for own, column in self.scored.segments if own == policy):
                yield from self.gain(policy, primary, self.by_segment(policy, column))
        for one, other in self.pairs():
            yield from self.gain(one, primary, self.scope(one, other), against=other)

    def values_only(self) -> Iterator[Quantity]:
        config = self.config
        yield from map(self.logged_outcome, config.outcomes)
        yield from (self.outcome_value(*key) for key in self.fitted.tunings)
        for policy in config.policies:
            if config.columns.truth:
                yield from (self.truth(n, self.scope(policy)) for n in (policy, config.baseline))
            for clipped in self.method(policy).clipped:
                yield from self.clipping(clipped, policy)

    def _about_metric(self, policy: str, metric: str) -> Iterator[Quantity]:
        scope = self.scope(policy)
        yield from self.value(policy, metric, scope)
        yield from self.gain(policy, metric, scope)
        yield from self.relative_gain(policy, metric)
        if metric not in stated_metrics(self.config):
            return
        for estimator in self.fitted.scorer.estimators:
            if not self.why_not(estimator, policy):
                yield self.textbook(estimator, policy, metric)
        if self.lacks_support(policy):
            yield from self.fallback(policy, metric)
        if metric == self.config.primary and (disagreement := self.disagreement(policy)):
            yield from (disagreement, *(self.unadjusted(policy) or ()))

    def _tuning(self, policy: str, outcome: str) -> Tuning:
        return self.fitted.tunings[policy, outcome].point

    def _series(
        self, estimator: str, policy: str, outcome: str, scope: Scope, cap: float | None = None
    ) -> Quantity:
        terms = self.fitted.scorer.kind.registry[estimator].terms
        if estimator == HEADLINE:
            return Series(terms, policy, outcome, scope, self._tuning(policy, outcome))
        threshold = cap or self.fitted.thresholds.get((estimator, policy, outcome))
        return Series(terms, policy, outcome, scope, threshold)

    def _headline(self, policy: str, outcome: str, scope: Scope, tuning: Tuning) -> Quantity:
        if (method := self.method(policy)).is_smoothed:
            return self._series(method.headline, policy, outcome, scope)
        if self.config.is_logger(policy):  # no cap bites on weights of 1, so one series serves all
            tuning = tuning._replace(cap=inf)
        return Series(calibrated_dr, policy, outcome, scope, tuning)

    def _bracket(self, policy: str, outcome: str, scope: Scope, tuned_as: str) -> Bracket:
        """A baseline is tuned like its candidate, whose lower end meets the baseline's upper."""
        tunings, is_baseline = self.fitted.tunings[tuned_as, outcome], tuned_as != policy
        rows, scorer = self.scored.observed[outcome].rows, self.fitted.scorer
        low, high = row_range(scorer, outcome, rows.low, rows.high)
        if scorer.horizon > 1:  # off the logger's paths a unit may end, and then it earns nothing
            low, high = min(low, 0), max(high, 0)

        def end(side: int, unknown_reward: float) -> Quantity:
            tuning = tunings.at(-side if is_baseline else side, is_baseline)
            end = self._supported(policy, outcome, scope, tuning)
            if self.method(policy).is_smoothed:
                end -= Series(auxiliary.smoothing_bias, policy, outcome, scope)
            unknown = Series(auxiliary.unsupported_rewards, policy, outcome, scope, tuning)
            return end + unknown * unknown_reward if self.lacks_support(policy) else end

        point = self._headline(policy, outcome, scope, tunings.at(0, is_baseline))
        return Bracket(end(-1, low), point, end(1, high))

    def _supported(self, policy: str, outcome: str, scope: Scope, tuning: Tuning) -> Quantity:
        """The part of the headline that is earned on supported actions."""
        headline = self._headline(policy, outcome, scope, tuning)
        imputed = Series(auxiliary.unsupported_imputed, policy, outcome, scope, tuning)
        return headline - imputed if self.lacks_support(policy) else headline
