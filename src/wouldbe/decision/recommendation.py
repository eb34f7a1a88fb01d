"""Names one candidate, and states its gain allowing for its having been picked."""

from collections.abc import Iterator

import numpy as np

from wouldbe.config.recounts import recounts_in
from wouldbe.decision.evidence import Evidence
from wouldbe.decision.next_steps import MORE_GROUPS
from wouldbe.inference.selection import optimism
from wouldbe.result import Estimate, PolicyResult, Recommendation
from wouldbe.util.wording import baseline_in_words, listing, number, rough, with_range

MONTH = 30  # days
BROKEN_LIMITS = {"guardrail_broken", "over_capacity", "over_budget"}
UNSETTLED_BY_TRIALS = {
    "repeated_outcome",
    "silent_arm",
    "mean_of_events",
    "no_bounds",
    "no_control",
    "rests_on_features",
    "unripe_outcomes",
}


def recommend(evidence: Evidence, policies: dict[str, PolicyResult]) -> Recommendation:
    config = evidence.config
    sign = config.metrics[config.primary].sign
    improvement = {
        name: sign * gain.estimate
        for name, policy in policies.items()
        if (gain := policy.metrics[config.primary].gain).estimate is not None
        and gain.se is not None
        and not policy.is_baseline
    }
    promising = [name for name, gain in improvement.items() if gain > config.decision.min_gain]
    blocking = {check.name for check in evidence.result.checks if check.blocks_launch}
    blocking |= UNSETTLED_BY_TRIALS
    undeclared = _with_reason(policies, {"unknown_training"})
    blocked = _with_reason(policies, blocking)
    unfit = {*blocked, *_with_reason(policies, BROKEN_LIMITS)}
    launches = [name for name in promising if policies[name].verdict == "launch"]
    pilots = [n for n in promising if policies[n].verdict == "pilot" and n not in unfit]
    baseline = baseline_in_words(
        config.baseline, evidence.result.baseline_is_logger, is_trial=bool(config.arms)
    )
    question = (
        f"Say where {listing(map(repr, undeclared))} came from: with `held_out: true`, the "
        "verdict would be `launch`."
    )
    if undeclared and not launches:  # an answer costs less than any trial
        return _keep(f"Keep {baseline} for now", question)
    beaten = {c.policy: c.message for c in evidence.result.checks if c.name == "better_arm"}
    passed_over = [beaten[name] for name in launches or pilots if name in beaten]
    launches, pilots = ([n for n in names if n not in beaten] for names in (launches, pilots))
    if not (contenders := launches or pilots):
        if passed_over:
            return _keep("Name the control as `baseline`, and evaluate again", passed_over[0])
        advice = f"Keep {baseline}{' for now' if blocked or promising else ''}"
        return _keep(advice, _why_none(policies, promising, blocked, blocking))

    chosen = _surest(evidence, policies, {name: improvement[name] for name in contenders})
    advice = f"Launch '{chosen}'"
    remarks = [f"Leave a small random hold-out on {baseline}, to confirm the gain."]
    if not launches:
        advice = f"Test '{chosen}' before launching it"
        remarks = [f"The logs cannot tell if it is better, so keep {baseline} for now."]
    if policies[chosen].next_step == MORE_GROUPS:  # a trial on the same ones would not settle it
        advice = f"Do not launch '{chosen}' yet"
        remarks = [r.message for r in policies[chosen].reasons if r.code == "few_clusters"][:1]
    if live := policies[chosen].live:
        since = f", and has been since {live.since[:10]}" if live.since else " already"
        advice = f"Keep '{chosen}': it is live{since}"
        remarks = [] if launches else ["The logs cannot yet tell if it beats its hold-out."]
    if chosen != (best := max(contenders, key=improvement.__getitem__)):
        remarks.append(f"It is tied with '{best}' within noise, and the logs support it better.")
    remarks += _drawbacks(evidence, policies[chosen], improvement[chosen])
    if undeclared:
        remarks.append(question)
    gain = _allowing_for_selection(evidence, improvement, chosen, policies[chosen])
    traffic = evidence.planning
    monthly = MONTH * traffic.units_a_day * traffic.decisions_a_unit * (gain.estimate or 0)
    recounts = recounts_in(config).values()
    is_repeated = {"once", "rises"} & {each.how for each in recounts if each.of == config.primary}
    if traffic.written.metrics[config.primary].per or is_repeated:
        monthly = np.nan  # a ratio has no total, and a repeated outcome's would count it again
    return Recommendation(
        policy=chosen,
        message=" ".join([f"{advice}.", _worth(evidence, gain, monthly, baseline), *remarks]),
        gain=gain,
        monthly_gain=monthly,
        advice=advice,
        remarks=remarks,
    )


