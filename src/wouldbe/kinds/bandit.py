"""One decision a row."""

from typing import TYPE_CHECKING, Any

import numpy as np

from wouldbe.estimators import bandit, tuned
from wouldbe.estimators.scores import Estimator, Scores
from wouldbe.kinds.base import Remarks, Usage
from wouldbe.kinds.discrete import Discrete, examples_of
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.folds import MapFolds, in_design_split
from wouldbe.models.greedy import GreedyPolicy
from wouldbe.models.learners import Layer
from wouldbe.models.reward import RewardModel, cross_fit, default_layers, fit_stack
from wouldbe.policies.choices import Choice
from wouldbe.policies.support import Logger
from wouldbe.scored import ScoredChunk
from wouldbe.util.arrays import Floats, at_action, row_dot
from wouldbe.util.user_code import load_estimator

if TYPE_CHECKING:
    from wouldbe.study import Study


class Bandit(Discrete):
    unit = "decision"
    registry = bandit.ESTIMATORS | tuned.ESTIMATORS

    def fit(self, sample: Chunk, map_folds: MapFolds = map) -> None:
        config = self.config
        self.encoder = Encoder(sample.features)
        self.last_training_hash = float(sample.split_hash.max())
        self.means = {
            o: np.average(self.net(sample, o), weights=sample.sample_weight)
            for o in config.outcomes
        }
        inputs = self.encoder(sample.features)
        self.reward_models: dict[str, RewardModel] = {
            outcome: cross_fit(
                self.layers(len(sample), outcome),
                examples_of(sample, inputs, sample.outcomes[outcome]),
                self.fold(sample),
                config.models.folds,
                map_folds,
            )
            for outcome in config.outcomes
            if outcome != config.primary or sample.predictions is None
        }
        self.fit_logger(sample, lambda rows: self.encoder(rows.features), map_folds)
        if learners := [name for name in config.policies if self.form(name) == "learn"]:
            self.learned = dict.fromkeys(learners, self._learn_greedy(sample, inputs))
        self.steadiness = (
            self._steadiness(sample, inputs) if "adaptive_dr" in self.estimators else {}
        )

    @property
    def estimators(self) -> dict[str, Estimator]:
        columns, estimators = self.config.columns, super().estimators
        if not (columns.time and columns.logging_probs):
            estimators.pop("adaptive_dr", None)
        return estimators

    def _steadiness(self, sample: Chunk, inputs: Inputs) -> dict[str, tuple[Any, Floats]]:
        """By policy and day, 1 / √E[w²]: known before the day's actions and rewards."""
        logger = self.logger(sample, inputs)
        choices = self.choices(sample, logger, inputs)
        days, index, rows = np.unique(sample.day, return_inverse=True, return_counts=True)
        squares = {n: self.weigh(n, choices, logger).get("expected_square") for n in choices}
        return {
            name: (days, np.maximum(np.bincount(index, square) / rows, 1) ** -0.5)
            for name, square in squares.items()
            if square is not None
        }

    def layers(self, rows: int, outcome: str) -> list[Layer]:
        config = self.config
        own = load_estimator(config.models.reward, config.folder, "models.reward")
        return default_layers(self.encoder, len(self.actions), rows, config.seed, own)

    def _learn_greedy(self, sample: Chunk, inputs: Inputs) -> GreedyPolicy:
        """Nothing outside the design split informs it, not even which layers to keep."""
        primary, folds = self.config.primary, self.config.models.folds
        design = in_design_split(sample.split_hash, self.last_training_hash)
        examples = examples_of(sample, inputs, sample.outcomes[primary]).take(design)
        layers = self.layers(int(design.sum()), primary)
        if len(layers) > 1:
            trials = cross_fit(layers, examples, self.fold(sample)[design], folds).trials
            layers = [layer for layer, trial in zip(layers, trials, strict=False) if trial.kept]
        seen = np.bincount(examples.action, minlength=len(self.actions)) > 0
        sign = self.config.metrics[primary].sign
        handicap = np.where(seen, sign * self.costs(primary), np.inf)
        return GreedyPolicy(self.actions, self.encoder, fit_stack(layers, examples), sign, handicap)

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage]:
        inputs = self.encoder(chunk.features)
        logger = self.logger(chunk, inputs)
        choices = self.choices(chunk, logger, inputs)
        predictions = {o: self.predict(chunk, inputs, o) for o in self.config.outcomes}
        scored = self.score_with(chunk, logger, choices, predictions)
        return self.completed(chunk, logger, choices, scored)

    def completed(
        self, chunk: Chunk, logger: Logger, choices: dict[str, Choice], scored: ScoredChunk
    ) -> tuple[ScoredChunk, Usage]:
        """The scores, with any that a subclass adds, and the chunk's usage."""
        return scored, self.usage_of(chunk, logger, choices)

    def predict(self, chunk: Chunk, inputs: Inputs, outcome: str) -> Floats:
        if outcome in self.reward_models:
            return self.reward_models[outcome].predict(inputs, self.fold(chunk))
        assert chunk.predictions is not None
        return chunk.predictions

    def score_with(
        self,
        chunk: Chunk,
        logger: Logger,
        choices: dict[str, Choice],
        predictions: dict[str, Floats],
    ) -> ScoredChunk:
        """Sensitivity analyses vary the logger, the choices or the gross predictions."""
        weighed = {name: self.weigh(name, choices, logger) for name in choices}
        for name, by_day in self.steadiness.items():
            if name in weighed:
                weighed[name]["steadiness"] = np.interp(chunk.day, *by_day)
        scores = {}
        for outcome, gross in predictions.items():
            costs, reward = self.costs(outcome), self.net(chunk, outcome)
            q = gross - costs if costs.any() else gross
            predicted = at_action(q, chunk.action)
            truth = chunk.truth if outcome == self.config.primary else None
            for name, choice in choices.items():
                fields = weighed[name] | self.apply_model(name, choice, logger, q, predicted)
                if self.form(name) == "prob":  # its headline's residual is from the mean
                    fields["predicted"] = np.full(len(chunk), self.means[outcome])
                if truth is not None:
                    fields["true_value"] = self._true_value(name, choice, chunk, truth - costs)
                scores[name, outcome] = Scores(reward=reward, **fields)
        judged = self.judged(
            chunk, lambda: in_design_split(chunk.split_hash, self.last_training_hash)
        )
        return ScoredChunk(
            chunk.row_index, chunk.sample_weight, chunk.cluster, scores, judged, chunk.segments
        )

    def _true_value(self, name: str, choice: Choice, chunk: Chunk, truth: Floats) -> Floats:
        if choice.table is not None and not choice.novel:
            return row_dot(choice.table, truth)
        return (
            at_action(truth, chunk.action) if self.is_logger(name) else np.full(len(chunk), np.nan)
        )

    def headline(self, policy: str) -> str:
        return "snips" if self.form(policy) == "prob" else "dr"

    def clipped(self, policy: str) -> dict[str, str]:
        twins = {"clipped_ips": "ips"}
        return twins if self.form(policy) == "prob" else twins | {"clipped_dr": "dr"}

    def cross_check(self, policy: str) -> str | None:
        return None if self.form(policy) == "prob" else "snips"

    def remarks(self, study: "Study") -> dict[str | None, Remarks]:
        from wouldbe.sensitivity import Sensitivity

        return Sensitivity(self, study).remarks()

    def pilot_variance(self, study: "Study", policy: str, share: float) -> float:
        """DR's. Under m = sπ + (1 − s)b, Σ (π − b)² / m = (1 − Σ πb / m) / (s (1 − s))."""
        primary, baseline = self.config.primary, self.config.baseline
        sample = study.fitted.scored_sample.within(self.scope(policy))
        if self.config.metrics[primary].per or len(sample.row_index) < 2:
            return super().pilot_variance(study, policy, share)
        own, other = sample[policy, primary], sample[baseline, primary]
        mixture = np.maximum(share * own.weight + (1 - share) * other.weight, 1e-300)
        overlap = np.average(own.weight * other.weight / mixture, weights=sample.sample_weight)
        noise = np.average(own.residual**2, weights=sample.sample_weight)
        apart = max(1 - overlap, 0.02) / (share * (1 - share))
        return float(noise * apart + np.var(own.expected - other.expected))
