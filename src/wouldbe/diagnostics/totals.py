"""Holds a verdict against the other ways in which a metric can be counted."""

from collections.abc import Iterator

from scipy.special import ndtri

from wouldbe.config.schema import Recount
from wouldbe.diagnostics.timeline import DECAY_LEVEL
from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.inference.reducer import measure
from wouldbe.kinds.base import PolicyAssessment
from wouldbe.result import Reason
from wouldbe.util.wording import number

# For each recount that a check adds: that check, what it saw, and how the recount differs.
SUSPICIONS = {
    "once": ("repeated_outcome", "looks like one outcome on several rows", "with it counted once"),
    "rises": ("repeated_outcome", "looks like a running total", "with only its rises counted"),
    "tracked": ("silent_arm", "may be untracked for one arm in one group", "without that group"),
}


def assess_totals(estimates: Estimates, policy: str, found: PolicyAssessment) -> None:
    """Revenue adds up and a rating does not, and only the config can say which a metric is."""
    config, unit = estimates.config, estimates.facts.written.shape.unit
    worse = -config.metrics[config.primary].sign
    is_loss = _sides(estimates, policy, config.primary, config.primary) == [worse, worse]
    for name, recount in config.metrics.items():
        if not isinstance(recount, Recount):
            continue
        if recount.how == "late":
            found.doubts += _fading(estimates, policy, name)
            continue
        metric = recount.of
        if recount.how == "mean":
            message = (
                f"The gain in '{metric}' is that in each cluster's total, divided by the control's "
                f"mean number of {unit}s."
            )
            found.notes.append(Reason(code="by_totals", message=message))
        is_said = config.metrics[metric].total and recount.how not in SUSPICIONS
        if is_said or (is_loss and metric != config.primary):
            continue  # the config has said which counts, or no guardrail can save it
        if _sides(estimates, policy, metric, metric) == _sides(estimates, policy, name, metric):
            continue
        own, other = (_gain(estimates, policy, each) for each in (metric, name))
        if recount.how == "events":
            column = estimates.facts.written.metrics[metric].column
            message = (
                f"'{metric}' is a mean of events, and 0 for a {unit} with none. It changes by "
                f"{own} with those zeros and by {other} without, which give different verdicts. "
                f"Give the metric `per: {column} <> 0` to leave them out, or `per: 1` to keep them."
            )
            found.doubts.append(Reason(code="mean_of_events", message=message))
            continue
        if recount.how not in SUSPICIONS:
            in_totals, in_means = (own, other) if recount.how == "mean" else (other, own)
            message = (
                f"'{metric}' changes by {in_totals} in totals and by {in_means} per {unit}, which "
                "give different verdicts, and the log cannot say which you mean. Give the metric "
                "`total: true` if it adds up, as revenue does, or `per: 1` if its mean counts, as "
                "a rating's does."
            )
            found.doubts.append(Reason(code="total_or_mean", message=message))
            continue
        code, seen, otherwise = SUSPICIONS[recount.how]
        if why := config.accept.get(code):
            message = f"The config accepts `{code}`: {why}"
            found.notes.append(Reason(code="accepted_check", message=message))
        else:
            message = (
                f"'{metric}' {seen}. It changes by {own} as logged, and by {other} {otherwise}, "
                "which give different verdicts."
            )
            found.doubts.append(Reason(code=code, message=message))


def _sides(estimates: Estimates, policy: str, metric: str, bar_of: str) -> list[int]:
    """1 or −1 if the gain is shown above or below the bar: at the strictest tail, and the plain."""
    config, gain = estimates.config, estimates.gain(policy, metric)
    tails = verdict_tail(config.decision.confidence, len(config.candidates)), config.decision.tail
    bar = config.turning_gain(bar_of)
    return [int(low > bar) - int(high < bar) for low, high in map(gain.interval, tails)]


def _gain(estimates: Estimates, policy: str, metric: str) -> str:
    return number(estimates.gain(policy, metric).point.value, signed=True)


def _fading(estimates: Estimates, policy: str, late: str) -> Iterator[Reason]:
    """A doubt if the last half falls short of the whole, and does not bear it out."""
    primary, estimands = estimates.config.primary, estimates.estimands
    side, late_side = (_sides(estimates, policy, each, primary)[-1] for each in (primary, late))
    if side in (0, late_side):
        return
    whole, part = (
        estimands.gain(policy, each, estimands.scope(policy)).point for each in (primary, late)
    )
    [fall] = measure(estimates.scored.parts, [whole - part]).values()
    if side * fall.value > -ndtri(DECAY_LEVEL) * fall.se:
        message = (
            f"The gain in '{primary}' wears off: it is {_gain(estimates, policy, primary)} over "
            f"the whole log, and {_gain(estimates, policy, late)} in its last half. Judge it on "
            "recent days, with `window`."
        )
        yield Reason(code="gain_faded", message=message)