def _keep(advice: str, why: str) -> Recommendation:
    return Recommendation(policy=None, message=f"{advice}. {why}", advice=advice, remarks=[why])


def _drawbacks(evidence: Evidence, policy: PolicyResult, improvement: float) -> Iterator[str]:
    """How a policy that passes the config's test may still earn less."""
    config, result = evidence.config, evidence.result
    if improvement < 0:
        yield f"It looks worse in '{config.primary}', which the negative `min_gain` allows."
    if config.arms or result.baseline_is_logger or policy.rows != result.rows:
        return
    own, logged = policy.metrics[config.primary].value, result.metrics[config.primary].logged
    worse, better = (own, logged)[:: config.metrics[config.primary].sign]
    if worse.high is not None and better.low is not None and worse.high < better.low:
        yield (
            f"But it does worse than the policy that made these logs: {number(own.estimate)} "
            f"against {number(logged.estimate)}. If that one is live, make `logging` the baseline."
        )


def _worth(evidence: Evidence, gain: Estimate, monthly: float, baseline: str) -> str:
    config = evidence.planning.written
    middle, *ends = with_range(gain.estimate, gain.low, gain.high)
    per = config.metrics[config.primary].per
    worth = f"The estimate is {middle} in '{config.primary}' per "
    worth += f"{repr(per) if per else config.shape.unit} against {baseline}"
    worth += f" (range {' to '.join(ends)})" if all(ends) else ""
    worth += f", or about {rough(monthly)} a month at this traffic" if np.isfinite(monthly) else ""
    return f"{worth}."


def _with_reason(policies: dict[str, PolicyResult], codes: set[str]) -> list[str]:
    return [n for n, policy in policies.items() if any(r.code in codes for r in policy.reasons)]


def _why_none(
    policies: dict[str, PolicyResult], promising: list[str], blocked: list[str], blocking: set[str]
) -> str:
    if blocked:
        codes = {reason.code for name in blocked for reason in policies[name].reasons} & blocking
        checks = listing(f"`{code}`" for code in sorted(codes))
        names = listing(map(repr, blocked))
        return f"First mend what {checks} found: until then the logs cannot judge {names}."
    if names := listing(map(repr, promising)):
        return f"Revise {names}, which may be better."
    if any(policy.verdict in ("pilot", "revise") for policy in policies.values()):
        return "No candidate looks better, though the logs cannot rule all out."
    return "The logs show that no candidate reaches the minimum gain."


def _surest(
    evidence: Evidence, policies: dict[str, PolicyResult], contenders: dict[str, float]
) -> str:
    """Of launches, the one with most gain assured; of pilots, the likeliest to reach `min_gain`.

    One that is shown worse than another contender is passed over.
    """
    config = evidence.config
    sign = config.metrics[config.primary].sign
    beaten = {
        pair.against if sign * low > 0 else pair.policy
        for pair in evidence.result.comparisons
        if {pair.policy, pair.against} <= contenders.keys()
        and (low := pair.difference.low or 0) * (pair.difference.high or 0) > 0
    }

    def assurance(name: str) -> tuple[float, float]:
        gain, estimate = policies[name].metrics[config.primary].gain, contenders[name]
        if gain.low is None or gain.high is None:
            return -np.inf, policies[name].diagnostics.ess or 0
        least = min(sign * gain.low, sign * gain.high)
        if policies[name].verdict == "launch":
            return least, estimate
        return (estimate - config.decision.min_gain) / max(estimate - least, 1e-300), estimate

    return max([name for name in contenders if name not in beaten] or contenders, key=assurance)


def _allowing_for_selection(
    evidence: Evidence, improvement: dict[str, float], chosen: str, policy: PolicyResult
) -> Estimate:
    config = evidence.config
    names = [
        chosen,
        *(n for n in improvement if n != chosen and improvement[n] <= improvement[chosen]),
    ]
    matrix, gain = evidence.covariance(names), policy.metrics[config.primary].verdict_gain
    assert gain
    excess = optimism(np.array([improvement[name] for name in names]), matrix, config.seed)
    estimate = config.metrics[config.primary].sign * (improvement[chosen] - excess)
    low, high = np.array([gain.low, gain.high], float)
    return gain.model_copy(update={"estimate": float(np.fmin(np.fmax(estimate, low), high))})
