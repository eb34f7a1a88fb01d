"""The reasons that override any gain: missing support, too little evidence, unsound logs."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from wouldbe.decision.undercounts import undercounts
from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.reducer import Measurement
from wouldbe.inference.uncertain import BEYOND_NOISE
from wouldbe.inference.weights import MIN_ESS
from wouldbe.kinds.base import PolicyAssessment
from wouldbe.kinds.carry_over import VERDICT_TAIL, side_of
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Check, Reason
from wouldbe.util.wording import count, number, percent

MIN_EVENTS = 25
MAX_TOP_SHARE = 0.05
# The doubts that the config can accept, and the check under whose name it does so.
ACCEPTED_AS = {
    "no_control": "arms",
    "repeated_outcome": "repeated_outcome",
    "rests_on_features": "leak_action",
    "reward_orphans": "reward_orphans",
    "silent_arm": "silent_arm",
    "unripe_outcomes": "unripe_outcomes",
}


def missing_support(estimates: Estimates, policy: str) -> Iterator[Reason]:
    facts, config = estimates.facts, estimates.config
    if where := facts.ineligible.get(policy):
        yield Reason(code="ineligible", message=f"It takes actions that are not allowed: {where}.")
    for name, code, whose in (
        (policy, "unsupported", "its"),
        (config.baseline, "baseline_unsupported", "the baseline's"),
    ):
        if (mass := estimates.unsupported(name)) > MAX_UNSUPPORTED:
            lost = estimates.scored.usage.unsupported.get(name)
            where = f": {facts.unsupported[name]}" if name in facts.unsupported else ""
            share = f"{percent(mass)} of {whose} {config.shape.unit}s"
            message = f"{share} go where the current policy never did"
            yield Reason(code=code, message=f"{message}{where}.")
            yield from _absences(estimates, lost.by_action if lost else {})
        elif estimates.possibly_unsupported(name) > MAX_UNSUPPORTED and _is_shown(
            shortfall := estimates.shortfall(name), shortfall.value
        ):
            message = (
                f"About {percent(shortfall.value)} of {whose} probability is on no logged "
                "action, and there are actions that the logger could not take."
            )
            yield Reason(code=code, message=message)


def _absences(estimates: Estimates, lost: Mapping[str, float]) -> Iterator[Reason]:
    for action, days in estimates.estimands.fitted.scorer.kind.support.spells.items():
        if lost.get(label := estimates.facts.actions[action]):
            first, last = (np.datetime64(day, "D") for day in days)
            message = f"'{label}' was not on offer from {first} to {last}."
            yield Reason(code="action_absent", message=message)


def doubts(
    estimates: Estimates, checks: list[Check], found: Mapping[str, PolicyAssessment], policy: str
) -> tuple[list[Reason], dict[str, str]]:
    """Also returns, by check, the config's reasons for accepting any other doubts."""
    config, accepted = estimates.config, {}

    def standing(reasons: Iterable[Reason]) -> Iterator[Reason]:
        for reason in reasons:
            if (check := ACCEPTED_AS.get(reason.code, "")) in config.accept:
                accepted[check] = config.accept[check]
            else:
                yield reason

    def weaknesses(name: str) -> list[Reason]:
        shared = [*_too_little(estimates, name), *standing(_unstable(estimates, name))]
        codes = {reason.code for reason in shared}
        return shared + [each for each in standing(found[name].doubts) if each.code not in codes]

    reasons = weaknesses(policy)
    for reason in () if config.is_logger(config.baseline) else weaknesses(config.baseline)[:1]:
        reasons.append(Reason(code="weak_baseline", message=f"For the baseline: {reason.message}"))
    if config.propensities == "estimated":
        message = (
            "The propensities are estimated, so anything that the current policy knew and the "
            "features omit would bias the gain."
        )
        reasons.append(Reason(code="estimated_propensities", message=message))
    reasons += standing(_diluted(estimates, policy))
    for check in (each for each in checks if each.policy in (None, policy, config.baseline)):
        if check.blocks_launch:
            reasons.append(Reason(code=check.name, message=check.message))
        elif check.accepted:
            accepted[check.name] = check.accepted
    lacking = list(standing(undercounts(estimates, checks, policy)))
    return reasons or lacking, accepted


def _diluted(estimates: Estimates, policy: str) -> Iterator[Reason]:
    """An arm is part of the mix of all arms, which shrinks its gains against every margin."""
    config = estimates.config
    arm = policy if config.columns.arm else config.policies[policy].always
    if not config.is_logger(config.baseline) or (share := config.shares.get(arm or "", 1)) == 1:
        return
    for name in estimates.at_stake(policy):
        gain, bar = estimates.gain(policy, name).point.value, config.turning_gain(name)
        if (gain - bar) * (gain / (1 - share) - bar) < 0:
            message = (
                f"It changes '{name}' by {number(gain, signed=True)} against the mix of all arms, "
                f"its own included, and by {number(gain / (1 - share), signed=True)} against the "
                f"others. The verdict turns at {number(bar, signed=True)}."
            )
            yield Reason(code="no_control", message=message)


def fallback_notes(estimates: Estimates, policy: str) -> Iterator[Reason]:
    facts = estimates.facts
    if where := facts.fallen_back.get(policy):
        message = f"It is judged as following `otherwise` in place of {where}."
        yield Reason(code="falls_back", message=message)
    learned = estimates.estimands.fitted.scorer.learned.get(policy)
    for action, last in learned.latecomers.items() if learned else ():
        message = (
            f"The learner avoided '{facts.actions[action]}', which has been on offer only since "
            f"{np.datetime64(last + 1, 'D')}. To let it choose that action, set `window` to the "
            "days since then."
        )
        yield Reason(code="action_absent", message=message)


