"""A mergeable summary of importance weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wouldbe.inference.terms import total
from wouldbe.util.arrays import Floats, Ints

EDGES = np.array([0, 0.25, 0.5, 1, 2, 4, 6, 8, 10, 12, 20, 40, 100, 1000])
# Absolute amounts of evidence: a small share of ten million rows is plenty.
MIN_ESS = 30  # effective independent units, be they rows or clusters, for a verdict
TIE_DIGITS = 7  # of a log weight: later ones depend on how the rows were chunked
KEPT = 5  # the heaviest units that a summary can name


class UnitWeights(NamedTuple):
    """One entry for each decision, episode or slate. The weight is `scaled` × exp(`log_scale`)."""

    scaled: Floats
    row_index: Ints
    sample_weight: Floats | None = None
    log_scale: float = 0.0


@dataclass(frozen=True)
class WeightSummary:
    """Totals are logarithms, since a long episode's weight can be beyond a float's range."""

    units: int
    population: float  # the units that they stand for
    log_sum: float
    log_squares: float
    log_largest: float
    counts: Floats  # of weights that are 0, then in (0, 0.25], (0.25, 0.5], … and above 1000
    log_masses: Floats
    heaviest: tuple[tuple[float, int], ...]  # (log weight, place), largest first
    log_tail: Floats  # the MIN_ESS largest, in rising order

    @classmethod
    def of(cls, weights: UnitWeights) -> "WeightSummary":
        signed, row_index, sampling, log_scale = weights
        scaled = np.abs(signed)  # a local line's weights can be negative, and so can a chunk's sum
        counted = scaled if sampling is None else scaled * sampling
        with np.errstate(all="ignore"):
            bins = (scaled > 0).astype(np.int8)
            largest = scaled.max(initial=0)
            edges = EDGES[1:] * np.exp(1e-9 - log_scale)  # rounding must not cross an edge
            for edge in edges[edges < largest]:
                bins += scaled > edge
            return cls(
                units=len(scaled),
                population=len(scaled) if sampling is None else float(sampling.sum()),
                log_sum=np.log(counted.sum()) + log_scale,
                log_squares=np.log(total(counted, counted)) + 2 * log_scale,
                log_largest=np.log(largest) + log_scale,
                counts=np.bincount(bins, sampling, len(EDGES) + 1).astype(float),
                log_masses=np.log(np.bincount(bins, counted, len(EDGES) + 1)) + log_scale,
                heaviest=_heaviest(counted, row_index, log_scale),
                log_tail=np.log(_tail(scaled[scaled > 0])) + log_scale,
            )

    def __add__(self, other: "WeightSummary") -> "WeightSummary":
        heaviest = sorted(self.heaviest + other.heaviest, key=_rank)
        return WeightSummary(
            self.units + other.units,
            self.population + other.population,
            np.logaddexp(self.log_sum, other.log_sum),
            np.logaddexp(self.log_squares, other.log_squares),
            max(self.log_largest, other.log_largest),
            self.counts + other.counts,
            np.logaddexp(self.log_masses, other.log_masses),
            tuple(heaviest[:KEPT]),
            _tail(np.concatenate([self.log_tail, other.log_tail])),
        )

    @property
    def is_weightless(self) -> bool:
        return bool(np.isneginf(self.log_sum))

    @property
    def ess(self) -> float:
        """Kish's effective sample size, (Σw)² / Σw²."""
        return 0.0 if self.is_weightless else _exp(2 * self.log_sum - self.log_squares)

    @property
    def mean(self) -> float:
        return _exp(self.log_sum) / self.population if self.units else np.nan

    @property
    def largest(self) -> float:
        return _exp(self.log_largest)

    @property
    def top_share(self) -> float:
        return self.share_of(self.heaviest[0][0]) if self.heaviest else np.nan

    @property
    def shares(self) -> Floats:
        """Of the units, in each bin."""
        return self.counts / (self.population or np.nan)

    def share_of(self, log_weight: float) -> float:
        return np.nan if self.is_weightless else _exp(log_weight - self.log_sum)

    def share_above(self, edge: float) -> float:
        return float(self.shares[1:][edge <= EDGES].sum())

    def excess_by_tail(self, cap: float) -> float:
        """E[(w − cap)₊], if the largest weights go on as the Pareto tail that Hill's index fits."""
        if len(logs := self.log_tail) < 2 or not (index := np.mean(logs[1:] - logs[0])) > 0:
            return 0.0
        if index >= 1:
            return np.inf
        beyond = max(np.log(cap) - logs[0], 0) * (1 - 1 / index)
        return (len(logs) - 1) / self.units * _exp(logs[0] + beyond) * float(index / (1 - index))


@dataclass(frozen=True)
class SegmentWeights:
    """The logarithms of Σw and Σw² in each segment."""

    log_sums: Floats

    @classmethod
    def of(cls, weights: UnitWeights, segments: int) -> "SegmentWeights":
        """Each unit's `row_index` holds its segment."""
        scaled, segment, sampling, log_scale = weights
        counted = np.abs(scaled if sampling is None else scaled * sampling)
        sums = [np.bincount(segment, each, segments) for each in (counted, counted**2)]
        with np.errstate(divide="ignore"):
            return cls(np.log(sums) + np.array([[1], [2]]) * log_scale)

    def __add__(self, other: "SegmentWeights") -> "SegmentWeights":
        return SegmentWeights(np.logaddexp(self.log_sums, other.log_sums))

    @property
    def ess(self) -> Floats:
        log_sum, log_squares = self.log_sums
        return np.asarray(np.exp(2 * log_sum - np.where(log_squares > -np.inf, log_squares, 0)))


def _tail(values: Floats) -> Floats:
    return np.sort(np.partition(values, -MIN_ESS)[-MIN_ESS:] if len(values) > MIN_ESS else values)


def _heaviest(weights: Floats, row_index: Ints, log_scale: float) -> tuple[tuple[float, int], ...]:
    """The first KEPT units by `_rank`."""
    left = weights.copy()
    for _ in range(min(KEPT, len(weights)) - 1):
        left[left.argmax()] = -1
    near = np.flatnonzero(weights >= left.max(initial=0) * (1 - 2 * 10.0**-TIE_DIGITS))
    logs, rows = np.log(weights[near]) + log_scale, row_index[near]
    order = np.lexsort((rows, -logs.round(TIE_DIGITS)))[:KEPT]
    return tuple((logs[i], int(rows[i])) for i in order)


def _rank(unit: tuple[float, int]) -> tuple[float, int]:
    """Heavier units come first and, among equals, the earlier in the log."""
    return -np.round(unit[0], TIE_DIGITS), unit[1]


def _exp(logarithm: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(logarithm))
