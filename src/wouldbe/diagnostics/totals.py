"""Holds a verdict against the other ways in which a metric can be counted."""

from scipy.special import ndtri

from wouldbe.config.recounts import FADED, RECOUNTINGS, Recount, recounts_in
from wouldbe.diagnostics.timeline import DECAY_LEVEL, LEVEL
from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.groups import WEEK
from wouldbe.inference.reducer import measure
from wouldbe.kinds.base import PolicyAssessment
from wouldbe.kinds.carry_over import reversal
from wouldbe.result import Reason
from wouldbe.util.wording import number


def assess_totals(
    estimates: Estimates, policy: str, at_stake: list[str], found: PolicyAssessment
) -> None:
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
        is_said = code == FADED and any(each.code == code for each in found.doubts)
        if is_said or metric not in at_stake:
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
    return estimates.sides(policy, metric) != estimates.sides(policy, name, metric)


def _fades(estimates: Estimates, policy: str, name: str, recount: Recount) -> bool:
    """Whether a late part falls short of the whole, and does not bear it out."""
    config, estimands, both = estimates.config, estimates.estimands, (recount.of, name)
    side, late_side = (estimates.sides(policy, each, recount.of)[-1] for each in both)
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


def _gain(estimates: Estimates, policy: str, metric: str) -> str:
    return number(estimates.gain(policy, metric).point.value, signed=True)
