"""The estimands, measured, each with the data that its interval is made from."""

from dataclasses import replace

import numpy as np

from wouldbe.config import LOGGER, denominator
from wouldbe.estimation.estimands import Estimands
from wouldbe.estimation.groups import GroupedGains
from wouldbe.inference.allowances import MIN_ESS_FOR_INTERVAL, Caveat, Overlap, Uncertain
from wouldbe.inference.floor import NoiseSums
from wouldbe.inference.intervals import interval
from wouldbe.inference.quantities import Bracket, Quantity
from wouldbe.inference.reducer import Measurement, measure
from wouldbe.kinds.base import Assessment
from wouldbe.kinds.scored import Scope
from wouldbe.logs import Log
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Estimate
from wouldbe.scoring.aggregates import PolicyAggregates
from wouldbe.util.wording import number, percent


class Estimates:
    def __init__(self, estimands: Estimands, assessment: Assessment, log: Log) -> None:
        self.estimands, self.config, self.scored = estimands, estimands.config, estimands.scored
        self._assessment, self._cluster = assessment, log.cluster
        self.groups = GroupedGains.of(estimands, log)
        self._measured = measure(
            self.scored.parts, estimands.with_errors(), estimands.values_only()
        )

    def __getitem__(self, quantity: Quantity) -> Measurement:
        return self._measured[quantity]

    def aggregates(self, policy: str, scope: Scope | None = None) -> PolicyAggregates:
        own = self.scored.aggregates[policy, self.estimands.scope(policy)]
        return own if scope is None else self.scored.aggregates.get((policy, scope), own)

    def unsupported(self, policy: str, scope: Scope | None = None) -> float:
        return self.aggregates(policy, scope).unsupported_share

    def shortfall(self, policy: str) -> Measurement:
        return self[self.estimands.shortfall(policy)]

    def possibly_unsupported(self, policy: str) -> float:
        """The most that a `prob` policy may put on actions known to have zero propensity."""
        if not (unknown := self.scored.usage.unknown_support.get(policy)):
            return 0.0
        most = interval(self.shortfall(policy), (1 - self.config.decision.confidence) / 2).high
        share = unknown / self.aggregates(LOGGER).weights.population
        return float(np.fmin(np.maximum(most, 0), share))

    def knows_logging_table(self, policy: str) -> bool:
        """Whether the weights that might have been drawn are known, and not modelled."""
        is_modelled = self.estimands.fitted.scorer.models_logging_policy
        return self.aggregates(policy).has_second_moments and not is_modelled

    def is_baseline(self, policy: str) -> bool:
        return policy == self.config.baseline or self.aggregates(policy).acts_as_baseline

    def outcome_variance(self, metric: str) -> float:
        """The variance of one unit's outcome under the logger, allowing for clusters."""
        return self[self.estimands.logged(metric)].se ** 2 * self.aggregates(LOGGER).weights.units

    def value(self, policy: str, metric: str) -> Uncertain:
        return self._value(policy, metric, self._caveat(policy, metric))

    def gain(self, policy: str, metric: str, scope: Scope | None = None) -> Uncertain:
        scope, baseline = scope or self.estimands.scope(policy), self.config.baseline
        if self.is_baseline(policy):
            return Uncertain.plain(Measurement(0.0, self.scored.clusters + 2, 0.0, 0.0, 0.0))
        gain = self._uncertain(self.estimands.gain(policy, metric, scope), metric, policy, baseline)
        if self.unsupported(policy, scope) > MAX_UNSUPPORTED:
            gain = replace(gain, no_point=gain.no_point or "Support is missing here: bounds only.")
        gain = self._with_noise(gain, self.aggregates(policy, scope).gain_noise, metric)
        for name in (policy, baseline):
            overlap, caveat = self._overlap(name, metric), self._caveat(name, metric)
            gain = gain.with_overlap(overlap, caveat, subtracted=name == baseline)
        return gain

    def relative_gain(self, policy: str, metric: str) -> Uncertain:
        gain = self.gain(policy, metric)
        if self.is_baseline(policy):
            return gain
        baseline = self.value(self.config.baseline, metric).point
        if not abs(baseline.value) > 3 * baseline.se:
            reason = "The baseline's value is too near zero for a relative gain to mean much."
            return replace(gain, no_point=reason, no_interval=reason)
        bracket = self.estimands.relative_gain(policy, metric)
        lift = gain.over(abs(baseline.value), *(self[each] for each in bracket))
        return replace(lift, covers=self.groups.cover(bracket.point, lift.point))

    def difference(self, policy: str, against: str) -> Uncertain:
        primary, scope = self.config.primary, self.estimands.scope(policy, against)
        bracket = self.estimands.gain(policy, primary, scope, against)
        values = self.value(policy, primary), self.value(against, primary)
        return self._uncertain(bracket, primary, policy, against).with_allowances_of(*values)

    def fallback(self, policy: str, metric: str) -> list[Uncertain]:
        """The value and gain if the policy defers to the logger where support is missing."""
        wholes = self.value(policy, metric), self.gain(policy, metric)
        return [
            replace(
                Uncertain.plain(self[part]),
                unseen_variance=whole.unseen_variance,
                grain=whole.grain,
            )
            for whole, part in zip(wholes, self.estimands.fallback(policy, metric), strict=True)
        ]

    def by_estimator(self, estimator: str, policy: str, metric: str) -> Estimate:
        if estimator == self.estimands.method(policy).headline:
            return self.stated(self.value(policy, metric))
        # It shares the headline's allowances, but stands or falls by its own caveat.
        value = self._value(policy, metric, replace(self._caveat(policy, metric), no_interval=None))
        if reason := self.estimands.why_not(estimator, policy) or value.no_point:
            return Estimate(reason=reason)
        measured = self[self.estimands.textbook(estimator, policy, metric)]
        caveat, own = self._caveat(policy, metric, estimator), Uncertain.plain(measured)
        if self.estimands.fitted.scorer.kind.registry[estimator].sees_weights or caveat.is_biased:
            own = value.around(measured, caveat.is_biased)
        return self.stated(own.with_caveat(caveat))

    def stated(self, uncertain: Uncertain) -> Estimate:
        """The estimate as the result gives it, at the config's confidence."""
        point = uncertain.point
        low, high = uncertain.interval((1 - self.config.decision.confidence) / 2)
        reason = uncertain.no_point or uncertain.no_interval
        if uncertain.no_point:
            return Estimate(low=low, high=high, reason=reason)
        if not np.isfinite(point.value):
            reason = "No logged row carries weight for it, or its formula divides by zero."
        elif not np.isfinite(low + high):
            reason = reason or "Too few independent units, or weights too large, for an interval."
        return Estimate(estimate=point.value, se=point.se, low=low, high=high, reason=reason)

    def _value(self, policy: str, metric: str, caveat: Caveat) -> Uncertain:
        bracket = self.estimands.value(policy, metric, self.estimands.scope(policy))
        value = self._uncertain(bracket, metric, policy)
        value = self._with_noise(value, self.aggregates(policy).value_noise, metric)
        return value.with_overlap(self._overlap(policy, metric), caveat)

    def _caveat(self, policy: str, metric: str, estimator: str | None = None) -> Caveat:
        key = estimator or self.estimands.method(policy).headline, metric
        return self._assessment.policies[policy].caveats.get(key, Caveat())

    def _uncertain(self, bracket: Bracket, metric: str, *policies: str) -> Uncertain:
        uncertain = Uncertain(self[bracket.point], self[bracket.least], self[bracket.most])
        uncertain = replace(uncertain, covers=self.groups.cover(bracket.point, uncertain.point))
        for policy in reversed(policies):
            weights, clusters = self.aggregates(policy).weights, self.aggregates(policy).clusters
            if (mass := self.unsupported(policy)) > MAX_UNSUPPORTED:
                reason = (
                    f"Bounds only: {percent(mass)} of '{policy}' lies where the logs never went."
                )
                uncertain = replace(uncertain, no_point=reason)
            elif not self.knows_logging_table(policy) and weights.ess < MIN_ESS_FOR_INTERVAL:
                reason = (
                    f"No interval can hold: the effective sample is {number(weights.ess)}, "
                    "and without every action's probability the undrawn weights are unknown."
                )
                uncertain = replace(uncertain, no_interval=reason)
            elif self._cluster and clusters.ess < MIN_ESS_FOR_INTERVAL:
                reason = (
                    f"No interval can hold: the weight lies in about "
                    f"{number(clusters.ess, digits=1)} values of '{self._cluster}'."
                )
                uncertain = replace(uncertain, no_interval=reason)
        low, high = self.estimands.ranges[metric]
        if low == high and not self.config.metrics[metric].cost:
            reason = f"Every row holds {number(low)}, so the log shows nothing of its variation."
            uncertain = replace(uncertain, no_interval=reason)
        return uncertain

    def _with_noise(
        self, estimate: Uncertain, noise: dict[str, NoiseSums], metric: str
    ) -> Uncertain:
        if not self.config.metrics[metric].per:
            return estimate.with_noise(noise[metric], None)
        per, ratio = denominator(metric), self[self.estimands.logged(metric)].value
        size = self[self.estimands.logged_outcome(per)].value
        return estimate.with_noise(noise[metric], (noise[per], ratio, size))

    def _overlap(self, policy: str, metric: str) -> Overlap:
        config, aggregates, knows = (
            self.config,
            self.aggregates(policy),
            self.knows_logging_table(policy),
        )
        # The less is known of the logger, the fewer standard errors are put down to chance.
        excused = 2 if knows else 1 if aggregates.has_second_moments else 0.5
        is_settled = (config.columns.logging_probs and knows) or config.propensities == "estimated"
        credited, variance = self.estimands.logged(metric), self.outcome_variance(metric)
        if config.form(policy) == "prob":  # normalising credits that mass with its own value
            credited = self.estimands.value(policy, metric, self.estimands.scope(policy)).point
        is_ratio = config.metrics[metric].per
        return Overlap(
            self.unsupported(policy),
            self.shortfall(policy),
            self.possibly_unsupported(policy),
            None if is_settled else excused,
            variance,
            variance if is_ratio else aggregates.value_noise[metric].residual_variance,
            self.estimands.range_of(metric),
            None if is_ratio else self[credited].value,
        )
