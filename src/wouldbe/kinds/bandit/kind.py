"""The description of a one-step log, and its scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from wouldbe.estimators.scores import Need, Scores
from wouldbe.kinds.bandit.categories import Categories, DirectEffects
from wouldbe.kinds.bandit.gain_curve import GainCurve
from wouldbe.kinds.bandit.scores import LazyPredictions, one_step_scores
from wouldbe.kinds.bandit.sensitivity import Sensitivity
from wouldbe.kinds.base import Assessment, Method, ScoredLog, Scorer
from wouldbe.kinds.discrete import Discrete
from wouldbe.kinds.scored import ScoredChunk, leaves_column
from wouldbe.learning.learners import Learned, learn_policies
from wouldbe.learning.ranking import Ranking
from wouldbe.learning.training import Training
from wouldbe.learning.tree_policy import TreePolicy
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.catalogue import Items
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.folds import TrainingSplit
from wouldbe.models.learners import Layer
from wouldbe.models.propensity import PropensityModel
from wouldbe.models.reward import RewardModel, default_layers, fit_rewards, layer_scores
from wouldbe.policies.choices import MANY_ACTIONS, Predictions
from wouldbe.policies.code import run_code
from wouldbe.policies.decisions import Decisions, Usage
from wouldbe.policies.forms import Chooser, SparseChooser
from wouldbe.policies.support import MIN_MISSED_DRAWS, LoggingPolicy, Support
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.merging import Mergeable


@dataclass(frozen=True)
class Bandit(Discrete):
    items: Items | None = None
    is_sparse: bool = False  # whether policies are held as one action a row, and not as tables
    learned: Mapping[str, Learned] = field(default_factory=dict)

    @classmethod
    def of(cls, log: Log, support: Support) -> Self:
        is_sparse = len(log.actions) > MANY_ACTIONS and _needs_no_tables(log)
        return cls(log.config, log.actions, log.rows, support, Items.of(log), is_sparse)

    def with_support(self, support: Support) -> Self:
        is_thin = support.is_uniform and self.rows < MIN_MISSED_DRAWS * len(self.actions)
        has_many = self.items or len(self.actions) > MANY_ACTIONS
        if has_many and (self.config.columns.logging_probs or is_thin):
            # The logger's table says where it could go; among so many, some go undrawn by chance.
            support = replace(support, never=np.zeros_like(support.never))
        return super().with_support(support)

    def method(self, policy: str) -> Method:
        if self.config.form(policy) == "prob":
            return Method("snips", clipped={"clipped_ips": "ips"})
        return Method("dr", "snips", {"clipped_ips": "ips", "clipped_dr": "dr"})

    @property
    def width(self) -> int:
        return 1 if self.is_sparse else super().width

    def logging_policy(
        self, chunk: Chunk, model: PropensityModel | None = None, inputs: Inputs | None = None
    ) -> LoggingPolicy:
        if self.is_sparse and chunk.propensity is not None:
            return LoggingPolicy(chunk, self.support, chunk.propensity, 1 / self.rows)
        return super().logging_policy(chunk, model, inputs)

    def chooser(
        self, logging: LoggingPolicy, learned: Callable[[str], Ints] | None = None
    ) -> Chooser:
        choose = super().chooser(logging, learned)
        if self.is_sparse:
            choose = SparseChooser(**vars(choose))
        if self.is_sparse and self.support.is_uniform:
            choose = replace(choose, logging=replace(choose.uniform(), logged=logging.propensity))
        return choose

    def with_learned_policies(self, log: Log) -> Self:
        def training_on(rows: Chunk, split: TrainingSplit, sample: Chunk) -> Training:
            encoder, logging = Encoder(rows.features), self.logging_policy(rows)
            if self.config.propensities == "estimated":
                model = self.fit_logging_model(rows, encoder, lambda c: encoder(c.features))
                logging = self.logging_policy(rows, model, encoder(rows.features))
            choose, spec = self.chooser(logging), self.config.policies.get(self.config.baseline)
            baseline = choose(self.config.baseline) if spec and not spec.learner else choose.logging
            return Training(log, logging, encoder, self._layers, split, sample, baseline)

        return replace(self, learned=learn_policies(log, training_on))

    def _layers(self, encoder: Encoder, rows: int) -> list[Layer]:
        return default_layers(self.config, encoder, self.actions, rows, self.items)

    def fit(self, sample: Chunk) -> "BanditScorer":
        config, encoder = self.config, Encoder(sample.covariates)
        inputs = encoder(sample.covariates)
        scorer = BanditScorer(
            self,
            encoder,
            fit_rewards(config, self._layers(encoder, len(sample)), sample, inputs),
            self.fit_logging_model(sample, encoder, lambda c: encoder(c.covariates)),
            Categories.of(self, self.items, sample),
            {},
        )
        if "adaptive_dr" not in scorer.estimators:
            return scorer
        decisions = scorer.decisions(sample, inputs)
        return replace(scorer, stabilising_weights=_stabilising_weights(decisions))


@dataclass(frozen=True)
class BanditSums(Mergeable):
    direct_effects: DirectEffects
    curves: dict[str, GainCurve]  # by policy


@dataclass(frozen=True)
class BanditScorer(Scorer[BanditSums]):
    kind: Bandit
    encoder: Encoder
    reward_models: Mapping[str, RewardModel]
    logging_model: PropensityModel | None
    categories: Categories | None
    stabilising_weights: Mapping[str, tuple[Ints, Floats]]  # by policy: days, and each day's

    def score(self, chunk: Chunk) -> tuple[ScoredChunk, Usage, BanditSums]:
        inputs = self.encoder(chunk.covariates)
        decisions = self.decisions(chunk, inputs)
        marginal, sums = dict[str, Floats](), DirectEffects()
        if self.categories and "mips" in self.estimators:
            marginal, sums = self.categories.weigh(decisions)
        weights = {name: decisions.weights(name) for name in decisions.choices}
        by_day = {n: np.interp(chunk.day, *each) for n, each in self.stabilising_weights.items()}

        def score(outcome: str) -> Callable[[str], Scores]:
            q = self.predictions(chunk, inputs, outcome)
            return lambda name: replace(
                one_step_scores(self.kind, decisions, name, outcome, weights[name], q),
                marginal_weight=marginal.get(name),
                stabilising_weight=by_day.get(name),
            )

        training = {name: each.split.holds(chunk.split_hash) for name, each in self.learned.items()}
        scored = ScoredChunk.of(self.kind.config, chunk, score, training)
        scored = replace(scored, segments=scored.segments | self._leaves(chunk))
        curves = {n: GainCurve.of(each, decisions, scored) for n, each in self.rankings.items()}
        return scored, decisions.usage(scored.held_out), BanditSums(sums, curves)

    def _leaves(self, chunk: Chunk) -> dict[str, pd.Categorical]:
        return {
            leaves_column(name): policy.leaves_on(chunk)
            for name, (policy, *_) in self.learned.items()
            if isinstance(policy, TreePolicy)
        }

    def decisions(self, chunk: Chunk, inputs: Inputs) -> Decisions:
        policies = {id(each.policy): each.policy for each in self.learned.values()}
        choose = cache(lambda key: policies[key].choose(chunk))
        logging = self.kind.logging_policy(chunk, self.logging_model, inputs)
        names = self.kind.config.policies
        return self.kind.decisions(
            logging, names, lambda name: choose(id(self.learned[name].policy))
        )

    def predictions(self, chunk: Chunk, inputs: Inputs, outcome: str) -> Predictions:
        model, costs = self.reward_models.get(outcome), self.kind.costs(outcome)
        if model and self.kind.is_sparse:
            return LazyPredictions(costs, chunk.action, model, inputs, self.kind.fold(chunk))
        table = model.predict(inputs, self.kind.fold(chunk)) if model else chunk.predictions
        assert table is not None
        return Predictions(table - costs if costs.any() else table, chunk.action)

    def examine(self, sample: Chunk, scored: ScoredChunk) -> Assessment:
        if self.kind.is_sparse:  # the analyses need tables, and so thin a sample shows only noise
            return Assessment(tables={"reward_model": layer_scores(self.reward_models)})
        inputs, primary = self.encoder(sample.covariates), self.kind.config.primary
        decisions, q = self.decisions(sample, inputs), self.predictions(sample, inputs, primary)
        models = self.encoder, self.reward_models, self.logging_model
        return Sensitivity(self.kind, *models, scored, inputs, decisions, q).assessment()

    def assess(self, scored: ScoredLog[BanditSums], assessment: Assessment) -> None:
        if self.categories and scored.sums.direct_effects.by_outcome:
            self.categories.assess(scored.sums.direct_effects, assessment)
        for name, ranking in self.rankings.items():
            if (curve := scored.sums.curves[name]).gain.weight:
                table = curve.table(ranking, self.kind.config)
                assessment.policies[name].tables["gain_curve"] = table

    @property
    def rankings(self) -> dict[str, Ranking]:
        """The `score` policies that have a gain to draw."""
        return {
            name: each.policy
            for name, each in self.learned.items()
            if isinstance(each.policy, Ranking) and name != self.kind.config.baseline
        }

    def offers(self, need: Need) -> bool:
        columns = self.kind.config.columns
        if need == "days":
            return bool(columns.time and columns.logging_probs)
        return need != "categories" or self.categories is not None

    def unmet(self, need: Need, policy: str) -> str | None:
        if need == "categories" and not (self.categories and self.categories.knows_marginals):
            return (
                "It needs the logger's probability of the logged action's category. Map "
                "columns.logging_probs or columns.marginal_propensity."
            )
        return super().unmet(need, policy)

    @property
    def models_logging_policy(self) -> bool:
        return self.logging_model is not None and self.kind.config.propensities == "logged"

    @property
    def learned(self) -> Mapping[str, Learned]:
        return self.kind.learned


def _needs_no_tables(log: Log) -> bool:
    """Whether every policy picks one action a row, and no column is a table."""
    config = log.config
    if config.has_tables or config.propensities == "estimated" or config.models.reward is not None:
        return False
    if any(policy.falls_back for policy in config.policies.values()):
        return False
    return all(
        np.ndim(run_code(name, config, log.sample(1))) == 1
        if policy.python or policy.mlflow
        else not policy.learner
        for name, policy in config.policies.items()
    )


def _stabilising_weights(decisions: Decisions) -> dict[str, tuple[Ints, Floats]]:
    """By policy and day, 1 / √E[w²], which is known before the day's actions and rewards."""
    day = decisions.logging.chunk.day
    days, index, rows = np.unique(day, return_inverse=True, return_counts=True)
    moments = {name: decisions.weights(name)["second_moment"] for name in decisions.choices}
    return {
        name: (days, np.maximum(np.bincount(index, moment) / rows, 1) ** -0.5)
        for name, moment in moments.items()
        if moment is not None
    }
