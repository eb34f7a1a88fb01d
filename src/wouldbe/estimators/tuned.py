"""Estimators that trade a little bias for variance, and how each one's threshold is chosen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wouldbe.estimators.scores import Estimator, Scores
from wouldbe.inference.terms import Ratio
from wouldbe.util.arrays import Floats


def switch_dr(s: Scores, limit: float) -> list[Ratio]:
    """DR up to a weight, and the model alone above it (Wang, Agarwal and Dudík, 2017)."""
    return [Ratio(s.v_hat + s.weight * (s.weight <= limit) * s.residual)]


def shrunk_dr(s: Scores, strength: float) -> list[Ratio]:
    """DR with weights λw / (w² + λ) (Su, Dimakopoulou, Krishnamurthy and Dudík, 2020)."""
    return [Ratio(s.v_hat + strength * s.weight / (s.weight**2 + (strength or 1)) * s.residual)]


def subgaussian_ips(s: Scores, strength: float) -> list[Ratio]:
    """IPS with weights w / (1 − λ + λw) (Metelli, Russo and Restelli, 2021)."""
    return [Ratio(_harmonic(s.weight, strength) * s.reward)]


def subgaussian_dr(s: Scores, strength: float) -> list[Ratio]:
    """DR with those weights."""
    return [Ratio(s.v_hat + _harmonic(s.weight, strength) * s.residual)]


def beta_ips(s: Scores, offset: float) -> list[Ratio]:
    """β + E[w (r − β)] (Gupta, Jeunen, Oosterhuis and de Rijke, 2024)."""
    return [Ratio(offset + s.weight * (s.reward - offset))]


def _harmonic(weight: Floats, strength: float) -> Floats:
    return weight / (1 - strength + strength * weight)


@dataclass(frozen=True)
class LeastError:
    """Picks the threshold with the least squared shift from the unbiased one, plus variance.

    The grid is made from the weights, so the choice does not depend on the reward's units.
    """

    terms: Callable[[Scores, float], list[Ratio]]
    threshold_at: Callable[[float], float]  # that starts to bite at a given weight

    def __call__(self, sample: Scores, sample_weight: Floats | None, share: float) -> float:
        largest = max(sample.weight.max(), 2.0)
        grid = [self.threshold_at(w) for w in (1e6 * largest, *np.geomspace(largest, 1, 7))]
        scores = np.array([self.terms(sample, each)[0].numerator for each in grid])
        means = np.average(scores, axis=1, weights=sample_weight)
        errors = (means - means[0]) ** 2 + scores.var(axis=1) / scores.shape[1] * share
        return float(grid[int(np.argmax(errors <= errors.min() * (1 + 1e-9)))])


def least_variance_baseline(sample: Scores, sample_weight: Floats | None, share: float) -> float:
    """β = Cov(w r, w) / Var(w)."""
    centred = sample.weight - np.average(sample.weight, weights=sample_weight)
    spread = np.average(centred**2, weights=sample_weight)
    together = np.average(centred * sample.weight * sample.reward, weights=sample_weight)
    return float(together / spread) if spread > 1e-12 else 0.0


ESTIMATORS = {
    "switch_dr": Estimator(
        switch_dr,
        "DR, leaving rows above a tuned weight to the model.",
        ("model",),
        LeastError(switch_dr, lambda weight: weight),
    ),
    "shrunk_dr": Estimator(
        shrunk_dr,
        "DR with large weights smoothly shrunk.",
        ("model",),
        LeastError(shrunk_dr, lambda weight: 10 * weight**2),
    ),
    "subgaussian_ips": Estimator(
        subgaussian_ips,
        "IPS with weights drawn toward one, for lighter tails.",
        threshold=LeastError(subgaussian_ips, lambda weight: 0.1 / weight),
        threshold_is="share",
    ),
    "subgaussian_dr": Estimator(
        subgaussian_dr,
        "DR with weights drawn toward one, for lighter tails.",
        ("model",),
        LeastError(subgaussian_dr, lambda weight: 0.1 / weight),
        threshold_is="share",
    ),
    "beta_ips": Estimator(
        beta_ips,
        "IPS on rewards less the constant that minimises its variance.",
        threshold=least_variance_baseline,
        threshold_is="offset",
    ),
}
