"""The bar that each of several correlated estimates must clear."""

import numpy as np
from scipy.special import ndtri

from wouldbe.util.arrays import Floats

DRAWS = 4_000


def tail_for_each(tail: float, covariance: Floats) -> float:
    """The chance of error that each estimate may spend, so that any errs with chance `tail`.

    For m normal estimates, P(any exceeds the bar) = m p E[1 / S], where p is each one's chance
    and S the number that exceed it, given that one picked at random does (Owen, Maximov and
    Chertkov, 2019). That holds for tails too small for plain simulation to see.
    """
    if (size := len(covariance)) < 2 or not (np.diag(covariance) > 0).all():
        return tail / max(size, 1)
    errors = np.sqrt(np.diag(covariance))
    # Clipping mends a matrix that was put together from pairs on different rows.
    variances, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    root = axes * np.sqrt(variances.clip(0))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    rng, first = np.random.default_rng(0), np.arange(DRAWS) % size
    free, quantile = rng.standard_normal((DRAWS, size)) @ root.T, 1 - rng.random(DRAWS)
    along, each = (root @ root.T)[first], tail / size
    for _ in range(3):
        shift = -ndtri(each * quantile) - free[np.arange(DRAWS), first]
        exceeding = (free + along * shift[:, None] >= -ndtri(each) - 1e-9).sum(axis=1)
        each = tail / size / float(np.mean(1 / exceeding))
    return each


def verdict_tail(confidence: float, candidates: int) -> float:
    """The chance of error that one of so many unrelated candidates may spend at its first look.

    A single candidate uses the end of its ordinary two-sided interval.
    """
    return (1 - confidence) / 2 / max(candidates, 1)
