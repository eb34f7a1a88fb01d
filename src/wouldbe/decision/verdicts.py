"""Gives each policy its verdict by the rule, with the next step and any trial."""

from wouldbe.decision import next_steps
from wouldbe.decision.evidence import Evidence
from wouldbe.decision.forecast import forecast
from wouldbe.decision.looks import single_look_tail
from wouldbe.decision.pilot import Questions, design_trial, pilot_plan
from wouldbe.decision.recommendation import recommend
from wouldbe.decision.retraining import with_lines
from wouldbe.decision.rule import Bar, Rule
from wouldbe.decision.trial import plan_trial
from wouldbe.result import Check, Look, PolicyResult, Reason, Result
from wouldbe.util.wording import count, listing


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
    bar = Bar(tail, f", allowing for {listing(allowed)}" if allowed else "")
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
    evidence: Evidence, candidate: str, bar: Bar, checks: list[Check]
) -> PolicyResult:
    config, policy, plan = evidence.config, evidence.policies[candidate], None
    rule, blocking = Rule(evidence, policy, bar), {c.name for c in checks if c.blocks_launch}
    verdict, reasons = rule.verdict(is_blocked=bool(blocking))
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
        reasons += (
            Reason(code="accepted_check", message=f"The config accepts `{name}`: {why}")
            for name, why in policy.accepted.items()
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
                    "guardrail": rule.guardrails.get(name),
                    "verdict_gain": rule.strict_gain(name),
                }
            )
            for name, result in policy.metrics.items()
        },
        pilot_plan=plan,
        learned=policy.learned,
        segments=policy.segments,
    )
