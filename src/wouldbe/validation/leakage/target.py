"""Target leakage: a feature may be the outcome under another name.

Predicting well is no fault. What marks a copy is that, once it is known, the action no longer
matters at all. Rows are sorted by the feature and compared with their neighbours, so that no
model is needed and any shape of dependence counts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from wouldbe.config import Config
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.support import CERTAIN
from wouldbe.util.arrays import Floats, Ints, scrambled
from wouldbe.validation.propensities.repeats import first_rows
from wouldbe.validation.suite import LEAKAGE

MIN_ROWS, MIN_EVENTS = 100, 20
ACTION_EFFECT_LEVEL = 1e-3  # the p-value below which the action is taken to matter


class Dependence(NamedTuple):
    """How closely a metric follows one feature."""

    feature: str
    metric: str
    explained: float  # the share of the variance of its ranks
    quantities: dict[str, float]  # for the suite; none if the action explains the rest


def dependences(config: Config, sample: Chunk) -> Iterator[Dependence]:
    """Compares each feature with each metric that decides a verdict."""
    rows = first_rows(sample)
    if sample.propensity is not None and config.shape.is_one_choice:
        rows = rows[sample.propensity[rows] < CERTAIN]  # elsewhere the features fix the action too
    rows = rows[np.argsort(scrambled(sample.row_index[rows]))]
    ranks = {
        name: pd.Series(sample.outcomes[name][rows]).rank().to_numpy()
        for name, metric in config.metrics.items()
        if name == config.primary or metric.guardrail is not None
    }
    ranks = {name: each for name, each in ranks.items() if _varies(each)}
    action, slack = sample.action[rows], {name: _slack(each) for name, each in ranks.items()}
    for feature, column in sample.features.items() if ranks else ():
        is_number = pd.api.types.is_numeric_dtype(column)
        order = np.argsort((column if is_number else column.cat.codes).to_numpy()[rows])
        for metric, outcome in ranks.items():
            steps = np.diff(outcome[order])
            explained = 1 - np.mean(steps**2) / (2 * outcome.var())
            share = {"share_of_outcome_explained": float(min(explained + slack[metric], 1))}
            is_cleared = not LEAKAGE.allows(share) and _action_matters(steps, action[order])
            yield Dependence(feature, metric, explained, {} if is_cleared else share)


def _varies(ranks: Floats) -> bool:
    return bool(len(ranks) >= MIN_ROWS and np.sum(ranks != np.median(ranks)) >= MIN_EVENTS)


def _slack(ranks: Floats) -> float:
    """A perfect copy of a rare event still has a step or two, where its value changes."""
    return float(np.mean(np.diff(np.sort(ranks)) ** 2) / ranks.var())


def _action_matters(steps: Floats, action: Ints) -> bool:
    """Whether a change of action between neighbours moves the outcome further, or one way."""
    switches = action[1:] != action[:-1]
    sizes = pd.Series(np.abs(steps)).rank().to_numpy()
    terms = (sizes - sizes.mean()) * (switches - switches.mean())
    further = max(terms.sum(), 0) ** 2 / max(np.sum(terms**2), 1e-12)
    rise = (steps[:-1] - steps[1:]).astype(float)  # above both neighbours
    sums, squares = np.bincount(action[1:-1], rise), np.bincount(action[1:-1], rise**2)
    one_way = np.sum(sums[squares > 0] ** 2 / squares[squares > 0])
    chances = chdtrc(1, further), chdtrc(max(np.count_nonzero(squares), 1), one_way)
    return bool(min(chances) < ACTION_EFFECT_LEVEL)
