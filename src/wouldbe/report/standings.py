"""Each candidate's line in a summary, in the order a reader wants them."""

from dataclasses import dataclass

from wouldbe.result import MetricResult, PolicyResult, Result
from wouldbe.util.wording import number, percent

VERDICTS = ("launch", "pilot", "revise", "reject")
RISKS = ("high", "elevated", "moderate", "low")
THIN = ("low_ess", "dominant_weight", "few_events", "few_clusters")
UNITS = {"bandit": "decision", "continuous": "decision", "episodes": "episode", "slates": "slate"}


@dataclass(frozen=True)
class Health:
    level: int  # from 0, no support, to 4
    label: str
    detail: str


@dataclass(frozen=True)
class Standing:
    name: str
    policy: PolicyResult
    primary: MetricResult
    recommended: bool

    @property
    def health(self) -> Health:
        return _health(self.policy)

    @property
    def caution(self) -> str:
        """In a few words, what holds it back or mars its launch."""
        if self.policy.verdict in ("pilot", "revise") and self.policy.reasons:
            return self.policy.reasons[0].code
        harmed = any(segment.harmed for segment in self.policy.segments)
        return "harms_a_segment" if harmed and self.policy.verdict == "launch" else ""


def standings(result: Result) -> list[Standing]:
    """The recommended candidate, then the rest by verdict and gain. The baseline is not one."""
    if not result.policies:
        return []
    metric, summary = next(iter(result.metrics.items()))
    sign = 1 if summary.goal == "max" else -1
    chosen = result.recommendation.policy if result.recommendation else None

    def rank(standing: Standing) -> tuple[bool, int, bool, float]:
        gain = standing.primary.gain.estimate
        verdict = VERDICTS.index(standing.policy.verdict)
        return not standing.recommended, verdict, gain is None, -sign * (gain or 0)

    candidates = (
        Standing(name, policy, policy.metrics[metric], name == chosen)
        for name, policy in result.policies.items()
        if not policy.is_baseline
    )
    return sorted(candidates, key=rank)


def baseline_name(result: Result) -> str:
    """What the user calls it, which may be several names for one policy."""
    names = [name for name, policy in result.policies.items() if policy.is_baseline]
    return ", ".join(names) or result.baseline or "logging"


def unit(result: Result) -> str:
    return UNITS[result.data.kind] if result.data else "decision"


def _health(policy: PolicyResult) -> Health:
    diagnostics = policy.diagnostics
    ess = f"ESS {number(diagnostics.ess, digits=2)}"
    if diagnostics.unsupported_mass:
        return Health(0, f"{percent(diagnostics.unsupported_mass)} unsupported", ess)
    if any(reason.code in THIN for reason in policy.reasons):  # risk is relative, and misses these
        return Health(1, "thin evidence", ess)
    return Health(RISKS.index(diagnostics.risk) + 1, f"{diagnostics.risk} risk", ess)
