"""One end of a confidence interval. docs/methods.md states the method and its assumptions.

An end lies at the distance δ that a score test would just reject. If the truth were δ further
out, the estimate's variance would be v + g δ, where g is its third cumulant over its second:

    δ² = t² (v + g δ)

For a count of rare events that is the Poisson score bound, and for symmetric noise Student's. The
end then moves further by the most that the mass above the weights' cap could hide.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from wouldbe.inference.reducer import Measurement

POOLED_DF = 30  # the pooled variance counts for this many degrees of freedom beside the sandwich's


class Interval(NamedTuple):
    low: float
    high: float


class Allowance(NamedTuple):
    """What one end must allow for, beyond the sandwich. Each is in the estimate's own units."""

    pooled_variance: float = 0.0  # if heavy rows were as noisy as the other rows of their contexts
    pooled_slope: float | None = None  # g, toward this end, on the same footing
    event: float = 0.0  # how far one more adverse outcome on a heavy row would move the estimate
    room: float = 0.0  # the most that the mass above the cap could move it
    ratio_slope: float = 0.0  # Fieller's addition to g, where the estimate is a ratio
    curvature: float = 0.0  # and his coefficient of δ²: the denominator's relative variance

    def scaled(self, by: float) -> "Allowance":
        slope = None if self.pooled_slope is None else self.pooled_slope * by
        linear = self.event * by, self.room * by, self.ratio_slope * by
        return Allowance(self.pooled_variance * by**2, slope, *linear, self.curvature)

    def joined(self, other: "Allowance") -> "Allowance":
        """The allowance for a sum of two estimates, whose pooled noise is not known."""
        largest = {
            k: max(getattr(self, k), getattr(other, k))
            for k in ("event", "ratio_slope", "curvature")
        }
        return Allowance(room=self.room + other.room, **largest)


def bound(
    measured: Measurement,
    side: int,
    tail: float,
    allowance: Allowance = Allowance(),  # noqa: B008
    inflation: float = 0.0,
) -> float:
    """The lower (`side` −1) or upper (+1) end, which is meant to miss with probability `tail`.

    `inflation` is variance that the sandwich is known to leave out, as a share of its own.
    """
    variance = measured.se**2
    if not np.isfinite(measured.value + variance + allowance.pooled_variance + allowance.room):
        return np.nan
    # A sandwich that rests on few rows may have been lucky, so it is drawn up to the pooled one.
    trust = POOLED_DF / (POOLED_DF + degrees_of_freedom(measured))
    variance = variance * (1 + inflation) + trust * max(allowance.pooled_variance - variance, 0)
    slope = side * measured.cubes / measured.squares if measured.fourths else 0.0
    slope = max(slope, allowance.pooled_slope or 0.0)
    t = -stdtrit(degrees_of_freedom(measured, given_estimate=True), tail)
    if t**2 * allowance.curvature >= 1:  # the denominator could be zero
        return np.nan
    reach = t / np.sqrt(1 - t**2 * allowance.curvature)
    distance = score_distance(reach, variance, slope + allowance.ratio_slope)
    # With none seen, ln(1 / tail) adverse events cannot be ruled out: the rule of three.
    distance = max(distance, -np.log(tail) * allowance.event)
    return float(measured.value + side * (distance + allowance.room))


def score_distance(t: float, variance: float, slope: float) -> float:
    """Solves δ² = t² (v + g δ).

    Where the variance falls toward the end, that root is too short for a handful of events. So
    there δ comes from the square-root transform, which is close to the exact Poisson bound.
    """
    se, lean = np.sqrt(variance), t**2 * slope / 2
    if slope >= 0:
        return float(lean + np.hypot(lean, t * se))
    return float(max(t * se + lean / 2, t * se / 2))


def degrees_of_freedom(measured: Measurement, given_estimate: bool = False) -> float:
    """Satterthwaite's 2 v² / Var(v), which is small when a few clusters hold most of v.

    `given_estimate` leaves out the part of Var(v) that moves with the estimate, as g covers that.
    """
    spread = measured.fourths - measured.squares**2 / measured.clusters
    if given_estimate and measured.fourths:
        spread -= measured.cubes**2 / measured.squares
    most = measured.clusters - 1
    return min(most, 2 * measured.squares**2 / spread) if spread > 0 else most


def interval(measured: Measurement, tail: float) -> Interval:
    """The interval of an estimate that needs no allowance."""
    return Interval(bound(measured, -1, tail), bound(measured, 1, tail))
