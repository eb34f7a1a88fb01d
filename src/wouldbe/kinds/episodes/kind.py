"""The description of a log of episodes, and its scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from wouldbe.errors import ConfigError
from wouldbe.estimators.episodes import EpisodeScores
from wouldbe.estimators.scores import Need, Scores
from wouldbe.inference.steps import is_last, running_log_product, running_sum
from wouldbe.kinds.base import Assessment, Method, ScoredLog, Scorer
from wouldbe.kinds.discrete import Discrete
from wouldbe.kinds.episodes.assessment import EpisodeAssessor
from wouldbe.kinds.episodes.magic import blend
from wouldbe.kinds.episodes.models import QModel, StateSpace, View
from wouldbe.kinds.episodes.stages import fit_state_ratios, log_state_ratios
from wouldbe.kinds.episodes.sums import EpisodeSums
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.propensity import PropensityModel
from wouldbe.policies.choices import Choice, Predictions
from wouldbe.policies.decisions import Decisions, Usage, context_values
from wouldbe.policies.support import MAX_UNSUPPORTED, MIN_MISSED_DRAWS, Support
from wouldbe.util.arrays import Bools, Floats
from wouldbe.util.workers import spread

MARKOV_TRAINING_ROWS = 1_000_000  # `drl` needs its models to be good, and not merely fixed


class Episodes(Discrete):
    @classmethod
    def of(cls, log: Log, support: Support) -> Self:
        if log.config.columns.truth:
            raise ConfigError("columns.truth: one step's mean rewards give no episode's value.")
        return super().of(log, support)

    def method(self, policy: str) -> Method:
        clipped = {"clipped_tis": "tis"}
        if self.config.form(policy) == "prob":
            return Method("snpdis", clipped=clipped)
        return (
            Method("drl", None, clipped, models_weights=True)
            if self.config.markov
            else Method("wdr", "snpdis", clipped)
        )

    @property
    def training_rows(self) -> int:
        return MARKOV_TRAINING_ROWS if self.config.markov else super().training_rows

    def fit(self, sample: Chunk) -> "EpisodeScorer":
        config, space = self.config, StateSpace.of(self, sample)
        view, unexplored = View(space, sample, self.fold(sample)), self._unexplored(space, sample)
        logging_model = self.fit_logging_model(
            sample, space.encoder, lambda rows: View(space, rows, self.fold(rows)).inputs
        )
        decisions = self.decisions_at(view, logging_model, unexplored)
        tables = {n: c.table for n, c in decisions.choices.items() if c.table is not None}
        state_ratios = {}
        for name in config.candidates if config.markov else ():
            weights = decisions.weights(name)
            lost = (
                np.zeros(len(sample)) if weights["unsupported"] is None else weights["unsupported"]
            )
            fit = partial(fit_state_ratios, view.paths, weights["weight"], lost)
            state_ratios[name] = spread(fit, range(config.models.folds))
        scorer = EpisodeScorer(
            self,
            space,
            logging_model,
            unexplored,
            QModel.fit(self, view, tables),
            state_ratios,
            {outcome: self._returns_ahead(sample, outcome) for outcome in config.outcomes},
            {outcome: self._first_returns(sample, outcome) for outcome in config.outcomes},
            {},
        )
        if "magic" not in scorer.estimators:
            return scorer
        scored = scorer.score_decisions(view, decisions)
        blends = {
            key: blend(scored, scores, len(sample) / self.rows)
            for key, scores in scored.scores.items()
            if isinstance(scores, EpisodeScores) and key[0] in config.policies
        }
        return replace(scorer, blends=blends)

    def decisions_at(
        self, view: View, model: PropensityModel | None, unexplored: Bools | None
    ) -> Decisions:
        chunk, config = view.chunk, self.config
        logging = self.logging_policy(chunk, model, view.inputs if model else None)
        if unexplored is not None:
            zero = unexplored[view.state]
            zero |= False if logging.zero_propensity is None else logging.zero_propensity
            zero[np.arange(len(chunk)), chunk.action] = False
            logging = replace(logging, zero_propensity=zero)
        choose, own = self.chooser(logging), Choice(logging.propensity, chunk.logging)
        choices = {n: own if config.is_logger(n) else choose(n) for n in config.scored_policies}
        return Decisions.of(config, self.actions, logging, choices)

    def _unexplored(self, space: StateSpace, sample: Chunk) -> Bools | None:
        """By state, the actions never logged there, if those that were hold all the probability."""
        if sample.propensity is None or sample.logging is not None or not space.states.is_exact:
            return None
        least, state = (
            np.full((len(space.states.names), len(self.actions)), np.inf),
            space.states(sample.features),
        )
        np.minimum.at(least, (state, sample.action), sample.propensity)
        is_unseen = np.isinf(least)
        is_spent = abs(least.sum(axis=1, where=~is_unseen) - 1) < MAX_UNSUPPORTED
        is_known = np.bincount(state, minlength=len(least)) >= MIN_MISSED_DRAWS
        unexplored: Bools = is_unseen & (is_spent & is_known)[:, None]
        return unexplored if unexplored.any() else None

    def _returns_ahead(self, sample: Chunk, outcome: str) -> Floats:
        """By step, the mean return from there on, among the episodes that get so far."""
        reached = np.bincount(sample.steps, sample.counts)
        totals = np.bincount(sample.steps, sample.counts * self.net_reward(sample, outcome))
        for step in reversed(range(len(totals) - 1)):
            totals[step] += self.config.gamma * totals[step + 1]
        return np.asarray(totals / reached)

    def _first_returns(self, sample: Chunk, outcome: str) -> Floats:
        """The mean return by first action; the overall mean for an action that began none."""
        step, actions = sample.steps, len(self.actions)
        rewards = self.config.gamma**step * self.net_reward(sample, outcome)
        returns, first = running_sum(step, rewards)[is_last(step)], step == 0
        weight, action = sample.counts[first], sample.action[first]
        sums, counts = (np.bincount(action, each, actions) for each in (weight * returns, weight))
        overall = np.full(actions, sums.sum() / counts.sum())
        return np.asarray(np.divide(sums, counts, out=overall, where=counts > 0))


@dataclass(frozen=True)
class EpisodeScorer(Scorer[EpisodeSums]):
    kind: Episodes
    space: StateSpace
    logging_model: PropensityModel | None
    unexplored: Bools | None  # states by actions
    q_model: QModel
    state_ratios: Mapping[str, list[Floats]]  # by policy, then fold
    returns_ahead: Mapping[str, Floats]  # by outcome, then step
    first_returns: Mapping[str, Floats]  # by outcome, then action
    blends: Mapping[tuple[str, str], tuple[float, ...]]  # MAGIC's, by policy and outcome

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage, EpisodeSums]:
        view = View(self.space, chunk, self.kind.fold(chunk))
        decisions = self.kind.decisions_at(view, self.logging_model, self.unexplored)
        scored = self.score_decisions(view, decisions)
        sums = EpisodeSums.of(decisions, scored, view.state, len(self.space.states.names))
        # A policy's action mix is over the states that it would reach, not the logged ones.
        return scored, replace(decisions.usage(), reached=sums.judged_visits), sums

    def score_decisions(self, view: View, decisions: Decisions) -> ScoredChunk:
        config, chunk, step = self.kind.config, view.chunk, view.chunk.steps
        start, horizon = np.arange(len(chunk)) - step, max(self.space.horizon, int(step.max()) + 1)
        weights = {name: decisions.weights(name) for name in decisions.choices}
        logs = {name: running_log_product(step, each["weight"]) for name, each in weights.items()}
        ratios = dict.fromkeys(weights if config.markov else (), np.zeros(len(step)))
        for name, models in self.state_ratios.items():
            ratios[name] = log_state_ratios(view.paths, models, weights[name]["weight"])

        def score(outcome: str) -> Callable[[str], Scores]:
            reward, by_first = self.kind.net_reward(chunk, outcome), self.first_returns[outcome]
            shared, first_q_hat = (
                self.q_model.immediate(view, outcome),
                by_first[chunk.action[start]],
            )

            def of_policy(name: str) -> Scores:
                q = Predictions(shared + self.q_model.later(view, name, outcome), chunk.action)
                values, table = decisions.values(name, q), decisions.choices[name].table
                if config.form(name) == "prob":
                    ahead = self.returns_ahead[outcome].take(step, mode="clip")
                    values = context_values(ahead, weights[name])
                return EpisodeScores(
                    reward=reward,
                    **weights[name],
                    **values,
                    step=step,
                    gamma=config.gamma,
                    horizon=horizon,
                    log_weight=logs[name],
                    log_state_ratio=ratios.get(name),
                    is_marginal=self.kind.method(name).basis == "drl",
                    blend=self.blends.get((name, outcome), (1.0,)),
                    first_q_hat=first_q_hat,
                    first_v_hat=first_q_hat if table is None else (table @ by_first)[start],
                )

            return of_policy

        return ScoredChunk.of(config, chunk, score)

    def assess(self, scored: ScoredLog[EpisodeSums], assessment: Assessment) -> None:
        EpisodeAssessor(self, self.space, scored).assess(assessment)

    def offers(self, need: Need) -> bool:
        return need != "markov" or self.kind.config.markov or self.kind.config.estimators != "all"

    def unmet(self, need: Need, policy: str) -> str | None:
        if need == "markov" and not self.kind.config.markov:
            return "It needs `markov: true`, which declares that the features are the whole state."
        return super().unmet(need, policy)

    @property
    def horizon(self) -> int:
        return self.space.horizon

    @property
    def models_logging_policy(self) -> bool:
        return self.logging_model is not None and self.kind.config.propensities == "logged"
