"""Whether terms that share a group move together, and the error of their total if they do."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc

from wouldbe.inference.reducer import Measurement
from wouldbe.util.arrays import Floats, Ints, Numbers, factorized

WEEK = 7
WEEKDAY_LEVEL = 0.01


@dataclass(frozen=True)
class GroupSums:
    """Of terms with mean zero, for each group that holds some. Those of two chunks add up."""

    groups: Ints  # in order
    sizes: Floats
    totals: Floats
    squares: Floats
    fourths: Floats

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        groups, sizes, *columns = map(np.concatenate, pairs)
        both = Membership.of(groups, sizes)
        return type(self)(both.groups, both.sizes, *map(both.total, columns))

    @property
    def shares(self) -> Floats:
        return np.asarray(self.sizes / self.sizes.sum())

    @property
    def variances(self) -> Floats:
        """Of each total, were the terms independent. A group may have missed the rare terms."""
        return np.asarray(np.maximum(self.squares, self.shares * self.squares.sum()))

    @property
    def design_effect(self) -> float:
        """How many times the variance of the whole total grows when groups are the units."""
        noise = self.squares.sum()
        return float((self.totals**2).sum() / noise) if noise else 1.0

    @property
    def p_value(self) -> float:
        """Tests the sum of the products within groups, as a chi-square of the same skew."""
        products = (self.totals**2 - self.squares).sum()
        is_shared = self.squares**2 > self.fourths * (1 + 1e-9)
        variances = 2 * (self.variances**2 - self.fourths)[is_shared]
        if not products > 0 or not (variance := variances.sum()) > 0:
            return 1.0
        freedom = ((variances / variance) ** 1.5).sum() ** -2
        return float(chdtrc(freedom, freedom + products * np.sqrt(2 * freedom / variance)))

    @property
    def effective_groups(self) -> float:
        return float(1 / (self.shares**2).sum())

    def measurement(self, value: float) -> Measurement:
        """For Student's interval over the groups, each corrected for its pull on the mean."""
        variance = (self.totals**2 / (1 - self.shares)).sum()
        return _students(value, variance, self.effective_groups)


@dataclass(frozen=True)
class Membership:
    """The group of each term, worked out once for all the sums that share it."""

    groups: Ints  # those that hold some term
    index: Ints  # of each term's group among them
    sizes: Floats

    @classmethod
    def of(cls, group: Ints, sizes: Numbers = None) -> Self:
        """`sizes` is the number of units that each term stands for."""
        least = group.min() if len(group) else 0
        index, held = factorized(group - least)
        return cls(held + least, index, np.bincount(index, sizes).astype(float))

    def total(self, terms: Numbers) -> Floats:
        return np.asarray(np.bincount(self.index, terms), float)

    def sums(self, terms: Numbers) -> GroupSums:
        squares = terms * terms
        return GroupSums(self.groups, self.sizes, *map(self.total, (terms, squares, squares**2)))


def measurement_over_days(days: GroupSums, value: float) -> Measurement:
    """For Student's interval over the days, with the weekday as a fixed stratum if it matters."""
    _, weekday, repeats = np.unique(days.groups % WEEK, return_inverse=True, return_counts=True)
    if len(repeats) < 2 or repeats.min() < 2:
        return days.measurement(value)
    shares = np.bincount(weekday, days.shares)
    effects = np.bincount(weekday, days.totals) / shares
    residuals = days.totals - days.shares * effects[weekday]
    lost, left = len(repeats) - 1, len(weekday) - len(repeats)
    between, within = shares @ effects**2 / lost, (residuals**2 / days.shares).sum() / left
    if within and fdtrc(lost, left, between / within) >= WEEKDAY_LEVEL:
        return days.measurement(value)
    # A log that ends within a week holds some weekdays more often than the future will.
    imbalance = np.average(effects, weights=shares / repeats)
    variance = (residuals**2 / (1 - days.shares / shares[weekday])).sum() + imbalance**2
    return _students(value, variance, days.effective_groups - lost)


def _students(value: float, variance: float, units: float) -> Measurement:
    units = max(units, 2)
    squares = float(variance) * (units - 1) / units
    return Measurement(value, units, squares, 0.0, squares**2 / units)
