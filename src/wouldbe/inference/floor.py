"""The variance that a sample hides when its large weights were not drawn, or drew no event.

A weighted estimate's noise is Σ d e over rows, with d the row's importance weight (for a gain,
the difference of two) and e its residual. The sandwich sees only the d and e that occurred.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wouldbe.util.arrays import Floats
from wouldbe.util.merging import Mergeable

POOLED_PRIOR = 30  # the pooled residual variance counts as this many of the heavy rows' own
USUAL_KURTOSIS = 10  # beyond it, rare residuals hold the variance: events on under a tenth of rows


class Noise(NamedTuple):
    weight: Floats  # d
    residual: Floats  # e
    second_moment: Floats | None = None  # E[d² | context], where the logger's table is known


@dataclass(frozen=True)
class NoiseSums(Mergeable):
    rows: float
    units: float  # what the estimate divides by
    e2: float
    e4: float
    d2: float
    d4: float
    d2e2: float
    expected_d2: float

    @classmethod
    def of(cls, noise: Noise, sample_weight: Floats | None, units: float) -> "NoiseSums":
        residual = noise.residual if sample_weight is None else noise.residual * sample_weight
        d2, e2 = noise.weight**2, residual**2
        expected = d2 if noise.second_moment is None else noise.second_moment
        e4, d4, d2e2 = (float(np.einsum("i,i", *pair)) for pair in ((e2, e2), (d2, d2), (d2, e2)))
        return cls(len(d2), units, e2.sum(), e4, d2.sum(), d4, d2e2, expected.sum())

    @property
    def residual_variance(self) -> float:
        return self.e2 / self.rows if self.rows else np.nan

    @property
    def kurtosis(self) -> float:
        return self.rows * self.e4 / self.e2**2

    @property
    def grain(self) -> float:
        """How far one rare event on one heavy row would move the estimate."""
        if not (self.e4 and self.d4):
            return 0.0
        rarity = max(1 - USUAL_KURTOSIS / self.kurtosis, 0)
        return float(rarity * np.sqrt(self.d4 / self.d2 * self.e4 / self.e2) / self.units)

    @property
    def unseen_variance(self) -> float:
        """What to add to the sandwich variance. It tends to nothing as overlap improves."""
        if not self.e4:
            return 0.0
        pooled = self.residual_variance
        own = self.d2e2 / self.d2 if self.d2 else 0.0
        evidence = self.d2**2 / self.d4 / self.kurtosis if self.d4 else 0.0
        blended = (evidence * own + POOLED_PRIOR * pooled) / (evidence + POOLED_PRIOR)
        lucky_residuals = max(blended - own, 0) * self.d2
        undrawn_weights = max(blended, own, pooled) * max(self.expected_d2 - self.d2, 0)
        return (lucky_residuals + undrawn_weights) / self.units**2
