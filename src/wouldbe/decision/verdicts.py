"""Verdicts. Support comes first, then the amount of evidence, and only then the gain."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from wouldbe.config import Config
from wouldbe.decision import next_steps
from wouldbe.decision.evidence import Evidence, PolicyEvidence
from wouldbe.decision.forecast import forecast
from wouldbe.decision.looks import single_look_tail
from wouldbe.decision.pilot import Questions, design_trial, pilot_plan
from wouldbe.decision.recommendation import recommend
from wouldbe.decision.retraining import with_lines
from wouldbe.decision.trial import plan_trial
from wouldbe.inference.intervals import Interval
from wouldbe.result import Check, Estimate, Look, PolicyResult, Reason, Result, Verdict
from wouldbe.util.wording import count, listing, number, with_range

Guardrail = Literal["held", "broken", "unclear"]


class _Bar(NamedTuple):
    tail: float  # the chance of error that one bound may spend
    allowance: str  # the same, as the end of a sentence


def decide(evidence: Evidence, looks: dict[str, Look]) -> Result:
    single, result = single_look_tail(evidence), evidence.result
    evidence = with_lines(evidence, looks)
    policies = {name: _judged(evidence, name, looks, single) for name in evidence.policies}
    look = max((each.number for each in looks.values()), default=1)
    advice = {
        "recommendation": recommend(evidence, policies),
        "trial": plan_trial(evidence, policies),
    }
    return result.model_copy(update={"policies": policies, "look": look, **advice})


def _judged(evidence: Evidence, name: str, looks: dict[str, Look], single: float) -> PolicyResult:
    config, policy, look = evidence.config, evidence.policies[name], looks.get(name)
    tried = ((len(looks), "candidate"), (look.number if look else 1, "look"))
    allowed = [count(n, noun) for n, noun in tried if n > 1]
    tail = look.tail if look and look.tail else single
    bar = _Bar(tail, f", allowing for {listing(allowed)}" if allowed else "")
    result = _policy_result(evidence, name, bar, _bearing_on(name, evidence))
    result.look, (result.differs, result.live) = look, evidence.serving[name]
    if result.live and result.verdict == "launch":
        result.next_step = "It is live already. Keep the hold-out for as long as the gain matters."
    if look and any(reason.code == "inconclusive" for reason in result.reasons):
        result.forecast = forecast(config, policy, look, len(looks))
    return result


def _bearing_on(policy: str, evidence: Evidence) -> list[Check]:
    whose = None, policy, evidence.config.baseline
    return [check for check in evidence.result.checks if check.policy in whose]


def _policy_result(
    evidence: Evidence, candidate: str, bar: _Bar, checks: list[Check]
) -> PolicyResult:
    config, policy, plan = evidence.config, evidence.policies[candidate], None
    guardrails = {
        name: _guardrail(_improvement(config, policy, name, bar.tail), metric.guardrail)
        for name, metric in config.metrics.items()
        if metric.guardrail is not None and not policy.is_baseline
    }
    blocking = {check.name for check in checks if check.blocks_launch}
    verdict, reasons = _verdict(config, policy, guardrails, bar, is_blocked=bool(blocking))
    if verdict == "reject" and (doubt := _flattered_baseline(evidence, policy, bar)):
        verdict, reasons = "revise" if reasons[1:] else "pilot", [*reasons[1:], doubt]
    step = next_steps.remedy(verdict, [reason.code for reason in reasons], blocking)
    if verdict == "pilot" and any(note.code == "few_clusters" for note in policy.notes):
        step = step or next_steps.MORE_GROUPS  # a trial sized in rows would not settle it
    is_open = verdict == "pilot" and not step
    if is_open and (design := design_trial(Questions.of(evidence, [candidate]))):
        plan, step = pilot_plan(evidence, design), next_steps.trial_step(evidence, design)
    fallback_gain = policy.metrics[config.primary].fallback_gain
    spec = config.policies[candidate]
    step = step or next_steps.usual_step(config, spec, verdict, reasons[0].code, fallback_gain)
    if not policy.is_baseline:
        accepted = {check.name: check.accepted for check in checks if check.accepted}
        reasons += (
            Reason(code="accepted_check", message=f"The config accepts `{name}`: {why}")
            for name, why in accepted.items()
        )
    if harmed := [f"{s.column} = {s.value}" for s in policy.segments if s.harmed]:
        message = f"It does harm where {listing(harmed)}."
        reasons.append(Reason(code="segment_harm", message=message))
    codes = {reason.code for reason in reasons}
    return PolicyResult(
        verdict=verdict,
        reasons=reasons + [note for note in policy.notes if note.code not in codes],
        next_step=step,
        definition=policy.definition,
        rows=policy.rows,
        spend=policy.spend,
        diagnostics=policy.diagnostics,
        metrics={
            name: result.model_copy(
                update={
                    "guardrail": guardrails.get(name),
                    "verdict_gain": _strict_gain(policy, name, bar.tail),
                }
            )
            for name, result in policy.metrics.items()
        },
        pilot_plan=plan,
        learned=policy.learned,
        segments=policy.segments,
    )


def _verdict(
    config: Config,
    policy: PolicyEvidence,
    guardrails: dict[str, Guardrail],
    bar: _Bar,
    is_blocked: bool,
) -> tuple[Verdict, list[Reason]]:
    if policy.is_baseline:
        return "reject", [Reason(code="is_baseline", message="This is the baseline.")]
    slack = -ndtri(bar.tail) * policy.share_error
    broken = list(_broken_limits(config, policy, guardrails, slack))
    if policy.missing_support:
        return "revise", list(policy.missing_support)
    if policy.doubts:  # a doubt of the gain does not undo a harm that sound logs show
        if "broken" in guardrails.values() and not is_blocked:
            return "revise", broken + policy.doubts
        return "pilot", policy.doubts + broken
    low, high = _improvement(config, policy, config.primary, bar.tail)
    needed, metric = config.decision.min_gain, f"'{config.primary}'"
    # In the metric's own direction, and to the digits that the report shows.
    sign, gain = config.metrics[config.primary].sign, _strict_gain(policy, config.primary, bar.tail)
    ends = with_range(gain.estimate, gain.low, gain.high)[1:]
    worst, best = ends if sign > 0 else ends[::-1]
    aim = f"{'more' if sign > 0 else 'less'} than {number(sign * needed, signed=True)}"
    if high < needed:
        shortfall = f"It worsens {metric} by at least {best.lstrip('+−')}"
        if high >= 0 or needed < 0:
            shortfall = f"At best it changes {metric} by {best}; a launch needs {aim}"
        return "reject", [Reason(code="below_min_gain", message=f"{shortfall}."), *broken]
    if broken:
        return "revise", broken
    if np.isnan(low):
        return "pilot", [
            Reason(code="no_interval", message=policy.metrics[config.primary].gain.reason or "")
        ]
    open_questions = [
        Reason(
            code="guardrail_unclear",
            message=f"The logs cannot show that '{name}' holds its guardrail.",
        )
        for name, state in guardrails.items()
        if state == "unclear"
    ]
    open_questions += [
        Reason(
            code="capacity_unclear",
            message=f"The logs cannot show that it keeps '{action}' within capacity. Give its "
            "probability of every action, with `probs`.",
        )
        for action, limit in config.capacity.items()
        if policy.shares[action] + slack > limit + 1e-9
    ]
    if _overspends(config, policy, -slack):
        message = (
            "The logs cannot show that it keeps within the budget. Give its probability of every "
            "action, with `probs`."
        )
        open_questions.append(Reason(code="budget_unclear", message=message))
    if low <= needed:
        message = (
            f"The change in {metric} could be from {' to '.join(ends)}{bar.allowance}; a launch "
            f"needs {aim}."
        )
        open_questions.insert(0, Reason(code="inconclusive", message=message))
    if open_questions:
        return "pilot", open_questions
    verb, limit = ("improve", "least") if low >= 0 else ("worsen", "most")
    assured = f"{metric} by at {limit} {worst.lstrip('+−')}{bar.allowance}"
    message = f"It {verb}s {assured}."
    if policy.undeclared_source:
        message = (
            f"The verdict would be `launch`: it seems to {verb} {assured}. But "
            f"{policy.undeclared_source} may come from a model "
            "fitted on these rows, which would show such a gain on pure noise. If it was fixed "
            "without these rows' outcomes, write `held_out: true`; otherwise give `trained_until`."
        )
        return "pilot", [Reason(code="unknown_training", message=message)]
    return "launch", [Reason(code="gain_shown", message=message)]


def _flattered_baseline(evidence: Evidence, policy: PolicyEvidence, bar: _Bar) -> Reason | None:
    """A baseline fitted on these rows seems to beat the logger, so that lead cannot reject."""
    config, baseline = evidence.config, evidence.policies.get(evidence.config.baseline)
    if policy.is_baseline or not (baseline and baseline.undeclared_source):
        return None
    levels = evidence.result.metrics[config.primary]
    lead = (levels.baseline.estimate or 0) - (levels.logged.estimate or 0)
    best = _improvement(config, policy, config.primary, bar.tail).high
    if best + config.metrics[config.primary].sign * lead < config.decision.min_gain:
        return None
    message = (
        f"The verdict would be `reject`. But the baseline, by {baseline.undeclared_source}, may "
        "come from a model fitted on these rows, which would beat a better policy too. If it was "
        "fixed without these rows' outcomes, give it `held_out: true`; otherwise `trained_until`."
    )
    return Reason(code="baseline_training", message=message)


def _strict_gain(policy: PolicyEvidence, metric: str, tail: float) -> Estimate:
    gain = policy.metrics[metric].gain
    if policy.is_baseline or policy.missing_support:  # its verdict uses no range
        return gain
    return Estimate.model_validate(vars(gain) | policy.gains[metric].interval(tail)._asdict())


def _improvement(config: Config, policy: PolicyEvidence, metric: str, tail: float) -> Interval:
    """The gain's strict bounds, turned so that more is better."""
    low, high = policy.gains[metric].interval(tail)
    return Interval(low, high) if config.metrics[metric].goal == "max" else Interval(-high, -low)


