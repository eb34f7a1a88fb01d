"""Whether a policy's numbers can be trusted. These reasons override any gain."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Diagnostics, Reason
from wouldbe.study import SHOWN_DEFICIT, Study
from wouldbe.util.wording import count, number, percent
from wouldbe.validation.overlap import describe_gaps

# Absolute amounts of evidence: a small ESS fraction of ten million rows is plenty.
MIN_ESS, MIN_EVENTS, MIN_CLUSTERS = 100, 25, 30
MAX_TOP_SHARE = 0.05
BEYOND_NOISE = 3.5  # standard errors


def diagnose(study: Study, policy: str) -> Diagnostics:
    tally = study.tally(policy)
    weights = tally.weights
    fraction = weights.ess / max(weights.units, 1)
    heaviest = [row_index for _, row_index in weights.heaviest[:1] if not weights.is_weightless]
    can_match = "matched" in study.kind.registry and not study.ask.why_not("matched", policy)
    return Diagnostics(
        ess=weights.ess,
        ess_fraction=fraction,
        mean_weight=weights.mean,
        max_weight=weights.largest,
        top_weight_share=weights.top_share,
        zero_weight_share=weights.shares[0],
        unsupported_mass=study.unsupported(policy),
        risk=_risk(fraction),
        share_above_10=weights.share_above(10),
        matched_share=weights.share_above(0) if can_match else None,
        effective_events=None if study.fitted.usual_value is None else tally.effective_events,
        top_weight_at=next(iter(study.kind.locate(study, heaviest)), None),
    )


def _risk(ess_fraction: float) -> Literal["low", "moderate", "elevated", "high"]:
    if ess_fraction > 0.6:
        return "low"
    return "moderate" if ess_fraction > 0.3 else "elevated" if ess_fraction > 0.1 else "high"


def missing_support(study: Study, policy: str) -> Iterator[Reason]:
    usage, baseline = study.scored.usage, study.config.baseline
    decisions = study.decisions
    if (forbidden := usage.forbidden.get(policy)) and forbidden.rows:
        where = describe_gaps(study.log, forbidden, decisions)
        yield Reason(code="ineligible", message=f"It takes actions that are not allowed: {where}.")
    for name, code, subject in (
        (policy, "unsupported", "its"),
        (baseline, "baseline_unsupported", "the baseline's"),
    ):
        if (mass := study.unsupported(name)) > MAX_UNSUPPORTED:
            gaps = usage.gaps.get(name)
            where = f": {describe_gaps(study.log, gaps, decisions)}" if gaps and gaps.rows else ""
            message = (
                f"{percent(mass)} of {subject} {study.kind.unit}s go where the logger never did"
            )
            yield Reason(code=code, message=f"{message}{where}.")
        elif study.possibly_unsupported(name) > MAX_UNSUPPORTED:
            deficit, z = study.deficit(name)
            if z > SHOWN_DEFICIT and deficit > MAX_UNSUPPORTED:
                message = (
                    f"About {percent(deficit)} of {subject} probability is on no logged action, "
                    "and there are actions that the logger could not take."
                )
                yield Reason(code=code, message=message)


def doubts(study: Study, policy: str, diagnostics: Diagnostics) -> Iterator[Reason]:
    yield from _too_little(study, policy, diagnostics)
    yield from _unstable(study, policy)
    baseline = study.config.baseline
    if not study.kind.is_logger(baseline):
        weak = *_too_little(study, baseline, diagnose(study, baseline)), *_unstable(study, baseline)
        for reason in weak[:1]:
            yield Reason(code="weak_baseline", message=f"For the baseline: {reason.message}")
    if study.config.propensities == "estimated":
        message = (
            "The propensities are estimated, so anything that the logger knew and the features "
            "omit would bias the gain."
        )
        yield Reason(code="estimated_propensities", message=message)
    for check in study.fitted.validation.checks:
        if check.blocks_launch and check.policy in (None, policy, baseline):
            yield Reason(code=check.name, message=check.message)


def _too_little(study: Study, policy: str, diagnostics: Diagnostics) -> Iterator[Reason]:
    tally, unit = study.tally(policy), study.kind.unit
    if (share := tally.weights.top_share) > MAX_TOP_SHARE:
        message = f"One {unit} holds {percent(share)} of the weight: {diagnostics.top_weight_at}."
        yield Reason(code="dominant_weight", message=message)
    if (ess := tally.expected_ess) < MIN_ESS:
        message = (
            f"The {count(tally.weights.units, unit)} count for as much as {number(ess)} of its own "
            f"would, once reweighted; a verdict needs {MIN_ESS}."
        )
        yield Reason(code="low_ess", message=message)
    elif (clusters := tally.clusters).ess < MIN_CLUSTERS:
        message = (
            f"Its weight lies in {count(clusters.units, 'cluster')}, which count for as much as "
            f"{number(clusters.ess)} equal ones; a verdict needs {MIN_CLUSTERS}."
        )
        yield Reason(code="few_clusters", message=message)
    # Few events are evidence too, where the logger's rate would have given many.
    events = max(tally.effective_events, tally.expected_events)
    if study.fitted.usual_value is not None and events < MIN_EVENTS:
        message = (
            f"'{study.config.primary}' is mostly {number(study.fitted.usual_value)}, and "
            f"the estimate rests on about {number(tally.effective_events, digits=1)} effective "
            f"events; a verdict needs {MIN_EVENTS}."
        )
        yield Reason(code="few_events", message=message)


def _unstable(study: Study, policy: str) -> Iterator[Reason]:
    if (most := study.possibly_unsupported(policy)) > MAX_UNSUPPORTED:
        message = (
            f"Up to {percent(most)} of its probability may be on actions that the logger could "
            "not take. Give its probability of every action, with `probs`."
        )
        yield Reason(code="unknown_support", message=message)
    deficit, z = study.deficit(policy)
    if abs(z) > SHOWN_DEFICIT and abs(deficit) > MAX_UNSUPPORTED:
        if deficit > 0:
            message = f"{percent(deficit)} of its mass lies on actions that were not drawn there."
            yield Reason(code="thin_support", message=message)
        else:
            message = (
                f"Its weights average {number(1 - deficit)}, where right propensities and "
                "probabilities give 1."
            )
            yield Reason(code="excess_weight", message=message)
    primary, headline = study.config.primary, study.kind.headline(policy)
    noise = study.value(policy, primary).point.se

    def is_real(shift: float, se: float) -> bool:
        return bool(abs(shift) > np.maximum(BEYOND_NOISE * se, noise) + 1e-12)

    if (gap := study.ask.disagreement(policy)) and is_real(study[gap].value, study[gap].se):
        message = (
            f"{study.kind.cross_check(policy)} and {headline} differ by "
            f"{number(abs(study[gap].value))}, which sampling noise does not explain."
        )
        yield Reason(code="estimators_disagree", message=message)
    if clipping := study.ask.clipping_shift(policy):
        cap, shift = clipping[0], study[clipping[1]]
        if is_real(shift.value, shift.se):
            message = (
                f"Capping the weights at {number(cap)} moves the estimate by "
                f"{number(shift.value, signed=True)}, which sampling noise does not explain."
            )
            yield Reason(code="clipping_shift", message=message)
