"""Features that may be the outcome under another name.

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
from wouldbe.util.arrays import Floats, Ints
from wouldbe.validation.repeats import first_rows, scrambled

MIN_ROWS, MIN_EVENTS = 100, 20
COPY = 0.99  # of the variance of the outcome's ranks
BEYOND_CHANCE = 1e-3


class Likeness(NamedTuple):
    feature: str
    metric: str
    explained: float
    is_copy: bool


def likenesses(config: Config, sample: Chunk) -> Iterator[Likeness]:
    """Each feature against each metric that decides a verdict."""
    rows = first_rows(sample)
    if sample.propensity is not None and config.kind == "bandit":
        rows = rows[sample.propensity[rows] < CERTAIN]  # elsewhere the features fix the action too
    rows = rows[np.argsort(scrambled(sample.row_index[rows]))]
    ranks = {
        name: pd.Series(sample.outcomes[name][rows]).rank().to_numpy()
        for name, metric in config.metrics.items()
        if name == config.primary or metric.guardrail is not None
    }
    ranks = {name: each for name, each in ranks.items() if _varies(each)}
    action, bars = sample.action[rows], {name: _bar(each) for name, each in ranks.items()}
    for feature, column in sample.features.items() if ranks else ():
        is_number = pd.api.types.is_numeric_dtype(column)
        order = np.argsort((column if is_number else column.cat.codes).to_numpy()[rows])
        for metric, outcome in ranks.items():
            steps = np.diff(outcome[order])
            explained = 1 - np.mean(steps**2) / (2 * outcome.var())
            is_copy = explained >= bars[metric] and not _action_matters(steps, action[order])
            yield Likeness(feature, metric, explained, is_copy)


def _varies(ranks: Floats) -> bool:
    return len(ranks) >= MIN_ROWS and np.sum(ranks != np.median(ranks)) >= MIN_EVENTS


def _bar(ranks: Floats) -> float:
    """A perfect copy of a rare event still has a step or two, where its value changes."""
    return float(COPY - 1 / np.sum(ranks != np.median(ranks)))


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
    return bool(min(chances) < BEYOND_CHANCE)
