"""Each candidate's line in a summary, in the order a reader wants them."""

from dataclasses import dataclass

from wouldbe.config.shapes import SHAPES
from wouldbe.report.text import point
from wouldbe.result import VERDICTS, Estimate, MetricResult, PolicyResult, Result
from wouldbe.util.wording import baseline_in_words, percent

MAX_DETAILED = 12  # candidates; the rest get a line each
UNITS = {shape.name: shape.unit for shape in SHAPES}
# By the code of a verdict's first reason. Any other code is a doubt of the estimate.
EVIDENCE = {
    "gain_shown": "Enough to launch",
    "below_min_gain": "Enough to rule it out",
    "inconclusive": "Too little to tell",
    "low_ess": "Too few decisions like its own",
    "no_interval": "Too few decisions like its own",
    "few_events": "Too few events",
    "few_clusters": "Too few independent groups",
    "unsupported": "Its choices were not all tried",
    "unsupported_states": "It leads where the log never went",
    "baseline_unsupported": "The baseline was not fully tried",
    "weak_baseline": "Too little on the baseline",
    "ineligible": "It takes forbidden actions",
    "guardrail_broken": "It breaks a guardrail",
    "guardrail_unclear": "A guardrail may not hold",
    "over_capacity": "It exceeds a capacity",
    "capacity_unclear": "It may exceed a capacity",
    "over_budget": "It exceeds the budget",
    "budget_unclear": "It may exceed the budget",
    "unknown_training": "It may have learned from this log",
    "baseline_training": "The baseline may have learned from this log",
    "estimated_propensities": "The log may hide a bias",
    "carry_over": "Earlier actions may carry over",
    "gain_faded": "Recent days do not bear it out",
    "newest_version_worse": "Its newest version falls short",
}


@dataclass(frozen=True)
class SummaryRow:
    name: str
    policy: PolicyResult
    primary: MetricResult
    gain: Estimate  # as every readout states it
    recommended: bool

    @property
    def code(self) -> str:
        """That of the reason which settled the verdict."""
        return self.policy.reasons[0].code if self.policy.reasons else ""

    @property
    def evidence(self) -> str:
        """The verdict's reason in a few words, so that the two always agree."""
        if self.code == "unsupported" and (mass := self.policy.diagnostics.unsupported_mass):
            return f"{percent(mass)} of its choices were never tried"
        found = EVIDENCE.get(self.code, "The estimate is in doubt")
        harms = self.policy.verdict == "launch" and any(s.harmed for s in self.policy.segments)
        return f"{found}, but it harms a segment" if harms else found

    @property
    def is_marked_down(self) -> bool:
        """Whether allowing for its having been picked shows in the digits."""
        return point(self.gain) != point(
            self.gain.model_copy(update={"estimate": self.primary.gain.estimate})
        )

    @property
    def relative_gain(self) -> Estimate:
        share, plain = self.primary.relative_gain.estimate, self.primary.gain.estimate
        if not (share and plain) or self.gain.estimate is None:
            return Estimate(estimate=share)
        return Estimate(estimate=share * self.gain.estimate / plain)


def summary_rows(result: Result) -> list[SummaryRow]:
    """The recommended candidate, then the rest by verdict and gain. The baseline is not one."""
    if not result.policies:
        return []
    metric, summary = next(iter(result.metrics.items()))
    sign = 1 if summary.goal == "max" else -1
    chosen = result.recommendation.policy if result.recommendation else None

    def rank(row: SummaryRow) -> tuple[bool, int, bool, float]:
        gain = row.primary.gain.estimate
        verdict = VERDICTS.index(row.policy.verdict)
        return not row.recommended, verdict, gain is None, -sign * (gain or 0)

    candidates = (
        SummaryRow(name, policy, policy.metrics[metric], result.stated_gain(name), name == chosen)
        for name, policy in result.policies.items()
        if not policy.is_baseline
    )
    return sorted(candidates, key=rank)


def baseline_name(result: Result) -> str:
    """The user's name for the baseline; several policies may be the same as it."""
    names = [name for name, policy in result.policies.items() if policy.is_baseline]
    unnamed = against(result).removeprefix("the ") if result.baseline_is_logger else result.baseline
    return ", ".join(names) or unnamed or "logging"


def against(result: Result) -> str:
    """The baseline, as it reads in a sentence."""
    is_trial = any(check.name == "arms" for check in result.checks)
    return baseline_in_words(result.baseline or "logging", result.baseline_is_logger, is_trial)


def against_by_name(result: Result) -> str:
    """The same, with the user's own name for the current policy."""
    names = [repr(name) for name, policy in result.policies.items() if policy.is_baseline]
    is_named = names and result.baseline_is_logger
    return f"{against(result)} ({names[0]})" if is_named else against(result)


def per(result: Result) -> str:
    """What the primary metric is counted per."""
    return next((metric.per for metric in result.metrics.values()), None) or unit(result)


def unit(result: Result) -> str:
    return UNITS[result.data.kind] if result.data else "decision"
