"""How much evidence the weights leave, and what that does to intervals and verdicts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from wouldbe.episodes.sums import StepSums
from wouldbe.health import BEYOND_NOISE, MIN_ESS
from wouldbe.inference.reducer import measure
from wouldbe.inference.uncertain import Uncertain
from wouldbe.result import Estimate, Reason
from wouldbe.study import MIN_ESS_WITHOUT_DESIGN, SHOWN_DEFICIT
from wouldbe.util.wording import number

if TYPE_CHECKING:
    from wouldbe.study import Study

# Their standard errors leave out a model's error, so their intervals take in the headline's too.
TRUST_A_MODEL = ("dm", "magic", "marginal_is")
_MARKOV_TESTS: "WeakKeyDictionary[Study, dict[str, str | None]]" = WeakKeyDictionary()


def step_sums(study: "Study", policy: str, estimator: str | None = None) -> StepSums:
    """Of the weights that the estimator uses; by default, the headline."""
    needs = study.kind.registry[estimator or study.kind.headline(policy)].needs
    sums: StepSums = study.scored.usage.extra["marginal" if "markov" in needs else "paths"][policy]
    return sums


def path_ess(study: "Study", policy: str) -> float:
    """What whole-episode weights leave: the less of what was drawn and what was to be expected."""
    sums = step_sums(study, policy, "tis")
    return min(sums.ess.min(), sums.foreseen_ess) if sums.episodes else 0.0


def widen(
    study: "Study",
    uncertain: Uncertain,
    policy: str,
    metric: str,
    estimator: str,
    model_error: float = 0.0,
) -> Uncertain:
    """Allows for the paths that were not drawn or, with marginalised weights, for the models.

    `model_error` is the variance that they add, as a share of the sandwich's.
    """
    sums = step_sums(study, policy, estimator)
    if len(sums.ess) < 2 or study.kind.is_logger(policy):
        return uncertain
    if (ess := sums.ess.min()) < MIN_ESS_WITHOUT_DESIGN:
        reason = (
            f"No interval can hold: by step {sums.ess.argmin()} the episodes of '{policy}' are "
            f"worth {number(ess)} once reweighted, and where the others would lead is unknown."
        )
        return replace(uncertain, no_interval=uncertain.no_interval or reason)
    if "markov" in study.kind.registry[estimator].needs:
        unseen = uncertain.point.se**2 * model_error
        if _not_markov(study, policy):
            reason = f"No interval can hold: the log contradicts `markov: true` for '{policy}'."
            return replace(uncertain, no_interval=uncertain.no_interval or reason)
    else:
        undrawn = sums.undrawn(study.config.gamma)
        unseen = uncertain.point.se**2 * undrawn
        if estimator == study.kind.headline(policy):
            # The mass that the weights lack may earn a typical return's distance from the rest,
            # so far as heavy paths are known to be missing; twice that, if the lack is shown.
            deficit, z = study.deficit(policy)
            scale = 4 if z > SHOWN_DEFICIT else min(undrawn, 1)
            unseen += scale * max(deficit, 0) ** 2 * study.outcome_variance(metric)
    return replace(uncertain, unseen_variance=uncertain.unseen_variance + unseen)


def side_estimates(study: "Study", policy: str) -> Iterator[tuple[tuple[str, str], Estimate]]:
    """By estimator and metric, those for which the headline's allowances would not do."""
    kind, ask = study.kind, study.ask
    if len(step_sums(study, policy).ess) < 2:
        return
    for name, metric in product(kind.estimators, study.config.metrics):
        value = study.value(policy, metric)
        if ask.why_not(name, policy) or value.no_point or name == kind.headline(policy):
            continue
        own = value.around(study[ask.estimate(name, policy, metric)])
        if name == "first_step_dm":
            own = replace(own, no_interval="It is inconsistent: more data would not mend it.")
        elif name in TRUST_A_MODEL:
            own = replace(value, point=own.point)
        elif kind.headline(policy) == "drl":
            own = widen(study, own, policy, metric, name)
        yield (name, metric), study.stated(own)


def doubts(study: "Study", policy: str) -> Iterator[Reason]:
    sums, is_marginal = step_sums(study, policy), study.kind.headline(policy) == "drl"
    if len(sums.ess) < 2 or study.tally(policy).expected_ess < MIN_ESS:
        return  # one step, or the gate that every kind has is already shut
    if (ess := sums.ess.min() if is_marginal else path_ess(study, policy)) < MIN_ESS:
        message = (
            f"Over its steps the weights leave an effective sample of {number(ess)} episodes; "
            f"a verdict needs {MIN_ESS}."
        )
        yield Reason(code="low_ess", message=message)
    if is_marginal and (failure := _not_markov(study, policy)):
        yield Reason(code="not_markov", message=failure)


def _not_markov(study: "Study", policy: str) -> str | None:
    """Each test is a pass over the log, and every interval asks, so the answer is kept."""
    answers = _MARKOV_TESTS.setdefault(study, {})
    if policy not in answers:
        answers[policy] = next(_markov_failures(study, policy), None)
    return answers[policy]


def _markov_failures(study: "Study", policy: str) -> Iterator[str]:
    ask, scope = study.ask, study.kind.scope(policy)
    tests = {
        ask.of_scores("remembered", policy, outcome, scope): outcome
        for outcome in study.config.outcomes
    }
    if path_ess(study, policy) >= MIN_ESS:
        for metric in study.config.metrics:
            apart = ask.estimate("wdr", policy, metric) - ask.estimate("drl", policy, metric)
            tests[apart] = metric
    for test, shift in measure(study.scored.parts, tests).items():
        if abs(shift.value) > BEYOND_NOISE * shift.se + 1e-9:
            yield (
                f"Weighting by earlier actions moves '{tests[test]}' by "
                f"{number(shift.value, signed=True)}, which sampling noise does not explain: the "
                "features are not the whole state, or the models cannot follow them. Add what they "
                "lack, simplify them, or remove `markov`."
            )
