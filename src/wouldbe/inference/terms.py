"""What estimators are made of: sums of ratios whose totals merge across chunks by addition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from wouldbe.util.arrays import Floats


class Totals(Protocol):
    @property
    def value(self) -> float: ...

    def __add__(self, other: Self) -> Self: ...


class Term(Protocol):
    def totals(self, sample_weight: Floats | None) -> Totals: ...

    def influence(self, totals: Any) -> Floats:
        """For each row, the derivative of the whole log's value by that row's sampling weight."""


Terms = Sequence[Term]


@dataclass(frozen=True)
class RatioTotals:
    numerator: float
    denominator: float

    @property
    def value(self) -> float:
        return self.numerator / self.denominator if self.denominator else np.nan

    def __add__(self, other: "RatioTotals") -> "RatioTotals":
        return RatioTotals(self.numerator + other.numerator, self.denominator + other.denominator)


class Ratio(NamedTuple):
    """Σ numerator / Σ denominator over rows. With no denominator, the mean."""

    numerator: Floats
    denominator: Floats | None = None

    def totals(self, sample_weight: Floats | None) -> RatioTotals:
        top = total(self.numerator, sample_weight)
        if self.denominator is not None:
            return RatioTotals(top, total(self.denominator, sample_weight))
        if sample_weight is None:
            return RatioTotals(top, len(self.numerator))
        return RatioTotals(top, float(sample_weight.sum()))

    def influence(self, totals: RatioTotals) -> Floats:
        centre = totals.value if self.denominator is None else totals.value * self.denominator
        influence: Floats = self.numerator - centre
        influence *= 1 / totals.denominator if totals.denominator else np.nan
        return influence


def total(values: Floats, sample_weight: Floats | None) -> float:
    if sample_weight is None:
        return float(values.sum())
    return float(np.einsum("i,i", values, sample_weight))
