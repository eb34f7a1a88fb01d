"""Learns the `learn: greedy` policy."""

from collections.abc import Callable

import numpy as np

from wouldbe.config import Config
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Encoder
from wouldbe.models.folds import fold_of, in_training_split
from wouldbe.models.greedy import GreedyPolicy
from wouldbe.models.learners import Examples, Layer
from wouldbe.models.reward import cross_fit, fit_stack
from wouldbe.util.arrays import Floats


def learn_greedy(
    config: Config,
    actions: list[str],
    costs: Floats,
    sample: Chunk,
    encoder: Encoder,
    layers_for: Callable[[int], list[Layer]],
) -> GreedyPolicy:
    """Nothing outside the training split informs it, not even which layers to keep."""
    primary, folds = config.primary, config.models.folds
    training = in_training_split(sample.split_hash, sample.split_hash.max())
    examples = Examples.of(sample, encoder(sample.features), sample.outcomes[primary]).take(
        training
    )
    layers = layers_for(int(training.sum()))
    if len(layers) > 1:
        trials = cross_fit(
            layers, examples, fold_of(sample.split_hash[training], folds), folds
        ).trials
        layers = [layer for layer, trial in zip(layers, trials, strict=False) if trial.kept]
    seen, sign = (
        np.bincount(examples.action, minlength=len(actions)) > 0,
        config.metrics[primary].sign,
    )
    handicap = np.where(seen, sign * costs, np.inf)
    return GreedyPolicy(actions, encoder, fit_stack(layers, examples), sign, handicap)
