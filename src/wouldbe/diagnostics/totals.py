"""Holds a verdict on each cluster's total against the one that its mean would give."""

from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.kinds.base import PolicyAssessment
from wouldbe.result import Reason
from wouldbe.util.wording import number


def assess_totals(estimates: Estimates, policy: str, found: PolicyAssessment) -> None:
    """Revenue adds up and a rating does not, and only the config can say which a metric is."""
    config, facts = estimates.config, estimates.facts
    unit = facts.written.shape.unit
    # A reading by totals adds one metric: the primary one's mean.
    if not (
        mean := next((name for name in config.metrics if name not in facts.written.metrics), "")
    ):
        return
    primary, bar = config.primary, config.turning_gain(config.primary)
    gains = [estimates.gain(policy, metric) for metric in (primary, mean)]
    in_totals, in_means = (number(gain.point.value, signed=True) for gain in gains)
    message = (
        f"The gain in '{primary}' is that in each cluster's total, divided by the control's mean "
        f"number of {unit}s."
    )
    found.notes.append(Reason(code="by_totals", message=message))
    strictest = verdict_tail(config.decision.confidence, len(config.candidates))
    sides = [
        {(low > bar, high < bar) for low, high in (gain.interval(tail) for gain in gains)}
        for tail in (strictest, config.decision.tail)
    ]
    if max(map(len, sides)) > 1 and not config.metrics[primary].total:
        message = (
            f"'{primary}' changes by {in_totals} in totals and by {in_means} per {unit}, which "
            "give different verdicts, and the log cannot say which you mean. Give the metric "
            "`total: true` if it adds up, as revenue does, or `per: 1` if its mean counts, as a "
            "rating's does."
        )
        found.doubts.append(Reason(code="total_or_mean", message=message))
