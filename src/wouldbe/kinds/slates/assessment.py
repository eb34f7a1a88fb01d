"""What the tests of users' behaviour mean for the estimates and the verdict."""

from dataclasses import dataclass
from itertools import product

from wouldbe.estimators.calibrated import HEADLINE
from wouldbe.inference.uncertain import BEYOND_NOISE, MIN_ESS_FOR_INTERVAL, Caveat
from wouldbe.kinds.base import Assessment, PolicyAssessment, ScoredLog, Scorer
from wouldbe.kinds.slates.behaviour import (
    CLAIMS,
    DISOWNED,
    MARGINALS,
    NOT_BELOW,
    SETTLED,
    Claim,
    SlateSums,
)
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Assumption, Reason, TableData
from wouldbe.util.wording import listing, number

REMEDIES = {
    SETTLED: "If the log holds only the positions that a user reached, add the others with the "
    "items drawn for them and a reward of 0, or map the slate and position as columns.episode and "
    "columns.step.",
    NOT_BELOW: "Set `reward_depends_on: slate`.",
    MARGINALS: "Check columns.marginal_propensity and the policy's `marginal_prob`.",
}


@dataclass(frozen=True)
class SlateAssessor:
    scorer: Scorer[SlateSums]
    scored: ScoredLog[SlateSums]

    def assess(self, assessment: Assessment) -> None:
        scorer, config = self.scorer, self.scorer.kind.config
        for policy in config.candidates:
            self._assess_policy(policy, assessment.policies[policy])
        shown = {
            e for e, n in product(scorer.estimators, config.candidates) if not scorer.why_not(e, n)
        }
        needed = {claim: [each for each in claim.estimators if each in shown] for claim in CLAIMS}
        rows = []
        for claim in filter(needed.get, CLAIMS) if self._positions > 1 else ():
            z, names = self.scored.sums.strongest(claim), listing(needed[claim])
            if claim == SETTLED and z is None:  # every slate is as long as the next
                continue
            rows.append({"assumption": claim.name, "needed_by": names, "standard_errors": z})
            assessment.assumptions.append(self._assumption(claim, z, names))
            assessment.tables["behaviour"] = TableData(rows, {"limit": BEYOND_NOISE})

    @property
    def _positions(self) -> int:
        return len(self.scored.sums.rows_by_position)

    @property
    def _disowned(self) -> tuple[Claim, ...]:
        """The assumptions that the config itself denies."""
        declared = self.scorer.kind.config.reward_depends_on or ""
        return DISOWNED.get(declared, ()) if self._positions > 1 else ()

    def _refuted(self, estimator: str, policy: str, metric: str) -> Claim | None:
        """The first assumption of that estimator which the log refutes."""
        basis = self.scorer.kind.method(policy).basis
        names = {estimator, basis} if estimator == HEADLINE else {estimator}
        needed = (claim for claim in CLAIMS if names.intersection(claim.estimators))
        strongest = self.scored.sums.strongest
        return next((c for c in needed if (strongest(c, policy, metric) or 0) > BEYOND_NOISE), None)

    def _assess_policy(self, policy: str, found: PolicyAssessment) -> None:
        config, scored = self.scorer.kind.config, self.scored
        basis = self.scorer.kind.method(policy).basis
        for metric in config.deciding_metrics:
            if claim := self._refuted(HEADLINE, policy, metric):
                remedy = REMEDIES.get(claim, "Set `reward_depends_on: above`.")
                message = (
                    f"The estimate assumes that {claim.statement}. For '{metric}' the log shows "
                    f"otherwise. {remedy}"
                )
                found.doubts = [Reason(code="slate_assumption", message=message)]
        if basis == "sniips" and self._positions > 1 and not config.reward_depends_on:
            message = (
                "With only marginal propensities, the estimate assumes that an item's reward owes "
                "nothing to its neighbours, and the log cannot test that. Log columns.propensity "
                "or, if you know it to be so, set `reward_depends_on: item`."
            )
            found.doubts.append(Reason(code="slate_assumption", message=message))
        lost, slates = scored.usage.unsupported[policy], scored.sums.rows_by_position[0]
        if lost.by_action.total() / slates > MAX_UNSUPPORTED and scored.is_supported(policy):
            where = lost.describe(scored.log, scored.usage.decisions(scored.log.rows))
            message = f"It puts items where the logger never did: {where}."
            found.missing_support.append(Reason(code="unsupported", message=message))
        for name, metric in product(self.scorer.estimators, config.metrics):
            found.caveats[name, metric] = Caveat(self._why_no_interval(name, policy, metric))

    def _why_no_interval(self, estimator: str, policy: str, metric: str) -> str | None:
        """An estimator stands or falls by its own assumptions and weights."""
        kind = self.scorer.kind
        if claim := self._refuted(estimator, policy, metric):
            shown = "the log shows otherwise: no interval holds"
            return f"It assumes that {claim.statement}, and {shown}."
        if estimator in (HEADLINE, kind.method(policy).basis):
            return None
        for claim in (each for each in reversed(self._disowned) if estimator in each.estimators):
            return f"It assumes that {claim.statement}, which `reward_depends_on` denies."
        if "paths" in kind.registry[estimator].needs and policy in self.scored.sums.whole_weights:
            total, squares = self.scored.sums.whole_weights[policy]
            if (ess := total**2 / (squares or 1)) < MIN_ESS_FOR_INTERVAL:
                return (
                    f"No interval can hold: whole slates give an effective sample of {number(ess)}."
                )
        return None

    def _assumption(self, claim: Claim, z: float | None, estimators: str) -> Assumption:
        name, said = claim.name, f"For {estimators}: {claim.statement}."
        if claim in self._disowned:
            message = f"{said} `reward_depends_on` denies it, so they do not decide."
            return Assumption(name=name, status="in doubt", message=message)
        if z is None:
            return Assumption(
                name=name, status="assumed", message=f"{said} The log cannot test it."
            )
        if z > BEYOND_NOISE:
            message = f"{said} The log shows otherwise, by {number(z)} standard errors."
            return Assumption(name=name, status="in doubt", message=message)
        message = f"{said} The log does not contradict it."
        return Assumption(name=name, status="partly checked", message=message)
