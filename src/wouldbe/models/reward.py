"""The reward model q(x, a): layers of rising cost, each kept only if it helps out of fold."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wouldbe.config import Config
from wouldbe.config.recounts import stated_outcomes
from wouldbe.logs.chunk import Chunk
from wouldbe.models.catalogue import Items
from wouldbe.models.encoding import Encoder, Inputs
from wouldbe.models.folds import fold_of
from wouldbe.models.learners import (
    ActionMeans,
    ActionTrees,
    Examples,
    Interactions,
    Layer,
    Ridge,
    Trees,
    UserLayer,
)
from wouldbe.models.user_models import NamedColumns, user_estimator
from wouldbe.models.value_means import ValueMeans
from wouldbe.result import TableData
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.threads import THREADS, without_openmp
from wouldbe.util.workers import spread

MIN_FOR_RIDGE, MIN_FOR_TREES = 30, 1_500  # rows
MAX_ACTIONS_FOR_TREES = 12
THREADED_CELLS = 10_000_000  # beyond these, each thread's copy of the rows takes too much memory
WORTHWHILE = 0.004  # the share of squared error that a layer must remove


class Trial(NamedTuple):
    layer: str
    rmse: float  # out of fold
    r2: float
    kept: bool


def default_layers(
    config: Config, encoder: Encoder, actions: list[str], rows: int, items: Items | None = None
) -> list[Layer]:
    layers = _own_layers(encoder, len(actions), rows, config.seed)
    if (own := user_estimator(config, "reward")) is not None:
        named = NamedColumns.of(config, encoder, actions)
        layers = [UserLayer(len(actions), own, encoder.straight, named=named, otherwise=layers)]
    return items.shared(layers, encoder.straight) if items else layers


def _own_layers(encoder: Encoder, actions: int, rows: int, seed: int) -> list[Layer]:
    layers: list[Layer] = [ActionMeans(actions)]
    if encoder.straight > 1 and rows >= MIN_FOR_RIDGE:
        layers += [Ridge(actions, encoder.straight), Interactions(actions, encoder.straight)]
    if encoder.straight > 1 and rows >= MIN_FOR_TREES:
        layers.append(Trees(actions, encoder.is_text, seed))
        if actions <= MAX_ACTIONS_FOR_TREES:
            layers.append(ActionTrees(actions, encoder.is_text, seed))
    return layers


@dataclass(frozen=True)
class RewardModel:
    stacks: list[list[Layer]]  # one for each fold, fitted on the others
    trials: list[Trial]

    def predict(self, inputs: Inputs, fold: Ints, depth: int | None = None) -> Floats:
        """Rows by actions, each row from the stack that never saw it."""
        table = np.empty((len(fold), self.stacks[0][0].actions), order="F")
        for index, stack in enumerate(self.stacks):
            if len(rows := np.flatnonzero(fold == index)):
                table.T[:, rows] = predict_stack(stack[:depth], inputs.take(rows)).T
        return table

    def at(self, inputs: Inputs, fold: Ints, action: NDArray[Any]) -> Floats:
        """For one action a row, without the table."""
        return self._by_row(inputs, fold, lambda layer, own, rows: layer.at(own, action[rows]))

    def mixed(self, inputs: Inputs, fold: Ints, shares: Floats) -> Floats:
        """Σ_a shares[a] q(x, a), without the table."""
        return self._by_row(inputs, fold, lambda layer, own, _: layer.mixed(own, shares))

    def _by_row(
        self, inputs: Inputs, fold: Ints, predict: Callable[[Layer, Inputs, Ints], Floats]
    ) -> Floats:
        values = np.empty(len(fold))
        for index, stack in enumerate(self.stacks):
            if len(rows := np.flatnonzero(fold == index)):
                own = inputs.take(rows)
                values[rows] = sum(predict(layer, own, rows) for layer in stack)
        return values


def fit_rewards(
    config: Config, layers: Sequence[Layer], sample: Chunk, inputs: Inputs
) -> dict[str, RewardModel]:
    """Cross-fits a model of each outcome, before costs."""
    linear = list(takewhile(lambda layer: not isinstance(layer, Trees), layers))
    trees, stated = list(layers[len(linear) :]), stated_outcomes(config)
    if inputs.keys.size and not isinstance(layers[0], UserLayer):
        # No saved policy gets this layer: it moves all actions alike, and holds the log's values.
        linear.append(ValueMeans(layers[0].actions))
    folds = config.models.folds
    fold, examples = fold_of(sample.split_hash, folds), partial(Examples.of, sample, inputs)

    def fit(outcome: str) -> RewardModel:
        """Trees are not worth their time on a recount that serves only a test."""
        stack = linear + trees * (outcome in stated)
        return cross_fit(stack, examples(sample.outcomes[outcome]), fold, folds)

    return {outcome: fit(outcome) for outcome in config.modelled_outcomes}


def layer_scores(models: Mapping[str, RewardModel]) -> TableData:
    trials = ((outcome, trial) for outcome, model in models.items() for trial in model.trials)
    return TableData([{"metric": outcome, **trial._asdict()} for outcome, trial in trials])


def predict_stack(stack: Sequence[Layer], inputs: Inputs) -> Floats:
    shape = len(inputs.linear), stack[0].actions
    return np.broadcast_to(sum(layer.table(inputs) for layer in stack), shape)


def fit_stack(layers: Sequence[Layer], examples: Examples) -> list[Layer]:
    """Fits the layers in turn on all the examples, for a policy that may be saved."""
    stack = []
    for layer in _suited(layers, examples.target):
        if isinstance(layer, UserLayer):
            layer = replace(layer, named=layer.named.without_text())
        fitted, explained = _fit_fold(layer, examples, (slice(None), examples.target))
        examples = examples._replace(target=examples.target - explained)
        stack.append(fitted)
    return stack


def cross_fit(layers: Sequence[Layer], examples: Examples, fold: Ints, folds: int) -> RewardModel:
    stacks: list[list[Layer]] = [[] for _ in range(folds)]
    residuals = np.tile(examples.target, (folds, 1))  # of every row, under each fold's stack
    own, weight = (fold, np.arange(len(fold))), examples.weight
    variance = _mean_square(examples.target - examples.target.mean(), weight)
    trials, loss, is_small = [], np.inf, examples.inputs.linear.size <= THREADED_CELLS
    for layer in _suited(layers, examples.target):
        jobs = [(fold != index, residuals[index]) for index in range(folds)]
        fit = partial(_fit_fold, layer, examples)
        if stacks[0] and not all(training.any() for training, _ in jobs):
            break
        enough = 1 - WORTHWHILE * layer.passes
        is_threaded = is_small and not isinstance(layer, UserLayer)
        # Trees are costly, so the folds that fit side by side first show if they help at all.
        first = (THREADS if is_threaded else 1) if isinstance(layer, Trees) else folds
        with without_openmp() if is_threaded else nullcontext():
            tried = spread(fit, jobs[:first], is_threaded)
            if isinstance(layer, Trees) and not _helps(tried[0][1], *jobs[0], weight, enough):
                trials.append(Trial(layer.name, np.nan, np.nan, False))
                continue
            others = spread(fit, jobs[first:], is_threaded)
        fitted, explained = zip(*tried, *others, strict=True)
        left = residuals - np.array(explained)
        new_loss = _mean_square(left[own], weight)
        kept = not stacks[0] or new_loss < loss * enough
        r2 = 1 - new_loss / variance if variance else np.nan
        trials.append(Trial(layer.name, np.sqrt(new_loss), r2, kept))
        if kept:
            residuals, loss = left, new_loss
            stacks = [[*stack, new] for stack, new in zip(stacks, fitted, strict=True)]
    return RewardModel(stacks, trials)


def _suited(layers: Sequence[Layer], target: Floats) -> Sequence[Layer]:
    first = layers[0]
    return first.otherwise if isinstance(first, UserLayer) and not first.suits(target) else layers


def _fit_fold(layer: Layer, examples: Examples, job: tuple[Any, Floats]) -> tuple[Layer, Floats]:
    training, target = job
    read = examples._replace(inputs=examples.inputs.only(layer.reads), target=target)
    fitted = copy(layer).fit(read.take(training))
    return fitted, fitted.at(examples.inputs, examples.action)


def _helps(explained: Floats, training: Any, target: Floats, weight: Floats, enough: float) -> bool:
    held_out = weight * ~training
    before, after = np.sum(held_out * target**2), np.sum(held_out * (target - explained) ** 2)
    return bool(after < before * enough)


def _mean_square(errors: Floats, weight: Floats) -> float:
    return float(np.average(errors**2, weights=weight))
