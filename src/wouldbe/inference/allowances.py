"""The sums that an interval needs beyond the sandwich, and the allowance that they come to.

A weighted estimate's noise is Σ d e over rows, with d the capped importance weight (for a gain,
the difference of two) and e the residual. The sandwich sees only the products that occurred.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wouldbe.inference.intervals import Allowance, Interval
from wouldbe.inference.terms import RatioTotals, Segments, total
from wouldbe.util.arrays import Floats, Numbers, ratio
from wouldbe.util.merging import Mergeable

POOLED_DF = 30  # what a pooled variance counts for, beside one from a few rows


class Limits(NamedTuple):
    """Where one unit's outcome can lie; infinite where that is not known."""

    floor: float = -np.inf
    ceiling: float = np.inf
    is_binary: bool = False  # whether it takes those two values alone
    is_declared: bool = False

    def distance(self, value: Numbers, side: int) -> Numbers:
        return np.maximum(side * ((self.ceiling if side > 0 else self.floor) - value), 0.0)


@dataclass(frozen=True)
class Extent:
    """The least and the most of some values. Two extents add up to their union."""

    low: float
    high: float
    is_binary: bool  # whether every value is 0 or 1

    @classmethod
    def of(cls, values: Floats) -> "Extent":
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
        return cls(low, high, bool(low >= 0 and high <= 1 and (values == values.round()).all()))

    def __add__(self, other: "Extent") -> "Extent":
        is_binary = self.is_binary and other.is_binary
        return Extent(min(self.low, other.low), max(self.high, other.high), is_binary)

    def toward(self, side: int) -> float:
        return max(self.high if side > 0 else -self.low, 0.0)


@dataclass(frozen=True)
class Moments(Mergeable):
    """Σ s, and Σ s x² and Σ s |x|³ as pairs: for negative x, and for positive."""

    total: Numbers
    squares: Floats
    cubes: Floats

    @classmethod
    def of(cls, x: Floats, s: Floats | None = None, by: Segments | None = None) -> "Moments":
        below, once = np.minimum(x, 0), x if s is None else x * s
        parts, twice = (below, x - below), once * x
        return cls(
            total(np.ones(len(x)) if s is None else s, None, by),
            np.array([total(once, each, by) for each in parts]),
            np.abs([total(twice, each, by) for each in parts]),
        )

    @property
    def slope(self) -> Numbers:
        """The third moment over the second."""
        return ratio(self.cubes[1] - self.cubes[0], self.squares.sum(axis=0), 0.0)

    @property
    def sizes(self) -> Floats:
        """The typical size of a negative and of a positive x, where each counts by its square."""
        return np.asarray(ratio(self.cubes, self.squares, 0.0))


@dataclass(frozen=True)
class Excess(Mergeable):
    """Mass above the cap, and its value by the model: first a baseline's, then the policy's."""

    mass: Floats
    value: Floats


@dataclass(frozen=True)
class NoiseSums(Mergeable):
    """One estimate's sums, at one cap."""

    units: Numbers  # what the estimate divides by
    weights: Moments
    residuals: Moments  # each row counts by E[d² | context], so contexts that matter count most
    errors: Extent  # of the model's prediction of all that a row goes on to earn
    excess: Excess
    imputed: RatioTotals  # the value that the estimate gives to mass on a typical row

    @property
    def pooled_variance(self) -> Numbers:
        """The estimate's, if heavy rows were as noisy as others in their contexts."""
        d, e = self.weights, self.residuals
        residual_variance = ratio(e.squares.sum(axis=0), e.total, 0.0)
        return ratio(d.squares.sum(axis=0) * residual_variance, self.units**2, 0.0)

    def within(self, shortfall: Interval) -> "NoiseSums":
        """Holds a modelled excess to what the mean weight's shortfall from one allows."""
        masses, values = self.excess.mass, self.excess.value
        net = masses[1] - masses[0]
        allowed = np.clip(net, shortfall.low * self.units, shortfall.high * self.units)
        if allowed == net or np.isnan(allowed):
            return self
        mass = np.array([max(masses[0], -allowed), max(masses[0] + allowed, 0)])
        means = [v / m if m else self.imputed.value for v, m in zip(values, masses, strict=True)]
        return replace(self, excess=Excess(mass, mass * means))

    def allowance(
        self, side: int, limits: Limits, values: tuple[float, float], whole: "NoiseSums"
    ) -> Allowance:
        """`values` are the baseline's and the policy's. A segment sizes errors by the `whole`."""
        d, e, scale = self.weights, self.residuals, ratio(1, self.units, 0.0)
        return Allowance(
            pooled_slope=side * d.slope * e.slope * scale,
            event=self._adverse_event(side, limits, values, whole) * scale,
            room=self._room(side, limits, whole) * scale,
        )

    def _adverse_event(
        self, side: int, limits: Limits, values: tuple[float, float], whole: "NoiseSums"
    ) -> Numbers:
        """Weight × error, for a typical heavy row that errs toward this end.

        Pairs are of rows with negative d, which are the baseline's and hurt by erring the other
        way, and then of those with positive d.
        """
        has_noise = whole.errors.high - whole.errors.low > 1e-9 * abs(values[0])
        if limits.is_binary or (limits.is_declared and not has_noise):
            errors, shares = np.array(list(map(limits.distance, values, (-side, side)))), np.ones(2)
        else:
            errors, shares = whole.residuals.sizes[::side], whole.residuals.squares[::side]
        return ratio((shares * errors) @ self.weights.cubes, shares @ self.weights.squares, 0.0)

    def _room(self, side: int, limits: Limits, whole: "NoiseSums") -> Numbers:
        """The bound on the cap's bias: each policy's mass above it, times the worst error there."""
        by_policy = zip((-side, side), self.excess.mass, self.excess.value, strict=True)
        return sum(
            np.maximum(mass, 0) * whole.worst_error(toward, limits, ratio(value, mass, 0.0))
            for toward, mass, value in by_policy
        )

    def worst_error(self, side: int, limits: Limits, predicted: Numbers) -> Numbers:
        """How wrong the model may be on undrawn mass: up to the metric's limit.

        A limit that is only inferred may be far off, so the model's worst logged error caps it.
        """
        distance = limits.distance(predicted, side)
        is_firm = (limits.is_declared or limits.is_binary) and np.isfinite(limits.distance(0, side))
        return distance if is_firm else np.minimum(distance, self.errors.toward(side))
