"""What estimators are made of: sums of ratios whose totals merge across chunks by addition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from wouldbe.util.arrays import Bools, Floats, Ints, Numbers, ratio


class Totals(Protocol):
    @property
    def value(self) -> float: ...

    def __add__(self, other: Self) -> Self: ...


class Term(Protocol):
    def totals(self, sample_weight: Floats | None) -> Totals: ...

    def influence(self, totals: Any) -> Floats:
        """For each row, the derivative of the whole log's value by that row's sampling weight."""


Terms = Sequence[Term]


class Segments(NamedTuple):
    """Divides rows among the values of a column, so that one pass takes the sums of them all."""

    code: Ints  # for each row
    values: int


@dataclass(frozen=True)
class RatioTotals:
    numerator: Numbers
    denominator: Numbers

    @property
    def value(self) -> Numbers:
        return ratio(self.numerator, self.denominator)

    def __add__(self, other: "RatioTotals") -> "RatioTotals":
        return RatioTotals(self.numerator + other.numerator, self.denominator + other.denominator)


class Ratio(NamedTuple):
    """Σ numerator / Σ denominator over rows. With no denominator, the mean."""

    numerator: Floats
    denominator: Floats | None = None

    def totals(self, sample_weight: Floats | None, by: Segments | None = None) -> RatioTotals:
        top = total(self.numerator, sample_weight, by)
        if self.denominator is not None:
            return RatioTotals(top, total(self.denominator, sample_weight, by))
        if sample_weight is not None:
            return RatioTotals(top, total(sample_weight, None, by))
        return RatioTotals(
            top, np.bincount(by.code, None, by.values) if by else len(self.numerator)
        )

    def influence(self, totals: RatioTotals, by: Segments | None = None) -> Floats:
        value, scale = (at_rows(each, by) for each in (totals.value, ratio(1, totals.denominator)))
        influence: Floats = self.numerator - (
            value if self.denominator is None else value * self.denominator
        )
        influence *= scale
        return influence


def total(values: Floats, weight: Floats | Bools | None, by: Segments | None = None) -> Numbers:
    if by:
        return np.bincount(by.code, values if weight is None else values * weight, by.values)
    return float(values.sum() if weight is None else values @ weight)


def at_rows(values: Numbers, by: Segments | None) -> Numbers:
    """Gives each row its segment's value."""
    return values[by.code] if by and np.ndim(values) else values
