"""The winner's curse: the best-looking of several estimates is, on average, too good."""

import numpy as np

from wouldbe.util.arrays import Floats

DRAWS = 4_000


def optimism(estimates: Floats, covariance: Floats, seed: int) -> float:
    """How far the largest estimate is expected to exceed its own truth.

    A parametric bootstrap. The truths lie closer together than their estimates do, so it starts
    from estimates shrunk toward their mean until their spread is what noise does not explain.
    """
    centring = np.eye(len(estimates)) - 1 / len(estimates)
    deviations = centring @ estimates
    spread, noise = deviations @ deviations, np.trace(centring @ covariance)
    truths = deviations * np.sqrt(max(1 - noise / spread, 0)) if spread else deviations
    variances, axes = np.linalg.eigh(covariance)
    half = np.random.default_rng(seed).standard_normal((DRAWS // 2, len(estimates)))
    errors = np.vstack([half, -half]) * np.sqrt(variances.clip(0)) @ axes.T
    best = estimates.argmax()
    wins = (truths + errors).argmax(axis=1) == best  # a noisier rival's luck is not its own
    return max(float(errors[wins, best].sum() / max(wins.sum(), 1)), 0.0)
