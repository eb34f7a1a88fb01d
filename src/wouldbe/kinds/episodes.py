"""Several decisions in a row, each of which may change what follows."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.episodes.magic import blend
from wouldbe.episodes.models import Models, View
from wouldbe.episodes.stages import log_arrivals
from wouldbe.episodes.sums import StateSums, StepSums
from wouldbe.episodes.truncation import refuse_truncated
from wouldbe.errors import ConfigError
from wouldbe.estimators.episodes import ESTIMATORS, EpisodeScores
from wouldbe.estimators.scores import Estimator
from wouldbe.inference.steps import is_last, running_log_product, running_sum
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.base import Remarks, Usage
from wouldbe.kinds.discrete import Discrete
from wouldbe.logs.chunk import Chunk
from wouldbe.models.folds import MapFolds
from wouldbe.policies.choices import Choice
from wouldbe.policies.support import BEYOND_CHANCE, MAX_UNSUPPORTED, Logger
from wouldbe.scored import ScoredChunk
from wouldbe.util.arrays import Bools, Floats, at_action

if TYPE_CHECKING:
    from wouldbe.logs import Log
    from wouldbe.study import Study

MARKOV_TRAINING_ROWS = 1_000_000  # `drl` needs its models to be good, and not merely fixed


class Episodes(Discrete):
    unit = "episode"
    registry = ESTIMATORS

    @property
    def training_rows(self) -> int:
        return MARKOV_TRAINING_ROWS if self.config.markov else super().training_rows

    @property
    def estimators(self) -> dict[str, Estimator]:
        is_shown = self.config.markov or self.config.estimators != "all"
        return {n: e for n, e in super().estimators.items() if is_shown or "markov" not in e.needs}

    def unmet(self, need: str, policy: str, is_deterministic: bool) -> str | None:
        if need == "markov" and not self.config.markov:
            return "It needs `markov: true`, which declares that the features are the whole state."
        return super().unmet(need, policy, is_deterministic)

    def headline(self, policy: str) -> str:
        return "snpdis" if self.form(policy) == "prob" else "drl" if self.config.markov else "wdr"

    def clipped(self, policy: str) -> dict[str, str]:
        return {"clipped_tis": "tis"}

    def cross_check(self, policy: str) -> str | None:
        return "snpdis" if self.headline(policy) == "wdr" else None

    def unknown_range(self, low: float, high: float) -> tuple[float, float]:
        """Off the logger's paths an episode may end, and a step that never comes earns 0."""
        return (low, high) if self.models.horizon == 1 else (min(low, 0), max(high, 0))

    def read(self, log: "Log") -> None:
        if self.config.columns.truth:
            raise ConfigError("columns.truth: one step's mean rewards give no episode's value.")
        refuse_truncated(log)

    def fit(self, sample: Chunk, map_folds: MapFolds = map) -> None:
        config = self.config
        self.models = Models(config, len(self.actions), sample, self.rows)
        self.encoder = self.models.encoder
        view = View(self.models, sample)
        self.fit_logger(sample, lambda rows: View(self.models, rows).inputs, map_folds)
        self.unexplored = self._unexplored(view)
        logger, choices = self._choose(view)
        tables = {name: each.table for name, each in choices.items() if each.table is not None}
        for outcome in config.outcomes:
            if not self._is_given(outcome):
                self.models.fit_values(view, outcome, self.costs(outcome), tables, map_folds)
        for name, choice in choices.items():
            if config.markov and not self.is_logger(name):
                ratio, lost = choice.logged / logger.propensity, logger.unsupported(choice)
                lost = np.zeros(len(sample)) if lost is None else lost
                self.models.fit_weights(view, name, ratio, lost, map_folds)
        self.means = {
            o: np.average(self.net(sample, o), weights=sample.sample_weight)
            for o in config.outcomes
        }
        self.first_returns = {o: self._first_returns(sample, o) for o in config.outcomes}
        self.blends: dict[tuple[str, str], tuple[float, ...]] = {}
        if "magic" in self.estimators:
            scored = self._scored(view, logger, choices)
            self.blends = {
                key: blend(scored, scores, len(sample) / self.rows)
                for key, scores in scored.scores.items()
                if isinstance(scores, EpisodeScores) and key[0] in config.policies
            }

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage]:
        view = View(self.models, chunk)
        logger, choices = self._choose(view)
        scored = self._scored(view, logger, choices)
        extra = self._sums(view, scored, choices)
        # A policy's action mix is over the states that it would reach, not the logged ones.
        decisions = len(chunk) if chunk.sample_weight is None else chunk.sample_weight.sum()
        visits = {name: sums.visits.sum(axis=0) for name, sums in extra["states"].items()}
        mix = {name: each * decisions / (each.sum() or 1) for name, each in visits.items()}
        return scored, replace(self.usage_of(chunk, logger, choices), mix=mix, extra=extra)

    def widen(self, study: "Study", uncertain: Uncertain, policy: str, metric: str) -> Uncertain:
        from wouldbe.episodes.trust import widen

        return widen(study, uncertain, policy, metric, self.headline(policy), self.models.error)

    def remarks(self, study: "Study") -> dict[str | None, Remarks]:
        from wouldbe.episodes.remarks import remarks

        return remarks(study, self.models.states.names)

    def _is_given(self, outcome: str) -> bool:
        return outcome == self.config.primary and self.config.columns.predictions is not None

    def _unexplored(self, view: View) -> Bools | None:
        """By state, the actions never logged there, if those that were hold all the probability."""
        chunk, states = view.chunk, self.models.states
        if chunk.propensity is None or chunk.logging is not None or not states.is_exact:
            return None
        least = np.full((len(states.names), len(self.actions)), np.inf)
        np.minimum.at(least, (view.state, chunk.action), chunk.propensity)
        is_unseen = np.isinf(least)
        is_spent = abs(least.sum(axis=1, where=~is_unseen) - 1) < MAX_UNSUPPORTED
        is_known = np.bincount(view.state, minlength=len(least)) >= BEYOND_CHANCE
        unexplored: Bools = is_unseen & (is_spent & is_known)[:, None]
        return unexplored if unexplored.any() else None

    def _choose(self, view: View) -> tuple[Logger, dict[str, Choice]]:
        chunk = view.chunk
        is_modelled = self.propensity_model or self.stand_in
        logger = self.logger(chunk, view.inputs if is_modelled else None)
        if self.unexplored is not None:
            closed = self.unexplored[view.state] | (
                False if logger.closed is None else logger.closed
            )
            closed[np.arange(len(chunk)), chunk.action] = False
            logger = replace(logger, closed=closed)
        choose = self.chooser(chunk, logger)
        own = Choice(logger.propensity, chunk.logging)
        return logger, {n: own if self.is_logger(n) else choose(n) for n in self.policies}

    def _first_returns(self, sample: Chunk, outcome: str) -> Floats:
        """The mean return by first action; the overall mean for an action that began none."""
        step, actions = sample.steps, len(self.actions)
        rewards = self.config.gamma**step * self.net(sample, outcome)
        returns, first = running_sum(step, rewards)[is_last(step)], step == 0
        weight = (
            np.ones(len(returns)) if sample.sample_weight is None else sample.sample_weight[first]
        )
        sums, counts = (
            np.bincount(sample.action[first], each, actions) for each in (weight * returns, weight)
        )
        overall = np.full(actions, sums.sum() / counts.sum())
        return np.asarray(np.divide(sums, counts, out=overall, where=counts > 0))

    def _scored(self, view: View, logger: Logger, choices: dict[str, Choice]) -> ScoredChunk:
        chunk, step = view.chunk, view.chunk.steps
        start = np.arange(len(chunk)) - step
        weighed = {name: self._weigh(view, name, choices, logger) for name in choices}
        scores: dict[tuple[str, str], Any] = {}
        for outcome in self.config.outcomes:
            reward, by_first = self.net(chunk, outcome), self.first_returns[outcome]
            given = chunk.predictions if self._is_given(outcome) else None
            shared = self.models.immediate(view, outcome) if given is None else given
            shared, first_predicted = shared - self.costs(outcome), by_first[chunk.action[start]]
            for name, choice in choices.items():
                q = shared + self.models.later(view, name, outcome)
                fields = self.apply_model(name, choice, logger, q, at_action(q, chunk.action))
                if self.form(name) == "prob":  # its headline's residual is from the mean
                    mean = np.full(len(chunk), self.means[outcome])
                    fields = {"predicted": mean, "expected": np.zeros(len(chunk))}
                table = choice.table
                scores[name, outcome] = EpisodeScores(
                    reward=reward,
                    blend=self.blends.get((name, outcome), (1.0,)),
                    first_predicted=first_predicted,
                    first_expected=first_predicted if table is None else (table @ by_first)[start],
                    **weighed[name] | fields,
                )
        judged = self.judged(chunk)
        segments = {name: labels[start] for name, labels in chunk.segments.items()}
        return ScoredChunk(
            chunk.row_index, chunk.sample_weight, chunk.cluster, scores, judged, segments
        )

    def _weigh(
        self, view: View, policy: str, choices: dict[str, Choice], logger: Logger
    ) -> dict[str, Any]:
        fields, step = self.weigh(policy, choices, logger), view.chunk.steps
        ratio = fields["weight"]
        if policy in self.models.arrivals:
            fields["log_arrival"] = log_arrivals(view.paths, self.models.arrivals[policy], ratio)
        elif self.config.markov:
            fields["log_arrival"] = np.zeros(len(step))
        return fields | {
            "step": step,
            "gamma": self.config.gamma,
            "horizon": max(self.models.horizon, int(step.max()) + 1),
            "log_weight": running_log_product(step, ratio),
            "is_marginal": self.headline(policy) == "drl",
        }

    def _sums(self, view: View, scored: ScoredChunk, choices: dict[str, Choice]) -> dict[str, Any]:
        chunk, primary, states = view.chunk, self.config.primary, len(self.models.states.names)
        taken = (chunk.action[:, None] == np.arange(len(self.actions))).astype(float)
        counts = np.column_stack([np.bincount(view.state, each, states) for each in taken.T])
        sums: dict[str, Any] = {"counts": counts, "states": {}, "paths": {}, "marginal": {}}
        for name, choice in choices.items():
            judged = scored.within(self.scope(name))
            whole, own = scored[name, primary], judged[name, primary]
            assert isinstance(whole, EpisodeScores)
            assert isinstance(own, EpisodeScores)
            is_drawn = choice.table is None or name == LOGGER
            table = taken * whole.weight[:, None] if is_drawn else choice.table
            assert table is not None
            sums["states"][name] = StateSums.of(
                whole, table, view.state, states, chunk.sample_weight
            )
            for key, log_reach in (("paths", own.log_before), ("marginal", own.log_arrival)):
                if log_reach is not None:
                    sums[key][name] = StepSums.of(own, log_reach, judged.sample_weight)
        return sums
