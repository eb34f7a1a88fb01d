"""Confidence bounds that hold where the normal interval does not."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from wouldbe.inference.reducer import Measurement


class Interval(NamedTuple):
    low: float
    high: float


def interval(
    measured: Measurement, tail: float, unseen_variance: float = 0.0, grain: float = 0.0
) -> Interval:
    """Each end is meant to miss with probability `tail`.

    The union of two intervals: Student's, on the variance that the sample shows plus any that
    the design implies and the sample happened not to show; and Hall's, which leans to the side
    of the skew. A count of rare events near zero is compatible with about z² + 1 more, so neither
    end is nearer than that many grains.
    """
    se, z = measured.se, -float(ndtri(tail))
    if not np.isfinite(measured.value + se + unseen_variance):
        return Interval(np.nan, np.nan)
    reach = -stdtrit(degrees_of_freedom(measured), tail) * np.sqrt(se**2 + unseen_variance)
    reach = max(reach, (z**2 + 1) * grain)
    skew = measured.cubes / measured.squares**1.5 if measured.fourths else 0.0
    below, above = se * _hall_quantile(z, skew), -se * _hall_quantile(-z, skew)
    return Interval(measured.value - max(reach, below), measured.value + max(reach, above))


def degrees_of_freedom(measured: Measurement) -> float:
    """Satterthwaite's 2 v² / Var(v) for the variance v: few when a few clusters hold most of it."""
    spread = measured.fourths - measured.squares**2 / measured.clusters
    most = measured.clusters - 1
    return min(most, 2 * measured.squares**2 / spread) if spread > 0 else most


def _hall_quantile(z: float, skew: float) -> float:
    """Inverts t + γt²/3 + γ²t³/27 + γ/6, which removes a t statistic's skew (Hall, 1992)."""
    if abs(skew) < 1e-6:
        return z
    return float(3 / skew * (np.cbrt(1 + skew * (z - skew / 6)) - 1))


def verdict_tail(confidence: float, candidates: int, look: int) -> float:
    """The chance of error that one candidate's one-sided bound may spend at this look.

    Look k gets 1 / (k (k + 1)) of 1 − confidence. Those shares sum to one, so the chance of any
    false launch, over all candidates and nights, is bounded however the logs overlap. A single
    candidate's first look uses the end of its ordinary two-sided interval.
    """
    return (1 - confidence) / (look * (look + 1)) / max(candidates, 1)
