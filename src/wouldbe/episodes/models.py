"""Everything that is cross-fitted on episodes: rewards, Q values and marginalised weights."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from wouldbe.config import Config
from wouldbe.episodes.bases import Cells, Smooth
from wouldbe.episodes.stages import Paths, fit_arrivals, fit_q, shared_steps
from wouldbe.episodes.states import states_of
from wouldbe.kinds.discrete import examples_of
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.folds import MapFolds, fold_of
from wouldbe.models.reward import RewardModel, cross_fit, default_layers, predict_stack
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.user_code import load_estimator


class Models:
    """Q is a reward model that all steps and policies share, plus a model for each of them.

    A few discrete states need only the second part, and one-step episodes only the first.
    """

    def __init__(self, config: Config, actions: int, sample: Chunk, rows: int) -> None:
        self.config, self.actions, step = config, actions, sample.steps
        self.horizon, self.stages = int(step.max()) + 1, shared_steps(step)
        episodes = int(np.count_nonzero(step == 0))
        self.states = states_of(sample.features, episodes)
        self.encoder = Encoder(self.timed(sample))
        self.basis: Cells | Smooth = Cells(len(self.states.names))
        if not self.states.is_exact:
            self.state_encoder = Encoder(sample.features)
            inputs, straight = self.state_encoder(sample.features), self.state_encoder.straight
            self.basis = Smooth(inputs, straight, episodes, config.seed)
        # `drl` errs by the product of two models' errors, which the sandwich does not see. That
        # grows with the coefficients to an episode, and falls only with the rows that they saw.
        taught = episodes * (1 - 1 / config.models.folds)
        self.error = rows / len(sample) * (1 + len(self.basis.one) * actions / taught) - 1
        self.rewards: dict[str, RewardModel] = {}  # by outcome
        self.q: dict[tuple[str, str], list[Floats]] = {}  # by policy and outcome, then fold
        self.arrivals: dict[str, list[Floats]] = {}  # by policy, then fold

    def timed(self, chunk: Chunk) -> pd.DataFrame:
        """The features and, where it varies, the step."""
        step = {"(step)": chunk.steps.astype(float)} if self.horizon > 1 else {}
        return chunk.features.assign(**step)

    def fit_values(
        self,
        view: "View",
        outcome: str,
        costs: Floats,
        policies: dict[str, Floats],
        map_folds: MapFolds,
    ) -> None:
        config, sample = self.config, view.chunk
        gross, folds = sample.outcomes[outcome], config.models.folds
        own = load_estimator(config.models.reward, config.folder, "models.reward")
        tables = [np.zeros((len(sample), self.actions))] * folds
        if own is not None or self.horizon == 1 or not self.states.is_exact:
            layers = default_layers(self.encoder, self.actions, len(sample), config.seed, own)
            examples = examples_of(sample, view.inputs, gross)
            self.rewards[outcome] = cross_fit(layers, examples, view.fold, folds, map_folds)
            tables = [predict_stack(stack, view.inputs) for stack in self.rewards[outcome].stacks]
        jobs = [(fold, table - costs) for fold, table in enumerate(tables)]
        for name, table in policies.items() if self.horizon > 1 else ():
            fit = partial(fit_q, view.paths, table, gross - costs[sample.action], config.gamma)
            self.q[name, outcome] = list(map_folds(fit, jobs))

    def fit_weights(
        self, view: "View", policy: str, ratio: Floats, unsupported: Floats, map_folds: MapFolds
    ) -> None:
        fit = partial(fit_arrivals, view.paths, ratio, unsupported)
        self.arrivals[policy] = list(map_folds(fit, range(self.config.models.folds)))

    def immediate(self, view: "View", outcome: str) -> Floats:
        if outcome in self.rewards:
            return self.rewards[outcome].predict(view.inputs, view.fold)
        return np.zeros((len(view.chunk), self.actions))

    def later(self, view: "View", policy: str, outcome: str) -> Floats | float:
        fitted = self.q.get((policy, outcome))
        return 0.0 if fitted is None else view.paths.predict(fitted)


@dataclass(frozen=True)
class View:
    """A chunk as the models see it. Each encoding is made only if one of them asks."""

    models: Models
    chunk: Chunk

    @cached_property
    def fold(self) -> Ints:
        return fold_of(self.chunk.split_hash, self.models.config.models.folds)

    @cached_property
    def state(self) -> Ints:
        return self.models.states(self.chunk.features)

    @cached_property
    def inputs(self) -> Inputs:
        return self.models.encoder(self.models.timed(self.chunk))

    @cached_property
    def paths(self) -> Paths:
        models, chunk, basis = self.models, self.chunk, self.models.basis
        x = (
            basis.encode(models.state_encoder(chunk.features))
            if isinstance(basis, Smooth)
            else self.state
        )
        weight = (
            np.ones(len(chunk))
            if chunk.sample_weight is None
            else chunk.sample_weight / chunk.sample_weight.mean()
        )
        return Paths(basis, x, chunk.steps, chunk.action, weight, self.fold, models.stages)
