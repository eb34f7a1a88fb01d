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
from wouldbe.util.arrays import Numbers, ratio


class Interval(NamedTuple):
    low: Numbers
    high: Numbers


class Allowance(NamedTuple):
    """What one end must allow for, beyond the sandwich. Each is in the estimate's own units."""

    pooled_slope: Numbers = 0.0  # g toward this end, if heavy rows were as skewed as others
    event: Numbers = 0.0  # how far one more adverse outcome on a heavy row would move the estimate
    room: Numbers = 0.0  # the most that the mass above the cap could move it
    ratio_slope: float = 0.0  # Fieller's addition to g, where the estimate is a ratio
    curvature: float = 0.0  # and his coefficient of δ²: the denominator's relative variance

    def scaled(self, by: float) -> "Allowance":
        *linear, curvature = self
        return Allowance._make([*(each * by for each in linear), curvature])

    def joined(self, other: "Allowance") -> "Allowance":
        """The allowance for a sum of two estimates, whose pooled skew is not known."""
        largest = {
            k: np.maximum(getattr(self, k), getattr(other, k))
            for k in ("event", "ratio_slope", "curvature")
        }
        return Allowance(room=self.room + other.room, **largest)


@np.errstate(all="ignore")
def bound(
    measured: Measurement,
    side: int,
    tail: float,
    allowance: Allowance = Allowance(),  # noqa: B008
    inflation: Numbers = 0.0,
) -> Numbers:
    """The lower (`side` −1) or upper (+1) end, which is meant to miss with probability `tail`.

    `inflation` is variance that the sandwich is known to leave out, as a share of its own.
    """
    variance = measured.se**2 * (1 + inflation)
    is_known = np.isfinite(measured.value + variance + allowance.pooled_slope + allowance.room)
    slope = np.maximum(side * _slope(measured), allowance.pooled_slope)
    t = -stdtrit(degrees_of_freedom(measured, given_estimate=True), tail)
    is_known &= t**2 * allowance.curvature < 1  # or else the denominator could be zero
    stretched = t / np.sqrt(1 - t**2 * allowance.curvature)
    distance = score_distance(stretched, variance, slope + allowance.ratio_slope)
    # With none seen, ln(1 / tail) adverse events cannot be ruled out: the rule of three.
    distance = np.maximum(distance, -np.log(tail) * allowance.event)
    return np.where(is_known, measured.value + side * (distance + allowance.room), np.nan)[()]


def score_distance(t: Numbers, variance: Numbers, slope: Numbers) -> Numbers:
    """Solves δ² = t² (v + g δ).

    Where the variance falls toward the end, that root is too short for a handful of events. So
    there δ comes from the square-root transform, which is close to the exact Poisson bound.
    """
    normal, lean = t * np.sqrt(variance), t**2 * slope / 2
    falling = np.maximum(normal + lean / 2, normal / 2)
    return np.where(slope >= 0, lean + np.hypot(lean, normal), falling)[()]


def degrees_of_freedom(measured: Measurement, given_estimate: bool = False) -> Numbers:
    """Satterthwaite's 2 v² / Var(v), which is small when a few clusters hold most of v.

    `given_estimate` leaves out the part of Var(v) that moves with the estimate, as g covers that.
    """
    spread = measured.fourths - ratio(measured.squares**2, measured.clusters)
    if given_estimate:
        spread -= measured.cubes * _slope(measured)
    return np.fmin(measured.clusters - 1, ratio(2 * measured.squares**2, np.maximum(spread, 0)))


def _slope(measured: Measurement) -> Numbers:
    """g. It is 0 where the noise is too slight for its fourth power to be a float."""
    return ratio(measured.cubes, measured.squares * (measured.fourths != 0), 0.0)


def interval(measured: Measurement, tail: float) -> Interval:
    """The interval of an estimate that needs no allowance."""
    return Interval(bound(measured, -1, tail), bound(measured, 1, tail))
