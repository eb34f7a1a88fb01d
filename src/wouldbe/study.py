"""The measured quantities, each with the allowances that make its interval hold."""

from dataclasses import replace

import numpy as np

from wouldbe.config import LOGGER, denominator
from wouldbe.fitting import Fitted
from wouldbe.inference.floor import NoiseTally
from wouldbe.inference.intervals import interval
from wouldbe.inference.quantities import Bracket, Quantity
from wouldbe.inference.reducer import Measurement, measure
from wouldbe.inference.uncertain import Uncertain
from wouldbe.logs import Log
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.questions import Questions
from wouldbe.result import Estimate
from wouldbe.scored import Scope
from wouldbe.scoring import Scored
from wouldbe.tallies import PolicyTally
from wouldbe.util.wording import number, percent

# Low on purpose. A small ESS shows that the large weights were drawn, so withholding at a higher
# one would keep just the intervals most likely to miss.
MIN_ESS_WITHOUT_DESIGN = 5
MIN_EFFECTIVE_CLUSTERS = 5
SHOWN_DEFICIT = 3.5  # in standard errors of the mean weight


class Study:
    def __init__(self, log: Log, fitted: Fitted, scored: Scored) -> None:
        self.log, self.fitted, self.scored = log, fitted, scored
        self.kind, self.config = fitted.kind, fitted.kind.config
        self.ask = Questions(fitted, scored)
        self._measured = measure(scored.parts, self.ask.with_errors(), self.ask.values_only())

    def __getitem__(self, quantity: Quantity) -> Measurement:
        return self._measured[quantity]

    def tally(self, policy: str, scope: Scope | None = None) -> PolicyTally:
        own = self.scored.tallies[policy, self.kind.scope(policy)]
        return own if scope is None else self.scored.tallies.get((policy, scope), own)

    @property
    def decisions(self) -> float:
        """The rows that the log stands for."""
        mix = self.scored.usage.mix.get(LOGGER)
        return self.log.rows if mix is None else float(mix.sum())

    def unsupported(self, policy: str, scope: Scope | None = None) -> float:
        if not self.ask.has_gaps(policy):
            return 0.0
        return self[self.ask.unsupported_share(policy, scope or self.kind.scope(policy))].value

    def deficit(self, policy: str) -> tuple[float, float]:
        """The policy's mass that the weights do not account for, and that in standard errors."""
        mass = self[self.ask.accounted_mass(policy, self.kind.scope(policy))]
        return 1 - mass.value, (1 - mass.value) / max(mass.se, 1e-9)

    def possibly_unsupported(self, policy: str) -> float:
        """The most that a `prob` policy may put on actions known to be closed to the logger."""
        if not (blind := self.scored.usage.blind.get(policy)):
            return 0.0
        mass = self[self.ask.accounted_mass(policy, self.kind.scope(policy))]
        least = interval(mass, (1 - self.config.decision.confidence) / 2).low
        return float(
            np.fmin(np.maximum(1 - least, 0), blind / self.tally(LOGGER).weights.population)
        )

    def knows_design(self, policy: str) -> bool:
        """Whether the weights that might have been drawn are known, and not modelled."""
        return self.tally(policy).has_design and not self.kind.guesses_design

    def is_baseline(self, policy: str) -> bool:
        if policy == self.config.baseline:
            return True
        tally = self.tally(policy)
        return bool(tally.rows) and not (tally.differing_rows or tally.unsupported_rows)

    def outcome_variance(self, metric: str) -> float:
        """Of one unit under the logger, allowing for clusters."""
        return self[self.ask.logged(metric)].se ** 2 * self.tally(LOGGER).weights.units

    def value(self, policy: str, metric: str) -> Uncertain:
        scope = self.kind.scope(policy)
        value = self._uncertain(self.ask.value(policy, metric, scope), metric, policy)
        value = self._allowing_for_noise(value, self.tally(policy).value_noise, metric)
        return self._allowing_for_deficit(value, policy, metric)

    def gain(self, policy: str, metric: str, scope: Scope | None = None) -> Uncertain:
        scope, baseline = scope or self.kind.scope(policy), self.config.baseline
        if self.is_baseline(policy):
            return Uncertain.plain(Measurement(0.0, self.scored.clusters + 2, 0.0, 0.0, 0.0))
        gain = self._uncertain(self.ask.gain(policy, metric, scope), metric, policy, baseline)
        if self.unsupported(policy, scope) > MAX_UNSUPPORTED:
            gain = replace(gain, no_point=gain.no_point or "Support is missing here: bounds only.")
        gain = self._allowing_for_noise(gain, self.tally(policy, scope).gain_noise, metric)
        gain = self._allowing_for_deficit(gain, policy, metric)
        return self._allowing_for_deficit(gain, baseline, metric, subtracted=True)

    def relative_gain(self, policy: str, metric: str) -> Uncertain:
        gain = self.gain(policy, metric)
        if self.is_baseline(policy):
            return gain
        baseline = self.value(self.config.baseline, metric).point
        if not abs(baseline.value) > 3 * baseline.se:
            reason = "The baseline's value is too near zero for a relative gain to mean much."
            return replace(gain, no_point=reason, no_interval=reason)
        least, point, most = (self[each] for each in self.ask.relative_gain(policy, metric))
        size = abs(baseline.value)
        allowances = gain.unseen_variance / size**2, gain.below / size, gain.above / size
        return Uncertain(
            point, least, most, *allowances, gain.no_point, gain.no_interval, gain.grain / size
        )

    def difference(self, policy: str, against: str) -> Uncertain:
        primary = self.config.primary
        bracket = self.ask.gain(policy, primary, self.kind.scope(policy, against), against)
        one, other = self.value(policy, primary), self.value(against, primary)
        return replace(
            self._uncertain(bracket, primary, policy, against),
            unseen_variance=one.unseen_variance + other.unseen_variance,
            grain=max(one.grain, other.grain),
            below=one.below + other.above,
            above=one.above + other.below,
        )

    def by_estimator(self, estimator: str, policy: str, metric: str) -> Estimate:
        value = self.value(policy, metric)
        if estimator == self.kind.headline(policy):
            return self.stated(value)
        if reason := self.ask.why_not(estimator, policy) or value.no_point:
            return Estimate(reason=reason)
        measured = self[self.ask.estimate(estimator, policy, metric)]
        sees_weights = self.kind.registry[estimator].sees_weights
        return self.stated(value.around(measured) if sees_weights else Uncertain.plain(measured))

    def stated(self, uncertain: Uncertain) -> Estimate:
        """As the result gives it, at the config's confidence."""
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

    def _uncertain(self, bracket: Bracket, metric: str, *policies: str) -> Uncertain:
        uncertain = Uncertain(self[bracket.point], self[bracket.least], self[bracket.most])
        for policy in reversed(policies):
            tally = self.tally(policy)
            if (mass := self.unsupported(policy)) > MAX_UNSUPPORTED:
                reason = (
                    f"Bounds only: {percent(mass)} of '{policy}' lies where the logs never went."
                )
                uncertain = replace(uncertain, no_point=reason)
            elif not self.knows_design(policy) and tally.weights.ess < MIN_ESS_WITHOUT_DESIGN:
                reason = (
                    f"No interval can hold: the effective sample is {number(tally.weights.ess)}, "
                    "and without every action's probability the undrawn weights are unknown."
                )
                uncertain = replace(uncertain, no_interval=reason)
            elif self.log.cluster and tally.clusters.ess < MIN_EFFECTIVE_CLUSTERS:
                reason = (
                    f"No interval can hold: the weight lies in about "
                    f"{number(tally.clusters.ess, digits=1)} values of '{self.log.cluster}'."
                )
                uncertain = replace(uncertain, no_interval=reason)
        low, high = self.fitted.validation.ranges[metric]
        if low == high and not self.config.metrics[metric].cost:
            reason = f"Every row holds {number(low)}, so the log shows nothing of its variation."
            uncertain = replace(uncertain, no_interval=reason)
        return uncertain

    def _allowing_for_noise(
        self, uncertain: Uncertain, noise: dict[str, NoiseTally], metric: str
    ) -> Uncertain:
        unseen, grain = noise[metric].unseen_variance, noise[metric].grain
        if self.config.metrics[metric].per:
            per, ratio = denominator(metric), self[self.ask.logged(metric)].value
            size = abs(self[self.ask.of_scores("logged_value", LOGGER, per)].value) or np.nan
            unseen = (unseen + ratio**2 * noise[per].unseen_variance) / size**2
            grain = max(grain, abs(ratio) * noise[per].grain) / size
        return replace(uncertain, unseen_variance=unseen, grain=grain)

    def _allowing_for_deficit(
        self, uncertain: Uncertain, policy: str, metric: str, subtracted: bool = False
    ) -> Uncertain:
        """Without the logger's table, a mean weight short of one is the only sign of undrawn mass.

        A suspect deficit may hide a residual of the usual size; a shown one may hide anything.
        """
        uncertain = self.kind.widen(self, uncertain, policy, metric)
        deficit, z = self.deficit(policy)
        if self.config.columns.logging_probs and self.knows_design(policy):
            return uncertain
        missing = self.possibly_unsupported(policy)
        if not (z > 1 or missing) or self.config.propensities == "estimated":
            return uncertain
        is_ratio = self.config.metrics[metric].per
        residual = self.tally(policy).value_noise[metric].residual_variance
        # The less is known of the design, the fewer standard errors are put down to chance.
        excused = 2 if self.knows_design(policy) else 1 if self.tally(policy).has_design else 0.5
        suspect = deficit * (1 - excused / z) if z > max(excused, 1) else 0
        hidden = suspect**2 * (self.outcome_variance(metric) if is_ratio else residual)
        uncertain = replace(uncertain, unseen_variance=uncertain.unseen_variance + hidden)
        missing = max(missing, deficit if z >= SHOWN_DEFICIT else 0)
        if not missing or is_ratio:
            return uncertain
        low, high = self.ask.range_of(metric)
        credited = self.ask.logged(metric)
        if self.kind.form(policy) == "prob":  # normalising credits that mass with its own value
            credited = self.ask.value(policy, metric, self.kind.scope(policy)).point
        typical = self[credited].value
        below, above = missing * max(typical - low, 0), missing * max(high - typical, 0)
        below, above = (above, below) if subtracted else (below, above)
        return replace(uncertain, below=uncertain.below + below, above=uncertain.above + above)
