"""A confidence band that holds at every point of a curve at once.

It is the sup-t band (Montiel Olea and Plagborg-Møller, 2019): each point gets the ordinary
interval, at the level where all hold together. Points that rest on few rows are far from normal,
and the curve is also read between its points. So each gets some of the noisiest one's variance
too.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from wouldbe.inference.allowances import POOLED_DF
from wouldbe.inference.intervals import bound, degrees_of_freedom
from wouldbe.inference.reducer import Measurement
from wouldbe.util.arrays import Floats
from wouldbe.util.merging import Mergeable

DRAWS = 10_000
SHARED_VARIANCE = 0.05
ROUNDING = 1e-9


class Band(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class CurveSums(Mergeable):
    """Of clusters' totals P, one for each point, and their weights W. The curve is Σ P / Σ W."""

    clusters: int
    weight: float
    totals: Floats
    products: Floats  # Σ x xᵀ, for x = (P, W)
    cubes: Floats  # these two are about each chunk's own mean, which is near enough for shape
    fourths: Floats

    @classmethod
    def of(cls, totals: Floats, weights: Floats) -> Self:
        """`totals` is points by clusters."""
        weight, sums, mixed = float(weights.sum()), totals.sum(axis=1), totals @ weights
        products = np.block([[totals @ totals.T, mixed[:, None]], [mixed, weights @ weights]])
        cubes, fourths = np.zeros((2, len(totals)))
        for point, row in enumerate(totals):
            centred = row - sums[point] / (weight or 1) * weights
            squares = centred**2
            cubes[point], fourths[point] = squares @ centred, squares @ squares
        return cls(int(np.count_nonzero(weights)), weight, sums, products, cubes, fourths)

    def band(self, confidence: float, pooled_variance: Floats) -> Band:
        """`pooled_variance` is each point's, if its rows were as noisy as the whole log's."""
        value = self.totals / self.weight
        centring = np.column_stack([np.eye(len(value)), -value]) / self.weight
        covariance = centring @ self.products @ centring.T
        own = np.diag(covariance).clip(0)
        if not own.any() or self.clusters < 2:
            return Band(value, value * np.nan, value * np.nan)
        variance = own + SHARED_VARIANCE * own.max()
        errors = np.sqrt(own + ROUNDING * own.max())
        tail = float(ndtr(-_critical_value(covariance, errors, confidence)))
        powers = variance, self.cubes / self.weight**3, self.fourths / self.weight**4
        measured = Measurement(value, self.clusters, *powers)
        # A point that rests on few rows may have met no event, so it is drawn up to the pooled.
        trust = POOLED_DF / (POOLED_DF + degrees_of_freedom(measured))
        inflation = trust * np.maximum(pooled_variance / measured.se**2 - 1, 0)
        return Band(value, *(bound(measured, s, tail, inflation=inflation) for s in (-1, 1)))


def _critical_value(covariance: Floats, scale: Floats, confidence: float) -> float:
    """The multiple of `scale` within which a normal vector wholly lies, with that confidence."""
    variances, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    root = (axes * np.sqrt(variances.clip(0))) @ axes.T  # symmetric, so rounding cannot turn it
    draws = np.random.default_rng(0).standard_normal((DRAWS, len(scale))) @ root
    return float(np.quantile(np.abs(draws).max(axis=1), confidence))