def weight_notes(estimates: Estimates, policy: str) -> Iterator[Reason]:
    """What the interval already allows for, and a reader should still know."""
    weights, unit = estimates.aggregates(policy).weights, estimates.config.shape.unit
    if weights.top_share > MAX_TOP_SHARE and not estimates.is_baseline(policy):
        where = estimates.facts.heaviest[policy]
        message = f"One {unit} holds {percent(weights.top_share)} of the weight: {where}."
        yield Reason(code="dominant_weight", message=message)
    if _counts_events(estimates) and not estimates.is_baseline(policy):
        yield from _few_events(estimates, policy)
    if _is_shown(shortfall := estimates.shortfall_of_draws(policy), shortfall.value):
        mass = percent(shortfall.value)
        message = f"{mass} of its mass lies on actions that were not drawn there."
        yield Reason(code="thin_support", message=message)


def _is_shown(measured: Measurement, mass: float) -> bool:
    return bool(mass > np.maximum(BEYOND_NOISE * measured.se, MAX_UNSUPPORTED))


def _too_little(estimates: Estimates, policy: str) -> Iterator[Reason]:
    aggregates, unit = estimates.aggregates(policy), estimates.config.shape.unit
    weights = aggregates.capped_weights
    if (ess := weights.ess) < MIN_ESS:
        message = (
            f"The {count(weights.units, unit)} count for as much as {number(ess)} of its own "
            f"would, once reweighted; a verdict needs {MIN_ESS}."
        )
        yield Reason(code="low_ess", message=message)
    elif (clusters := aggregates.clusters).ess < MIN_ESS:
        message = (
            f"Its weight lies in {count(clusters.units, 'cluster')}, which count for as much as "
            f"{number(clusters.ess)} equal ones; a verdict needs {MIN_ESS}."
        )
        yield Reason(code="few_clusters", message=message)
    if not _counts_events(estimates):  # a handful shows too little of how large one can be
        yield from _few_events(estimates, policy)


def _counts_events(estimates: Estimates) -> bool:
    config = estimates.config
    return (
        estimates.estimands.limits(config.primary).is_binary
        and not config.metrics[config.primary].per
    )


def _few_events(estimates: Estimates, policy: str) -> Iterator[Reason]:
    aggregates, usual = estimates.aggregates(policy), estimates.estimands.fitted.usual_value
    rows = estimates.scored.observed[estimates.config.primary].rows
    if rows.low == rows.high and not estimates.gain(policy, estimates.config.primary).no_interval:
        return  # the metric varies with the length of an episode, or with its denominator
    # Few events are evidence too, where the logger's rate would have given many.
    events = max(aggregates.effective_events, aggregates.expected_events)
    if usual is not None and events < MIN_EVENTS:
        message = (
            f"'{estimates.config.primary}' is mostly {number(usual)}, and the estimate rests on "
            f"about {number(aggregates.effective_events, digits=1)} effective events, where "
            f"{MIN_EVENTS} make a steady one."
        )
        yield Reason(code="few_events", message=message)


def _unstable(estimates: Estimates, policy: str) -> Iterator[Reason]:
    if (most := estimates.possibly_unsupported(policy)) > MAX_UNSUPPORTED:
        message = (
            f"Up to {percent(most)} of its probability may be on actions that the logger could "
            "not take. Give its probability of every action, with `probs`."
        )
        yield Reason(code="unknown_support", message=message)
    if _is_shown(shortfall := estimates.shortfall_of_draws(policy), -shortfall.value):
        message = (
            f"Its weights average {number(1 - shortfall.value)}, where right propensities and "
            "probabilities give 1."
        )
        yield Reason(code="excess_weight", message=message)
    estimands, primary = estimates.estimands, estimates.config.primary
    cap = estimands.fitted.tunings[policy, primary].point.cap
    excess = estimates.aggregates(policy).noise[primary, cap, False].excess.mass[1]
    # Where no weight is too rare to be drawn, only wrong propensities can explain the next two.
    if excess or not estimands.knows_tables(policy):
        return
    if _is_shown(shortfall, shortfall.value):
        message = (
            f"Its weights average {number(1 - shortfall.value)}, where the logged probabilities "
            "promise 1."
        )
        yield Reason(code="thin_support", message=message)
    elif disagreement := estimands.disagreement(policy):
        gap, method = estimates[disagreement], estimands.method(policy)
        noise = np.maximum(BEYOND_NOISE * gap.se, estimates.value(policy, primary).point.se)
        if abs(gap.value) > noise + 1e-12 and not estimates.by_draw(policy):
            message = (
                f"{method.cross_check} and {method.basis} differ by {number(abs(gap.value))}, "
                "which sampling noise does not explain."
            )
            yield Reason(code="estimators_disagree", message=message)
        elif not estimates.is_baseline(policy):
            yield from _rests_on_features(estimates, policy)


def _rests_on_features(estimates: Estimates, policy: str) -> Iterator[Reason]:
    """Features that preceded the draw can move a gain only by chance."""
    config, primary = estimates.config, estimates.config.primary
    if not (quantities := estimates.estimands.unadjusted(policy)):
        return
    (plain, gap), shown = (estimates[q] for q in quantities), estimates.sides(policy, primary)[-1]
    is_lost = side_of(plain, config.turning_gain(primary), config.decision.tail) != shown
    if is_lost and shown * side_of(gap, 0, VERDICT_TAIL) < 0 and not estimates.by_draw(policy):
        message = (
            f"The gain is {number(plain.value - gap.value, signed=True)} after adjusting for the "
            f"features, and {number(plain.value, signed=True)} before, which chance seldom "
            "explains unless an action changed one."
        )
        yield Reason(code="rests_on_features", message=message)
