"""A layer for features with too many values for an indicator each, such as a product's id."""

from typing import Self

import numpy as np
import pandas as pd

from wouldbe.models.encoding import Inputs
from wouldbe.models.learners import Examples, Layer
from wouldbe.util.arrays import Floats, Ints, places_in

EVIDENT = 3.0  # standard errors by which a feature's values must differ


class ValueMeans(Layer):
    """Each value's mean, shrunk toward zero by empirical Bayes, for one feature after another."""

    name = "means by value"

    def fit(self, examples: Examples) -> Self:
        inputs, _, target, weight = examples
        self.effects: dict[int, pd.Series] = {}
        for feature, keys in enumerate(inputs.keys.T):
            value, values = pd.factorize(keys, use_na_sentinel=False)
            if (means := _shrunk_means(value, target, weight)) is not None:
                self.effects[feature], target = pd.Series(means, values), target - means[value]
        return self

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        return self.table(inputs)[:, 0]

    def table(self, inputs: Inputs) -> Floats:
        total = np.zeros(len(inputs.keys))
        for feature, means in self.effects.items():
            total += np.append(means, 0)[places_in(means.index, inputs.keys[:, feature])]
        return total[:, None]


def _shrunk_means(value: Ints, target: Floats, weight: Floats) -> Floats | None:
    """By a one-way analysis of variance. None if the values differ no more than noise would."""
    counts, sums = np.bincount(value, weight), np.bincount(value, weight * target)
    between, values = np.sum(sums**2 / counts), len(counts)
    noise = max(weight @ target**2 - between, 0) / max(len(target) - values, 1)
    if not between > noise * (values + EVIDENT * np.sqrt(2 * values)):
        return None
    signal = (between - noise * values) / counts.sum()
    return np.asarray(sums / (counts + noise / signal))
