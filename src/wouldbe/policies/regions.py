"""Regions of the features in which the logging policy never took some action."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.util.arrays import Bools, Floats
from wouldbe.util.private import private


def ordered(column: pd.Series) -> Floats:
    """A numeric feature, with its gaps below every number."""
    return np.asarray(column.to_numpy(float, na_value=-np.inf))


class Range(NamedTuple):
    """A numeric feature from `low` to `high`, both included."""

    feature: str
    low: float = -np.inf
    high: float = np.inf

    def holds(self, features: pd.DataFrame) -> Bools:
        values = ordered(features[self.feature])
        return (self.low <= values) & (values <= self.high)

    def __str__(self) -> str:
        if self.high == -np.inf:
            return f"'{self.feature}' is missing"
        if self.low == -np.inf:
            return f"'{self.feature}' is at most {self.high:.6g}"
        if self.high == np.inf:
            return f"'{self.feature}' is at least {self.low:.6g}"
        return f"'{self.feature}' is from {self.low:.6g} to {self.high:.6g}"


class Level(NamedTuple):
    """A text feature that has, or has not, one value. None stands for a gap."""

    feature: str
    value: str | None
    is_equal: bool = True

    def holds(self, features: pd.DataFrame) -> Bools:
        column = features[self.feature]
        matches = column.isna() if self.value is None else column == self.value
        return np.asarray(matches.to_numpy(bool) == self.is_equal)

    def __str__(self) -> str:
        value = "missing" if self.value is None else private(repr(self.value), "a certain value")
        return f"'{self.feature}' is {'' if self.is_equal else 'not '}{value}"


Condition = Range | Level


class Hole(NamedTuple):
    """An action had zero propensity on the rows that meet every condition."""

    action: int
    conditions: tuple[Condition, ...]

    def covers(self, features: pd.DataFrame) -> Bools:
        return np.asarray(np.all([each.holds(features) for each in self.conditions], axis=0))

    @property
    def where(self) -> str:
        return " and ".join(map(str, self.conditions))
