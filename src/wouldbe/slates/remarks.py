"""What the tests of users' behaviour mean for the estimates and the verdict."""

from dataclasses import replace
from typing import TYPE_CHECKING

from wouldbe.health import BEYOND_NOISE
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.base import Remarks
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Assumption, Estimate, Reason, Table
from wouldbe.slates.behaviour import CLAIMS, DISOWNED, MARGINALS, NOT_BELOW, Claim, standard_errors
from wouldbe.study import MIN_ESS_WITHOUT_DESIGN
from wouldbe.util.wording import listing, number
from wouldbe.validation.overlap import describe_gaps

if TYPE_CHECKING:
    from wouldbe.study import Study

REMEDIES = {
    NOT_BELOW: "Set `reward_depends_on: slate`.",
    MARGINALS: "Check columns.marginal_propensity and the policy's `marginal_prob`.",
}


def remarks(study: "Study") -> dict[str | None, Remarks]:
    kind = study.kind
    names = [name for name in study.config.policies if not kind.is_logger(name)]
    found: dict[str | None, Remarks] = {name: _of_policy(study, name) for name in names}
    found[None] = Remarks()
    shown = {e for e in kind.estimators for name in names if not study.ask.why_not(e, name)}
    claims = {claim: _strongest(study, claim) for claim in CLAIMS if shown & {*claim.estimators}}
    if _has_neighbours(study):
        found[None] = Remarks(
            {"behaviour": _table(claims, shown)} if claims else {},
            assumptions=[_assumption(study, claim, z, shown) for claim, z in claims.items()],
        )
    return found


def broken(study: "Study", estimator: str, policy: str, metric: str) -> Claim | None:
    """The first assumption of that estimator which the log refutes."""
    for claim in () if study.kind.is_logger(policy) else CLAIMS:
        z = _strongest(study, claim, policy, metric)
        if estimator in claim.estimators and z is not None and z > BEYOND_NOISE:
            return claim
    return None


def refutation(claim: Claim) -> str:
    return f"It assumes that {claim.statement}, and the log shows otherwise: no interval holds."


def _has_neighbours(study: "Study") -> bool:
    return len(study.scored.usage.extra["positions"]) > 1


def _disowned(study: "Study") -> tuple[Claim, ...]:
    """What the config itself denies."""
    return DISOWNED.get(study.config.reward_depends_on or "", ()) if _has_neighbours(study) else ()


def _strongest(
    study: "Study", claim: Claim, policy: str | None = None, metric: str | None = None
) -> float | None:
    """In standard errors, among the tests that bear on the policy and metric. None: no test ran."""
    found = [
        standard_errors(sums)
        for (tested, name, of), sums in study.scored.usage.extra["tests"].items()
        if tested == claim and metric in (None, of) and (name is None or policy in (None, name))
    ]
    return max(found, default=None)


def _of_policy(study: "Study", policy: str) -> Remarks:
    kind, config, found = study.kind, study.config, Remarks()
    judged = [m for m, each in config.metrics.items() if each.guardrail is not None]
    for metric in dict.fromkeys([config.primary, *judged]):
        for name in dict.fromkeys([policy, config.baseline]):
            if claim := broken(study, kind.headline(name), name, metric):
                remedy = REMEDIES.get(claim, "Set `reward_depends_on: above`.")
                message = (
                    f"{kind.headline(name)} assumes that {claim.statement}. For '{metric}' the log "
                    f"shows otherwise. {remedy}"
                )
                found.doubts = [Reason(code="slate_assumption", message=message)]
    is_by_item = kind.headline(policy) == "sniips" and _has_neighbours(study)
    if is_by_item and not config.reward_depends_on:
        message = (
            "With only marginal propensities, the estimate assumes that an item's reward owes "
            "nothing to its neighbours, and the log cannot test that. Log columns.propensity or, "
            "if you know it to be so, set `reward_depends_on: item`."
        )
        found.doubts.append(Reason(code="slate_assumption", message=message))
    gaps, decisions = study.scored.usage.gaps[policy], study.decisions
    slates = study.scored.usage.extra["positions"][0]
    if gaps.by_action.total() / slates > MAX_UNSUPPORTED >= study.unsupported(policy):
        where = describe_gaps(study.log, gaps, decisions)
        message = f"It puts items where the logger never did: {where}."
        found.gaps.append(Reason(code="unsupported", message=message))
    for estimator in kind.estimators.keys() - {kind.headline(policy)}:
        for metric in () if study.ask.why_not(estimator, policy) else config.metrics:
            found.estimates[estimator, metric] = _estimate(study, estimator, policy, metric)
    return found


def _estimate(study: "Study", estimator: str, policy: str, metric: str) -> Estimate:
    """An estimator stands or falls by its own assumptions and weights, not by the headline's."""
    value = study.value(policy, metric)
    if value.no_point:
        return study.by_estimator(estimator, policy, metric)
    own: Uncertain = value.around(study[study.ask.estimate(estimator, policy, metric)])
    if broken(study, study.kind.headline(policy), policy, metric):
        own = replace(own, no_interval=None)
    if "paths" in study.kind.registry[estimator].needs:
        total, squares = study.scored.usage.extra["whole weights"][policy]
        if (ess := total**2 / (squares or 1)) < MIN_ESS_WITHOUT_DESIGN:
            reason = (
                f"No interval can hold: whole slates give an effective sample of {number(ess)}."
            )
            own = replace(own, no_interval=reason)
    for claim in (each for each in _disowned(study) if estimator in each.estimators):
        reason = f"It assumes that {claim.statement}, which `reward_depends_on` denies."
        own = replace(own, no_interval=reason)
    if refuted := broken(study, estimator, policy, metric):
        own = replace(own, no_interval=refutation(refuted))
    return study.stated(own)


def _relying(claim: Claim, shown: set[str]) -> str:
    return listing(each for each in claim.estimators if each in shown)


def _assumption(study: "Study", claim: Claim, z: float | None, shown: set[str]) -> Assumption:
    name, said = claim.name, f"For {_relying(claim, shown)}: {claim.statement}."
    if claim in _disowned(study):
        message = f"{said} `reward_depends_on` denies it, so they do not decide."
        return Assumption(name=name, status="in doubt", message=message)
    if z is None:
        return Assumption(name=name, status="assumed", message=f"{said} The log cannot test it.")
    if z > BEYOND_NOISE:
        message = f"{said} The log shows otherwise, by {number(z)} standard errors."
        return Assumption(name=name, status="in doubt", message=message)
    message = f"{said} The log does not contradict it."
    return Assumption(name=name, status="partly checked", message=message)


def _table(claims: dict[Claim, float | None], shown: set[str]) -> Table:
    return Table(
        title="Do the items of a slate affect each other?",
        note=f"The strongest evidence against each assumption, over policies and metrics. Above "
        f"{BEYOND_NOISE} standard errors it is refuted, and the estimators that need it lose "
        "their intervals. A small effect can pass unseen.",
        section="estimators",
        rows=[
            {"assumption": claim.name, "needed_by": _relying(claim, shown), "standard_errors": z}
            for claim, z in claims.items()
        ],
    )
