"""Each candidate's line in a summary, in the order a reader wants them."""

from dataclasses import dataclass

from wouldbe.result import VERDICTS, MetricResult, PolicyResult, Result
from wouldbe.util.wording import number, percent

RISKS = ("high", "elevated", "moderate", "low")
THIN = ("low_ess", "dominant_weight", "few_events", "few_clusters")
UNITS = {"bandit": "decision", "continuous": "decision", "episodes": "episode", "slates": "slate"}


@dataclass(frozen=True)
class Health:
    level: int  # from 0, no support, to 4
    label: str
    detail: str


@dataclass(frozen=True)
class SummaryRow:
    name: str
    policy: PolicyResult
    primary: MetricResult
    recommended: bool

    @property
    def health(self) -> Health:
        diagnostics = self.policy.diagnostics
        ess = f"ESS {number(diagnostics.ess, digits=2)}"
        if diagnostics.unsupported_mass:
            return Health(0, f"{percent(diagnostics.unsupported_mass)} unsupported", ess)
        if any(
            each.code in THIN for each in self.policy.reasons
        ):  # the risk, a share, misses these
            return Health(1, "thin evidence", ess)
        return Health(RISKS.index(diagnostics.risk) + 1, f"{diagnostics.risk} risk", ess)

    @property
    def caution(self) -> str:
        """The code of the reason that holds the candidate back, or that mars its launch."""
        if self.policy.verdict in ("pilot", "revise") and self.policy.reasons:
            return self.policy.reasons[0].code
        harmed = any(segment.harmed for segment in self.policy.segments)
        return "harms_a_segment" if harmed and self.policy.verdict == "launch" else ""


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
        SummaryRow(name, policy, policy.metrics[metric], name == chosen)
        for name, policy in result.policies.items()
        if not policy.is_baseline
    )
    return sorted(candidates, key=rank)


def baseline_name(result: Result) -> str:
    """The user's name for the baseline; several policies may be the same as it."""
    names = [name for name, policy in result.policies.items() if policy.is_baseline]
    return ", ".join(names) or result.baseline or "logging"


def unit(result: Result) -> str:
    return UNITS[result.data.kind] if result.data else "decision"
