"""What all logs with a fixed list of actions share: their logger, choices and weights."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.kinds.base import Kind, Usage
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.folds import MapFolds, fold_of, study_rows
from wouldbe.models.learners import Examples
from wouldbe.models.propensity import (
    PropensityModel,
    cross_fit_propensities,
    default_classifiers,
)
from wouldbe.policies.choices import Choice, Chooser
from wouldbe.policies.support import CERTAIN, Gaps, Logger
from wouldbe.util.arrays import Floats, Ints, at_action, row_dot
from wouldbe.util.user_code import load_estimator

NEGLIGIBLE = 0.004  # an estimated probability below this share of the uniform one is no support


class Discrete(Kind):
    encoder: Encoder
    propensity_model: PropensityModel | None = None  # fitted when `propensities: estimated`
    propensity_losses: dict[str, float]
    stand_in: PropensityModel | None = None  # for the table, where only one probability is logged

    def usage(self, chunk: Chunk) -> Usage:
        logger = self.logger(chunk)
        choose = self.chooser(chunk, logger)
        names = [name for name in self.config.policies if self.form(name) != "learn"]
        return self.gaps_of(chunk, logger, {name: choose(name) for name in names})

    def logger(self, chunk: Chunk, inputs: Inputs | None = None) -> Logger:
        if self.propensity_model is not None and inputs is not None:
            return self.estimated_logger(self.propensity_model, chunk, inputs)
        propensity = np.full(len(chunk), np.nan) if chunk.propensity is None else chunk.propensity
        table, closed = self.support.table(chunk), self.support.closed(chunk)
        guess = None
        if self.stand_in is not None and inputs is not None:
            guess = self.stand_in.predict(inputs.linear, self.fold(chunk), chunk.eligible)
        return Logger(propensity, table, closed, 1 / self.rows, guess)

    @property
    def guesses_design(self) -> bool:
        return self.stand_in is not None

    def estimated_logger(self, model: PropensityModel, chunk: Chunk, inputs: Inputs) -> Logger:
        table = model.predict(inputs.linear, self.fold(chunk), chunk.eligible)
        closed = table < model.floor + NEGLIGIBLE / len(self.actions)
        closed[np.arange(len(chunk)), chunk.action] = False
        if (known := self.support.closed(chunk)) is not None:
            closed |= known
        return Logger(at_action(table, chunk.action), table, closed, 1 / self.rows)

    def chooser(
        self, chunk: Chunk, logger: Logger, learned: Callable[[], Ints] | None = None
    ) -> Chooser:
        # An estimated table is not the logger's own, so the logger is then judged by its rewards.
        table = logger.table if self.config.propensities == "logged" else chunk.logging
        return Chooser(self.config, self.actions, chunk, Choice(logger.propensity, table), learned)

    def choices(self, chunk: Chunk, logger: Logger, inputs: Inputs) -> dict[str, Choice]:
        @cache
        def learned() -> Any:
            return next(iter(self.learned.values())).choose(inputs, chunk.eligible)

        choose = self.chooser(chunk, logger, learned)
        return {LOGGER: choose.logger} | {name: choose(name) for name in self.config.policies}

    def weigh(self, policy: str, choices: dict[str, Choice], logger: Logger) -> dict[str, Any]:
        """The fields of `Scores` that do not depend on the outcome."""
        choice, baseline = choices[policy], self.config.baseline
        is_logger = self.is_logger(policy)
        table = logger.design if is_logger else choice.table
        other = logger.design if self.is_logger(baseline) else choices[baseline].table

        def expected_square(difference: Floats) -> Floats:
            assert logger.inverse is not None
            return np.asarray(np.einsum("ij,ij,ij->i", difference, difference, logger.inverse))

        weighed = {
            "weight": choice.logged / logger.propensity,
            "unsupported": None if is_logger else logger.unsupported(choice),
        }
        if logger.design is not None and table is not None:
            weighed["expected_square"] = expected_square(table)
            if other is not None:
                weighed["expected_square_of_gain"] = expected_square(table - other)
        return weighed

    def apply_model(
        self, policy: str, choice: Choice, logger: Logger, q: Floats, predicted: Floats
    ) -> dict[str, Any]:
        """The fields of `Scores` that come from a table of predictions."""
        if choice.table is None:
            return {"predicted": predicted, "expected": predicted}
        expected, imputed = row_dot(choice.table, q), None
        if logger.closed is not None and not self.is_logger(policy):
            imputed = np.einsum("ij,ij,ij->i", choice.table, q, logger.closed)
        if choice.novel:  # the model knows nothing of these, so credit them with its average
            guess = np.sum(list(choice.novel.values()), axis=0) * q.mean(axis=1)
            expected, imputed = expected + guess, guess if imputed is None else imputed + guess
        imputed = imputed if imputed is not None and imputed.any() else None
        return {"predicted": predicted, "expected": expected, "imputed": imputed}

    def gaps_of(self, chunk: Chunk, logger: Logger, choices: dict[str, Choice]) -> Usage:
        candidates = {name: each for name, each in choices.items() if not self.is_logger(name)}
        gaps = {n: Gaps.of(c, logger.closed, self.actions, chunk) for n, c in candidates.items()}
        forbidden = {
            name: Gaps.of(Choice(choice.logged, choice.table), ~chunk.eligible, self.actions, chunk)
            for name, choice in candidates.items()
            if chunk.eligible is not None
        }
        return Usage(gaps, forbidden)

    def usage_of(self, chunk: Chunk, logger: Logger, choices: dict[str, Choice]) -> Usage:
        weight = np.ones(len(chunk)) if chunk.sample_weight is None else chunk.sample_weight
        logged = np.bincount(chunk.action, weight, len(self.actions)).astype(float)

        def mix(name: str, choice: Choice) -> Floats:
            if self.is_logger(name):
                return logged
            if choice.table is None:
                reweighted = weight * choice.logged / logger.propensity
                return np.bincount(chunk.action, reweighted, len(self.actions)).astype(float)
            return np.asarray(np.einsum("i,ij->j", weight, choice.table))

        return self.gaps_of(chunk, logger, choices) + Usage(
            mix={name: mix(name, choice) for name, choice in choices.items()},
            blind=self._blind(chunk, choices, weight),
            stochastic_rows={
                name: int(np.count_nonzero((choice.logged > 0) & (choice.logged < 1)))
                for name, choice in choices.items()
            },
        )

    def _blind(self, chunk: Chunk, choices: dict[str, Choice], weight: Floats) -> dict[str, float]:
        names = [name for name in choices if self.form(name) == "prob"]
        if not names or (closed := self.support.closed(chunk)) is None:
            return {}
        has_gap = (closed if chunk.eligible is None else closed & chunk.eligible).any(axis=1)
        if chunk.propensity is not None:  # where it had no choice, the gap is known exactly
            has_gap &= chunk.propensity < CERTAIN
        return {name: float(weight @ (has_gap & (choices[name].logged < 1))) for name in names}

    def fit_logger(
        self, sample: Chunk, encode: Callable[[Chunk], Inputs], map_folds: MapFolds
    ) -> None:
        """Models whatever of the logger's table is not logged."""
        if self.config.propensities == "estimated":
            fitted = self.fit_propensities(sample, encode(sample), map_folds)
            self.propensity_model, self.propensity_losses = fitted
        elif self.support.table(sample.first_drawn(1)) is None and self.width > 1:
            few = sample.first_drawn(study_rows(self.width))
            fitted = self.fit_propensities(few, encode(few), map_folds)
            self.stand_in, self.propensity_losses = fitted

    def fit_propensities(
        self, sample: Chunk, inputs: Inputs, map_folds: MapFolds = map
    ) -> tuple[PropensityModel, dict[str, float]]:
        config, actions = self.config, len(self.actions)
        own = load_estimator(config.models.propensity, config.folder, "models.propensity")
        thorough = config.propensities == "estimated"
        classifiers = default_classifiers(self.encoder, actions, len(sample), config.seed, thorough)
        return cross_fit_propensities(
            classifiers if own is None else {"your estimator": own},
            examples_of(sample, inputs, np.zeros(len(sample))),
            self.fold(sample),
            folds=config.models.folds,
            actions=actions,
            straight=self.encoder.straight,
            eligible=sample.eligible,
            map_folds=map_folds,
        )

    def fold(self, chunk: Chunk) -> Ints:
        return fold_of(chunk.split_hash, self.config.models.folds)


def examples_of(sample: Chunk, inputs: Inputs, target: Floats) -> Examples:
    weight = (
        np.ones(len(sample))
        if sample.sample_weight is None
        else sample.sample_weight / sample.sample_weight.mean()
    )
    return Examples(inputs, sample.action, target, weight)
