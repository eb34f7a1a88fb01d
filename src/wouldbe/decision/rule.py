"""The rule for a verdict: support first, then the amount of evidence, and only then the gain."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from wouldbe.decision.evidence import Evidence, PolicyEvidence
from wouldbe.inference.intervals import Interval
from wouldbe.result import Estimate, Reason, Verdict
from wouldbe.util.wording import number, with_range

Guardrail = Literal["held", "broken", "unclear"]


class Bar(NamedTuple):
    tail: float  # the one-sided α of each bound
    allowance: str  # what that allows for, as the end of a sentence


class Rule:
    def __init__(self, evidence: Evidence, policy: PolicyEvidence, bar: Bar) -> None:
        self.evidence, self.config, self.policy, self.bar = evidence, evidence.config, policy, bar
        self.improvement = self._improvement(self.config.primary)
        self.guardrails = {
            name: _non_inferiority(self._improvement(name), metric.guardrail)
            for name, metric in self.config.metrics.items()
            if metric.guardrail is not None and not policy.is_baseline
        }
        self.slack = -ndtri(bar.tail) * policy.share_error  # allowed in an action's share

    def verdict(self, is_blocked: bool) -> tuple[Verdict, list[Reason]]:
        policy = self.policy
        if policy.is_baseline:
            return "reject", [Reason(code="is_baseline", message="This is the baseline.")]
        if policy.missing_support:
            return "revise", list(policy.missing_support)
        broken = list(self._broken_limits())
        if policy.doubts:  # a doubt of the gain does not undo a harm that sound logs show
            if "broken" in self.guardrails.values() and not is_blocked:
                return "revise", broken + policy.doubts
            return "pilot", policy.doubts + broken
        if self.improvement.high < self.config.decision.min_gain:
            if doubt := self._flattered_baseline():
                return "revise" if broken else "pilot", [*broken, doubt]
            return "reject", [self._shortfall(), *broken]
        if broken:
            return "revise", broken
        if open_questions := list(self._open_questions()):
            return "pilot", open_questions
        if policy.undeclared_source:
            return "pilot", [self._unknown_training()]
        return "launch", [Reason(code="gain_shown", message=f"It {self._assurance('s')}.")]

    def strict_gain(self, metric: str) -> Estimate:
        """The gain, with the bounds that the verdict uses."""
        policy, gain = self.policy, self.policy.metrics[metric].gain
        if policy.is_baseline or policy.missing_support:  # its verdict uses no range
            return gain
        ends = policy.gains[metric].interval(self.bar.tail)
        return Estimate.model_validate(vars(gain) | ends._asdict())

    def _improvement(self, metric: str) -> Interval:
        """Those bounds, turned so that more is better."""
        low, high = self.policy.gains[metric].interval(self.bar.tail)
        return (
            Interval(low, high) if self.config.metrics[metric].sign > 0 else Interval(-high, -low)
        )

    def _broken_limits(self) -> Iterator[Reason]:
        config, policy = self.config, self.policy
        for name in (name for name, state in self.guardrails.items() if state == "broken"):
            change, margin = policy.gains[name].point.value, config.metrics[name].guardrail
            message = f"It worsens '{name}' by {number(abs(change))}; {number(margin)} is allowed."
            yield Reason(code="guardrail_broken", message=message)
        for action in self._over_capacity(self.slack):
            message = (
                f"It takes '{action}' on {policy.shares[action]:.1%} of decisions; the capacity "
                f"is {config.capacity[action]:.1%}."
            )
            yield Reason(code="over_capacity", message=message)
        if self._overspends(self.slack):
            spend, budget = (number(each, digits=4) for each in (policy.spend, config.budget))
            message = f"It spends {spend} a decision; the budget is {budget}."
            yield Reason(code="over_budget", message=message)

    def _open_questions(self) -> Iterator[Reason]:
        primary = self.config.primary
        if np.isnan(self.improvement.low):
            yield Reason(code="no_interval", message=self.policy.metrics[primary].gain.reason or "")
            return
        if self.improvement.low <= self.config.decision.min_gain:
            message = (
                f"The change in '{primary}' could be from {' to '.join(self._ends)}"
                f"{self.bar.allowance}; a launch needs {self._aim}."
            )
            yield Reason(code="inconclusive", message=message)
        for name in (name for name, state in self.guardrails.items() if state == "unclear"):
            message = f"The logs cannot show that '{name}' holds its guardrail."
            yield Reason(code="guardrail_unclear", message=message)
            why = self.policy.gains[name].no_interval
            if why and self.evidence.result.metrics[name].logged.se == 0:
                yield Reason(code="no_bounds", message=why)
        remedy = "Give its probability of every action, with `probs`."
        for action in self._over_capacity(-self.slack):
            message = f"The logs cannot show that it keeps '{action}' within capacity. {remedy}"
            yield Reason(code="capacity_unclear", message=message)
        if self._overspends(-self.slack):
            message = f"The logs cannot show that it keeps within the budget. {remedy}"
            yield Reason(code="budget_unclear", message=message)

    def _over_capacity(self, slack: float) -> list[str]:
        limits = self.config.capacity.items()
        return [
            action for action, most in limits if self.policy.shares[action] > most + slack + 1e-9
        ]

    def _overspends(self, slack: float) -> bool:
        config, spend = self.config, self.policy.spend
        if config.budget is None or spend is None:
            return False
        dearest = max(map(abs, config.metrics[config.primary].cost.values()))
        return spend > config.budget + (slack + 1e-9) * dearest

    def _flattered_baseline(self) -> Reason | None:
        """A baseline fitted on these rows seems to beat the logger, so that lead cannot reject."""
        config, baseline = self.config, self.evidence.policies.get(self.config.baseline)
        levels = self.evidence.result.metrics[config.primary]
        lead = (levels.baseline.estimate or 0) - (levels.logged.estimate or 0)
        best = self.improvement.high + config.metrics[config.primary].sign * lead
        if not (baseline and baseline.undeclared_source) or best < config.decision.min_gain:
            return None
        message = (
            f"The verdict would be `reject`. But the baseline, by {baseline.undeclared_source}, "
            "may come from a model fitted on these rows, which would beat a better policy too. If "
            "it was fixed without these rows' outcomes, give it `held_out: true`; otherwise "
            "`trained_until`."
        )
        return Reason(code="baseline_training", message=message)

    def _unknown_training(self) -> Reason:
        message = (
            f"The verdict would be `launch`: it seems to {self._assurance()}. But "
            f"{self.policy.undeclared_source} may come from a model fitted on these rows, which "
            "would show such a gain on pure noise. If it was fixed without these rows' outcomes, "
            "write `held_out: true`; otherwise give `trained_until`."
        )
        return Reason(code="unknown_training", message=message)

    def _shortfall(self) -> Reason:
        primary, (_, best) = self.config.primary, self._worst_and_best
        message = f"It worsens '{primary}' by at least {best.lstrip('+−')}."
        if self.improvement.high >= 0 or self.config.decision.min_gain < 0:
            message = f"At best it changes '{primary}' by {best}; a launch needs {self._aim}."
        return Reason(code="below_min_gain", message=message)

    def _assurance(self, ending: str = "") -> str:
        verb, limit = ("improve", "least") if self.improvement.low >= 0 else ("worsen", "most")
        worst = self._worst_and_best[0].lstrip("+−")
        return f"{verb}{ending} '{self.config.primary}' by at {limit} {worst}{self.bar.allowance}"

    @property
    def _ends(self) -> list[str]:
        """In the metric's own direction, and to the digits that the report shows."""
        gain = self.strict_gain(self.config.primary)
        return list(with_range(gain.estimate, gain.low, gain.high)[1:])

    @property
    def _worst_and_best(self) -> list[str]:
        return self._ends[:: self.config.metrics[self.config.primary].sign]

    @property
    def _aim(self) -> str:
        sign = self.config.metrics[self.config.primary].sign
        needed = number(sign * self.config.decision.min_gain, signed=True)
        return f"{'more' if sign > 0 else 'less'} than {needed}"


def _non_inferiority(improvement: Interval, margin: float) -> Guardrail:
    """Absence of shown harm is not enough."""
    if improvement.low >= -margin:
        return "held"
    return "broken" if improvement.high < -margin else "unclear"
