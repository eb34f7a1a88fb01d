"""Holds a verdict against the other ways in which a metric can be counted."""

from scipy.special import ndtri

from wouldbe.config.recounts import FADED, RECOUNTINGS, Recount, recounts_in
from wouldbe.diagnostics.timeline import DECAY_LEVEL, LEVEL
from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.groups import WEEK
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.inference.reducer import measure
from wouldbe.kinds.base import PolicyAssessment
from wouldbe.kinds.carry_over import reversal
from wouldbe.result import Reason
from wouldbe.util.wording import number


def assess_totals(estimates: Estimates, policy: str, found: PolicyAssessment) -> None:
    """Revenue adds up and a rating does not, and only the config can say which a metric is."""
    config, written = estimates.config, estimates.facts.written
    for name, recount in recounts_in(config).items():
        metric, (_, code, doubt) = recount.of, RECOUNTINGS[recount.how]
        if recount.how == "mean":
            message = (
                f"The gain in '{metric}' is that in each cluster's total, divided by the control's "
                f"mean number of {written.shape.unit}s."
            )
            found.notes.append(Reason(code="by_totals", message=message))
        if code == FADED and any(each.code == code for each in found.doubts):
            continue
        if (_fades if code == FADED else _turns)(estimates, policy, name, recount):
            own, other = (_gain(estimates, policy, each) for each in (metric, name))
            column = written.metrics[metric].column
            doubt = doubt.format(own=own, other=other, unit=written.shape.unit, column=column)
            found.doubts.append(Reason(code=code, message=f"'{metric}' {doubt}"))


def _turns(estimates: Estimates, policy: str, name: str, recount: Recount) -> bool:
    """Whether the recount gives another verdict."""
    config, metric = estimates.config, recount.of
    if config.metrics[metric].total and recount.how in ("mean", "total"):
        return False  # the config has said which counts
    if recount.how == "tracked" and not (config.arms or config.policies[policy].always):
        return False  # outside a trial, a rule may well be built on where an action earns nothing
    worse = [-config.metrics[config.primary].sign] * 2
    is_loss = _sides(estimates, policy, config.primary, config.primary) == worse
    if is_loss and metric != config.primary:
        return False  # no guardrail can save it
    return _sides(estimates, policy, metric, metric) != _sides(estimates, policy, name, metric)


def _fades(estimates: Estimates, policy: str, name: str, recount: Recount) -> bool:
    """Whether a late part falls short of the whole, and does not bear it out."""
    config, estimands, both = estimates.config, estimates.estimands, (recount.of, name)
    side, late_side = (_sides(estimates, policy, each, recount.of)[-1] for each in both)
    is_moot = recount.of != config.primary and side != config.metrics[recount.of].sign
    if side in (0, late_side) or is_moot:  # a guardrail that is not held stops a launch anyway
        return False
    whole, part = (estimands.gain(policy, each, estimands.scope(policy)).point for each in both)
    if recount.how == "later":
        return bool(reversal(config, estimates.scored.parts, recount.of, whole, part))
    [fall] = measure(estimates.scored.parts, [whole - part]).values()
    span = estimates.facts.span
    has_weeks = span and (span[1].date() - span[0].date()).days + 1 >= 2 * WEEK
    is_decay = has_weeks and recount.how == "half" and recount.of == config.primary
    return bool(side * fall.value > -ndtri(DECAY_LEVEL if is_decay else LEVEL) * fall.se)


def _sides(estimates: Estimates, policy: str, metric: str, bar_of: str) -> list[int]:
    """1 or −1 if the gain is shown above or below the bar: at the strictest tail, and the plain."""
    config, gain = estimates.config, estimates.gain(policy, metric)
    tails = verdict_tail(config.decision.confidence, len(config.candidates)), config.decision.tail
    bar = config.turning_gain(bar_of)
    return [int(low > bar) - int(high < bar) for low, high in map(gain.interval, tails)]


def _gain(estimates: Estimates, policy: str, metric: str) -> str:
    return number(estimates.gain(policy, metric).point.value, signed=True)