def _guardrail(improvement: Interval, margin: float) -> Guardrail:
    """A test of non-inferiority: absence of shown harm is not enough."""
    if improvement.low >= -margin:
        return "held"
    return "broken" if improvement.high < -margin else "unclear"


def _broken_limits(
    config: Config, policy: PolicyEvidence, guardrails: dict[str, Guardrail], slack: float
) -> Iterator[Reason]:
    for name in (name for name, state in guardrails.items() if state == "broken"):
        change, margin = policy.gains[name].point.value, config.metrics[name].guardrail
        message = f"It worsens '{name}' by {number(abs(change))}; {number(margin)} is allowed."
        yield Reason(code="guardrail_broken", message=message)
    for action, limit in config.capacity.items():
        if (share := policy.shares[action]) > limit + slack + 1e-9:
            message = (
                f"It takes '{action}' on {share:.1%} of decisions; the capacity is {limit:.1%}."
            )
            yield Reason(code="over_capacity", message=message)
    if _overspends(config, policy, slack):
        spend, budget = (number(each, digits=4) for each in (policy.spend, config.budget))
        message = f"It spends {spend} a decision; the budget is {budget}."
        yield Reason(code="over_budget", message=message)


def _overspends(config: Config, policy: PolicyEvidence, slack: float) -> bool:
    """`slack` is the error allowed in an action's share."""
    if config.budget is None or policy.spend is None:
        return False
    dearest = max(map(abs, config.metrics[config.primary].cost.values()))
    return policy.spend > config.budget + (slack + 1e-9) * dearest
