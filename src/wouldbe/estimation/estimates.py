"""The estimands, measured, each with the data that its interval is made from."""

from dataclasses import replace
from functools import cache
from math import isfinite

import numpy as np

from wouldbe.config import LOGGER, denominator
from wouldbe.estimation.estimands import Estimands
from wouldbe.estimation.groups import GroupedGains, group_tallies
from wouldbe.inference.intervals import Allowance, Interval, interval
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.inference.quantities import Bracket, Quantity
from wouldbe.inference.reducer import Measurement, measure_and_tally
from wouldbe.inference.uncertain import (
    ANYWHERE,
    BEYOND_NOISE,
    MIN_ESS_FOR_INTERVAL,
    Caveat,
    End,
    Uncertain,
)
from wouldbe.kinds.base import Assessment
from wouldbe.kinds.churn import shortfall_by_draw
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Estimate
from wouldbe.scoring.aggregates import PolicyAggregates
from wouldbe.scoring.facts import LogFacts
from wouldbe.util.wording import number, percent


class Estimates:
    def __init__(self, estimands: Estimands, assessment: Assessment, facts: LogFacts) -> None:
        self.estimands, self.config, self.scored = estimands, estimands.config, estimands.scored
        self.facts, self._assessment = facts, assessment
        tallies = group_tallies(estimands, facts)
        self._measured, sums = measure_and_tally(
            self.scored.parts, estimands.with_errors(), estimands.values_only(), tallies
        )
        self.groups = GroupedGains(sums, self._lifts(), self.config.independent)
        self.by_draw = cache(self._by_draw)
        self._value = cache(self._uncached_value)

    def __getitem__(self, quantity: Quantity) -> Measurement:
        return self._measured[quantity]

    def aggregates(self, policy: str) -> PolicyAggregates:
        return self.scored.aggregates[policy]

    def unsupported(self, policy: str) -> float:
        return self.aggregates(policy).unsupported_share

    def shortfall(self, policy: str) -> Measurement:
        return self[self.estimands.shortfall(policy)]

    def shortfall_of_draws(self, policy: str) -> Measurement:
        """That of the rows, unless one arm's clusters having more rows is what it shows."""
        by_row = self.shortfall(policy)
        is_shown = abs(by_row.value) > np.maximum(BEYOND_NOISE * by_row.se, MAX_UNSUPPORTED)
        return (self.by_draw(policy) if is_shown else None) or by_row

    def possibly_unsupported(self, policy: str) -> float:
        """The most that a `prob` policy may put on actions known to have zero propensity."""
        if not (unknown := self.scored.usage.unknown_support.get(policy)):
            return 0.0
        most = interval(self.shortfall(policy), self.config.decision.tail).high
        share = unknown / self.aggregates(LOGGER).weights.population
        return float(np.fmin(np.maximum(most, 0), share))

    def is_baseline(self, policy: str) -> bool:
        return policy == self.config.baseline or self.aggregates(policy).acts_as_baseline

    def sides(self, policy: str, metric: str, bar_of: str | None = None) -> list[int]:
        """1 or −1 if the gain is shown above or below a bar: at the strictest tail, and plain."""
        decision, bar = self.config.decision, self.config.turning_gain(bar_of or metric)
        tails = verdict_tail(decision.confidence, len(self.config.candidates)), decision.tail
        ends = map(self.gain(policy, metric).interval, tails)
        return [int(low > bar) - int(high < bar) for low, high in ends]

    def at_stake(self, policy: str) -> list[str]:
        """The metrics on which its verdict can turn. No guardrail can save a policy that loses."""
        config, primary = self.config, self.config.primary
        is_loss = set(self.sides(policy, primary)) == {-config.metrics[primary].sign}
        return [primary] if is_loss else config.deciding_metrics

    def logged(self, metric: str) -> Uncertain:
        plain = Uncertain.plain(self[self.estimands.logged(metric)])
        return replace(plain, possible=self._possible(metric))

    def value(self, policy: str, metric: str) -> Uncertain:
        return self._value(policy, metric).with_caveat(self._caveat(policy, metric))

    def gain(self, policy: str, metric: str, by: str | None = None) -> Uncertain:
        """`by` names a segment, and then each number is an array over its values."""
        estimands, baseline = self.estimands, self.config.baseline
        if self.is_baseline(policy):
            return Uncertain.plain(Measurement(0.0, self.scored.clusters + 2, 0.0, 0.0, 0.0))
        low, high = (self._allowance(policy, metric, side, True, by) for side in (-1, 1))
        scope = estimands.by_segment(policy, by) if by else estimands.scope(policy)
        bracket = estimands.gain(policy, metric, scope)
        return self._difference(self._uncertain(bracket, low, high), metric, policy, baseline)

    def relative_gain(self, policy: str, metric: str) -> Uncertain:
        gain = self.gain(policy, metric)
        if self.is_baseline(policy):
            return gain
        baseline = self.value(self.config.baseline, metric).point
        if not abs(baseline.value) > 3 * baseline.se:
            reason = "The baseline's value is too near zero for a relative gain to mean much."
            return replace(gain, no_point=reason, no_interval=reason)
        low, high = (end.allowance.scaled(1 / abs(baseline.value)) for end in (gain.low, gain.high))
        lift = self._uncertain(self.estimands.relative_gain(policy, metric), low, high)
        possible = Interval(-1, np.inf) if self._possible(metric).low >= 0 else ANYWHERE
        lift = lift.with_caveat(Caveat(gain.no_interval, gain.inflation))
        return replace(lift, possible=possible, no_point=gain.no_point)

    def difference(self, policy: str, against: str) -> Uncertain:
        primary, scope = self.config.primary, self.estimands.scope(policy, against)
        low, high = (
            self._allowance(policy, primary, side).joined(self._allowance(against, primary, -side))
            for side in (-1, 1)
        )
        bracket = self.estimands.gain(policy, primary, scope, against)
        return self._difference(self._uncertain(bracket, low, high), primary, policy, against)

    def fallback(self, policy: str, metric: str) -> list[Uncertain]:
        """The value and gain if the policy defers to the logger where support is missing."""
        wholes = self.value(policy, metric), self.gain(policy, metric)
        parts = (self[each] for each in self.estimands.fallback(policy, metric))

        def like(whole: Uncertain, part: Measurement) -> Uncertain:
            low, high = (End(part, end.allowance) for end in (whole.low, whole.high))
            return Uncertain(part, low, high, whole.possible)

        return list(map(like, wholes, parts))

    def by_estimator(self, estimator: str, policy: str, metric: str) -> Estimate:
        if estimator == self.estimands.method(policy).headline:
            return self.stated(self.value(policy, metric))
        # It shares the headline's allowances, but stands or falls by its own caveat.
        value, caveat = self._value(policy, metric), self._caveat(policy, metric, estimator)
        if reason := self.estimands.why_not(estimator, policy) or value.no_point:
            return Estimate(reason=reason)
        own = Uncertain.plain(self[self.estimands.textbook(estimator, policy, metric)])
        if self.estimands.fitted.scorer.kind.registry[estimator].sees_weights or caveat.is_biased:
            covers = self.value(policy, metric) if caveat.is_biased else None
            own = replace(value.around(own.point), covers=covers)
        return self.stated(own.with_caveat(caveat))

    def stated(self, uncertain: Uncertain) -> Estimate:
        """The estimate as the result gives it, at the config's confidence."""
        return stated(
            uncertain,
            uncertain.estimate,
            uncertain.point.se,
            *uncertain.interval(self.config.decision.tail),
        )

    def _lifts(self) -> dict[Quantity, Quantity]:
        """Each gain's relative one, if the metric is never negative and any gain would do."""
        estimands, primary = self.estimands, self.config.primary
        if self.config.turning_gain(primary) or self._possible(primary).low < 0:
            return {}
        return {
            estimands.gain(name, primary, estimands.scope(name)).point: (
                estimands.relative_gain(name, primary).point
            )
            for name in self.config.candidates
        }

    def _by_draw(self, policy: str) -> Measurement | None:
        if not self.facts.cluster or self.config.shape.step_key or self.config.columns.weight:
            return None
        return shortfall_by_draw(self.config, self.scored.parts, policy)

    def _uncached_value(self, policy: str, metric: str) -> Uncertain:
        bracket = self.estimands.value(policy, metric, self.estimands.scope(policy))
        value = self._uncertain(bracket, *(self._allowance(policy, metric, s) for s in (-1, 1)))
        return self._withheld(replace(value, possible=self._possible(metric)), metric, policy)

    def _difference(self, estimate: Uncertain, metric: str, *policies: str) -> Uncertain:
        low, high = self._possible(metric)
        estimate = replace(estimate, possible=Interval(low - high, high - low))
        for policy in reversed(policies):
            estimate = self._withheld(estimate, metric, policy)
        for policy in policies:
            estimate = estimate.with_caveat(self._caveat(policy, metric))
        return estimate

    def _uncertain(self, bracket: Bracket, low: Allowance, high: Allowance) -> Uncertain:
        least, point, most = (self[each] for each in bracket)
        covers = self.groups.cover(bracket.point, point)
        return Uncertain(point, End(least, low), End(most, high), covers=covers)

    def _caveat(self, policy: str, metric: str, estimator: str | None = None) -> Caveat:
        key = estimator or self.estimands.method(policy).headline, metric
        return self._assessment.policies[policy].caveats.get(key, Caveat())

    def _possible(self, metric: str) -> Interval:
        limits = self.estimands.limits(metric)
        if not self.config.metrics[metric].per:
            return Interval(limits.floor, limits.ceiling)
        least = min(limits.floor, self.estimands.limits(denominator(metric)).floor)
        return Interval(0, np.inf) if least >= 0 else ANYWHERE

    def _withheld(self, estimate: Uncertain, metric: str, policy: str) -> Uncertain:
        """Gives the reasons for which the policy leaves the estimate no point, or no interval."""
        aggregates, reason = self.aggregates(policy), None
        ess, clusters = aggregates.capped_weights.ess, aggregates.clusters.ess
        outcomes = [each for each in (metric, denominator(metric)) if each in self.scored.observed]
        if (mass := aggregates.unsupported_share) > MAX_UNSUPPORTED:
            reason = f"Bounds only: {percent(mass)} of '{policy}' lies where the logs never went."
            return replace(estimate, no_point=reason)
        if not self.estimands.knows_tables(policy) and ess < MIN_ESS_FOR_INTERVAL:
            reason = (
                f"No interval can hold: the effective sample is {number(ess)}, and without every "
                "action's probability the undrawn weights are unknown."
            )
        elif self.facts.cluster and clusters < MIN_ESS_FOR_INTERVAL:
            reason = (
                f"No interval can hold: the weight lies in about {number(clusters, digits=1)} "
                f"values of '{self.facts.cluster}'."
            )
        elif all(self.scored.observed[each].is_constant for each in outcomes):
            value, unit = self.scored.observed[metric].units.low, self.config.shape.unit
            reason = (
                None
                if self.config.metrics[metric].bounds
                else (
                    f"Every {unit} holds {number(value)}, so the log shows nothing of how large "
                    "another value could be. Give the metric's `bounds`."
                )
            )
        return replace(estimate, no_interval=reason or estimate.no_interval)

    def _allowance(
        self, policy: str, metric: str, side: int, of_gain: bool = False, by: str | None = None
    ) -> Allowance:
        own = self._outcome_allowance(policy, metric, side, of_gain, by)
        if not self.config.metrics[metric].per:
            return own
        per, ratio = denominator(metric), self[self.estimands.logged(metric)].value
        size = self[self.estimands.logged_outcome(per)].value or np.nan
        own = self._outcome_allowance(policy, metric, -side if size < 0 else side, of_gain, by)
        below = self._outcome_allowance(
            policy, per, side if ratio * size < 0 else -side, of_gain, by
        )
        joined = own.joined(below.scaled(abs(ratio))).scaled(1 / abs(size))
        quotient, bottom, both = (self[q] for q in self.estimands.fieller(policy, metric))
        if not bottom.value:
            return joined
        covariance = (both.se**2 - quotient.se**2 - bottom.se**2) / 2
        slope, curvature = -2 * side * covariance / bottom.value, (bottom.se / bottom.value) ** 2
        return joined._replace(ratio_slope=slope, curvature=curvature)

    def _outcome_allowance(
        self, policy: str, outcome: str, side: int, of_gain: bool, by: str | None
    ) -> Allowance:
        estimands, cap = self.estimands, self.estimands.fitted.tunings[policy, outcome].at(side).cap
        whole = self.aggregates(policy).noise[outcome, cap, of_gain]
        sums = self.scored.segments[policy, by].noise[outcome, cap] if by else whole
        mean = self[estimands.logged_outcome(outcome)].value
        if sums is whole and estimands.infers_excess(policy, of_gain):
            seen = self[estimands.capped_shortfall(policy, cap, of_gain)]
            shortfall = interval(seen, self.config.decision.tail)
            # A shortfall within noise counts in full if the weights' tail could account for it.
            likely = min(self.aggregates(policy).weights.excess_by_tail(cap), seen.value)
            if likely > max(shortfall.low, 0) and not estimands.knows_tables(policy):
                shortfall = Interval(likely, shortfall.high)
            if unknown := self.possibly_unsupported(policy):
                shortfall = Interval(*np.maximum(shortfall, unknown))
            sums = sums.within(shortfall)
        own = self[estimands.outcome_value(policy, outcome)].value
        return sums.allowance(side, estimands.limits(outcome), (mean, own), whole)


def stated(uncertain: Uncertain, estimate: float, se: float, low: float, high: float) -> Estimate:
    reason = uncertain.no_point or uncertain.no_interval
    if uncertain.no_point:
        return Estimate(low=low, high=high, reason=reason)
    if not isfinite(estimate):
        reason = "No logged row carries weight for it, or its formula divides by zero."
    elif not isfinite(low + high):
        reason = reason or "Too few independent units, or weights too large, for an interval."
    return Estimate(estimate=estimate, se=se, low=low, high=high, reason=reason)
