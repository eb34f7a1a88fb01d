"""How much evidence the weights of episodes leave, and whether the state is Markov."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.estimators.calibrated import HEADLINE
from wouldbe.estimators.episodes import EpisodeScores, history_effect
from wouldbe.inference.quantities import Quantity
from wouldbe.inference.reducer import measure
from wouldbe.inference.uncertain import BEYOND_NOISE, MIN_ESS_FOR_INTERVAL, Caveat
from wouldbe.kinds.base import Assessment, PolicyAssessment, ScoredLog, Scorer
from wouldbe.kinds.carry_over import unseen_shift
from wouldbe.kinds.episodes.coverage import Coverage
from wouldbe.kinds.episodes.models import StateSpace
from wouldbe.kinds.episodes.returns import Distribution, return_tables
from wouldbe.kinds.episodes.sums import EpisodeSums, StepSums
from wouldbe.kinds.scored import HeldOut, Scope, ScoredChunk, Series, of_metric, scope_of
from wouldbe.result import Reason, TableData
from wouldbe.util.wording import number

MAX_STEPS_SHOWN = 60
MIN_PATHS = 100  # effective whole episodes, for an estimate on them to contradict a model
TRUST_A_MODEL = ("dm", "magic", "marginal_is")  # their standard errors leave out its error


@dataclass(frozen=True)
class EpisodeAssessor:
    scorer: Scorer[EpisodeSums]
    space: StateSpace
    scored: ScoredLog[EpisodeSums]

    def assess(self, assessment: Assessment) -> None:
        config, scored = self.scorer.kind.config, self.scored
        logged = Distribution.of(config, scored.parts, LOGGER)
        for policy in config.policies:
            found = assessment.policies[policy]
            Coverage(scored, policy, self.space.states.names).assess(found)
            found.tables |= dict(self._by_step(policy))
            if scored.is_supported(policy) and not scored.weights[policy].is_weightless:
                found.tables["heaviest_episodes"] = self._heaviest(policy)
                found.tables["without_heaviest"] = self._without_heaviest(policy)
                found.compares_estimators = True
            ess = scored.sums.paths[policy].path_ess
            if ess and scored.is_supported(policy) and not config.metrics[config.primary].per:
                own = Distribution.of(config, scored.parts, policy)
                found.tables |= return_tables(config, own, logged, ess)
            if len(scored.sums.paths[policy].ess) > 1:
                self._weigh_evidence(policy, found)

    def _weigh_evidence(self, policy: str, found: PolicyAssessment) -> None:
        config, is_marginal = (
            self.scorer.kind.config,
            self.scorer.kind.method(policy).basis == "drl",
        )
        not_markov = next(self._markov_failures(policy), None) if is_marginal else None
        if not_markov:
            found.doubts.append(Reason(code="not_markov", message=not_markov))
        for name, metric in product(self.scorer.estimators, config.metrics):
            caveat = self._caveat(policy, name, is_marginal, bool(not_markov))
            found.caveats[name, metric] = replace(caveat, is_biased=name in TRUST_A_MODEL)

    def _caveat(self, policy: str, estimator: str, is_marginal: bool, not_markov: bool) -> Caveat:
        kind, sums = self.scorer.kind, self._step_sums(policy, estimator)
        if estimator == "first_step_dm":
            return Caveat("It is inconsistent: more data would not mend it.")
        if kind.config.is_logger(policy):
            return Caveat()
        if (
            estimator != HEADLINE and (ess := sums.ess.min()) < MIN_ESS_FOR_INTERVAL
        ):  # it has no cap
            return Caveat(
                f"No interval can hold: by step {sums.ess.argmin()} the episodes of '{policy}' are "
                f"worth {number(ess)} once reweighted, and where the others would lead is unknown."
            )
        if not_markov:
            return Caveat(
                f"No interval can hold: the log contradicts `markov: true` for '{policy}'."
            )
        uses_states = estimator == HEADLINE or "markov" in kind.registry[estimator].needs
        return Caveat(inflation=self.space.model_error * (is_marginal and uses_states))

    def _markov_failures(self, policy: str) -> Iterator[str]:
        config = self.scorer.kind.config
        scope = scope_of(config, policy)
        tests: dict[Quantity, str] = {
            Series(history_effect, policy, outcome, scope): outcome for outcome in config.outcomes
        }
        for metric in (
            config.metrics if self.scored.sums.paths[policy].path_ess >= MIN_PATHS else ()
        ):
            wdr, drl = (self._estimate(each, policy, metric, scope) for each in ("wdr", "drl"))
            tests[wdr - drl] = metric
        for test, shift in measure(self.scored.parts, tests).items():
            if abs(shift.value) > BEYOND_NOISE * shift.se + 1e-9:
                yield (
                    f"Weighting by earlier actions moves '{tests[test]}' by "
                    f"{number(shift.value, signed=True)}, which sampling noise does not explain: "
                    "the features are not the whole state, or the models cannot follow them. Add "
                    "what they lack, simplify them, or remove `markov`."
                )

        for metric in config.deciding_metrics if policy != config.baseline else ():
            own, other = (
                self._estimate("drl", n, metric, scope) for n in (policy, config.baseline)
            )
            if moved := unseen_shift(config, self.scored.parts, policy, metric, own - other):
                yield (
                    f"'{metric}' moves with an episode's earlier actions, by about "
                    f"{number(moved.size, signed=True)} for this policy, so the features are not "
                    "the whole state. Add what they lack, such as how often each action has been "
                    "taken so far, or remove `markov`."
                )

    def _step_sums(self, policy: str, estimator: str) -> StepSums:
        sums, needs = self.scored.sums, self.scorer.kind.registry[estimator].needs
        return (sums.marginalised if "markov" in needs else sums.paths)[policy]

    def _estimate(self, estimator: str, policy: str, metric: str, scope: Scope) -> Quantity:
        kind = self.scorer.kind
        terms = kind.registry[estimator].terms
        return of_metric(kind.config, metric, lambda outcome: Series(terms, policy, outcome, scope))

    def _by_step(self, policy: str) -> Iterator[tuple[str, TableData]]:
        sums = {"": self.scored.sums.paths[policy]}
        if policy in self.scored.sums.marginalised:
            sums["marginalised_"] = self.scored.sums.marginalised[policy]
        horizon = len(sums[""].ess)
        spaced = np.unique(np.geomspace(1, max(horizon, 1), MAX_STEPS_SHOWN).round().astype(int))
        shown = range(horizon) if horizon <= MAX_STEPS_SHOWN else (spaced - 1).tolist()
        ess = {f"{prefix}ess": each.ess for prefix, each in sums.items()}
        means = {f"{prefix}mean_weight": each.mean_weight for prefix, each in sums.items()}
        for key, columns in {"ess_by_step": ess, "mean_weight_by_step": means}.items():
            yield (
                key,
                TableData([{"step": k} | {n: c[k] for n, c in columns.items()} for k in shown]),
            )

    def _heaviest(self, policy: str) -> TableData:
        weights = self.scored.weights[policy]
        heaviest = [(log, row) for log, row in weights.heaviest if log > -np.inf]
        labels = self.scored.log.unit_labels([row for _, row in heaviest])
        with np.errstate(over="ignore"):
            rows = [
                {"episode": label, "weight": np.exp(log), "share_of_weight": weights.share_of(log)}
                for label, (log, _) in zip(labels, heaviest, strict=True)
            ]
        return TableData(rows)

    def _without_heaviest(self, policy: str) -> TableData:
        kind, row = self.scorer.kind, self.scored.weights[policy].heaviest[0][1]
        others, scope = (
            HeldOut(f"{policy}, without its heaviest episode"),
            scope_of(kind.config, policy),
        )
        pairs = {
            name: [
                self._estimate(name, policy, kind.config.primary, s)
                for s in (scope, scope | {others})
            ]
            for name in (kind.method(policy).basis, "tis")
        }
        parts = [partial(_leaving_out, load, others, row) for load in self.scored.parts]
        measured = measure(parts, (), (each for pair in pairs.values() for each in pair))
        rows = [
            {"estimator": name, "with": measured[whole].value, "without": measured[rest].value}
            for name, (whole, rest) in pairs.items()
        ]
        return TableData(rows, {"episode": self.scored.log.locate_unit(row)})


def _leaving_out(load: Callable[[], ScoredChunk], others: HeldOut, row_index: int) -> ScoredChunk:
    part = load()
    scores = next(iter(part.scores.values()))
    assert isinstance(scores, EpisodeScores)
    episode = np.cumsum(scores.step == 0)
    kept = ~np.isin(episode, episode[part.row_index == row_index])
    return replace(part, held_out=part.held_out | {others.policy: kept})
