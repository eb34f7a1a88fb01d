"""Names one candidate, and states its gain allowing for its having been picked."""

import numpy as np

from wouldbe.decision.evidence import Evidence
from wouldbe.inference.intervals import verdict_tail
from wouldbe.inference.selection import optimism
from wouldbe.result import Estimate, PolicyResult, Recommendation
from wouldbe.util.wording import listing, number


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
    launches = [name for name in promising if policies[name].verdict == "launch"]
    pilots = [name for name in promising if policies[name].verdict == "pilot"]
    contenders = launches or [n for n in pilots if not evidence.policies[n].doubts] or pilots
    if not contenders:
        return Recommendation(policy=None, message=_why_none(policies, promising))

    differences = {
        frozenset((c.policy, c.against)): c.difference for c in evidence.result.comparisons
    }
    best = max(contenders, key=improvement.__getitem__)
    tied = [
        n for n in contenders if n == best or _holds_zero(differences.get(frozenset((n, best))))
    ]
    chosen = max(tied, key=lambda name: (policies[name].diagnostics.ess or 0, improvement[name]))
    gain = _allowing_for_selection(evidence, improvement, differences, chosen, best)

    stated = f"{number(gain.estimate, signed=True)} in '{config.primary}'"
    stated += (
        ", allowing for its having been picked as the best" if improvement.keys() - {chosen} else ""
    )
    message = f"Launch '{chosen}' behind a hold-out. Expect about {stated}."
    if not launches:
        message = f"Keep the baseline and pilot '{chosen}': the logs cannot tell if it is better."
    if chosen != best:
        message += f" It is tied with '{best}' within noise, and the logs support it better."
    return Recommendation(policy=chosen, message=message, gain=gain)


def _why_none(policies: dict[str, PolicyResult], promising: list[str]) -> str:
    if names := listing(map(repr, promising)):
        return f"Keep the baseline for now: revise {names}, which may be better."
    if any(policy.verdict in ("pilot", "revise") for policy in policies.values()):
        return "Keep the baseline: no candidate looks better, though the logs cannot rule all out."
    return "Keep the baseline: the logs show that no candidate reaches the minimum gain."


def _holds_zero(difference: Estimate | None) -> bool:
    return difference is not None and (difference.low or 0) <= 0 <= (difference.high or 0)


def _allowing_for_selection(
    evidence: Evidence,
    improvement: dict[str, float],
    differences: dict[frozenset[str], Estimate],
    chosen: str,
    best: str,
) -> Estimate:
    config, names = evidence.config, list(improvement)
    gains = {name: evidence.policies[name].gains[config.primary] for name in names}

    def covariance(one: str, other: str) -> float:
        both = gains[one].point.se ** 2 + gains[other].point.se ** 2
        difference = differences.get(frozenset((one, other)))
        apart = both if difference is None or difference.se is None else difference.se**2
        return both / 2 if one == other else (both - apart) / 2

    matrix = np.array([[covariance(one, other) for other in names] for one in names])
    excess = optimism(np.array(list(improvement.values())), matrix, config.seed)
    expected = min(improvement[chosen], improvement[best] - excess)
    low, high = gains[chosen].interval(verdict_tail(config.decision.confidence, len(names), look=1))
    estimate = config.metrics[config.primary].sign * expected
    reason = gains[chosen].no_interval
    return Estimate(estimate=estimate, se=gains[chosen].point.se, low=low, high=high, reason=reason)
