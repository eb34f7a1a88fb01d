"""Ridge regression from the normal equations, for a whole grid of penalties at once."""

from typing import Any

import numpy as np

from wouldbe.util.arrays import Floats


def ridge_path(gram: Floats, moment: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """For each penalty λ, the coefficients (XᵀX + λI)⁻¹ Xᵀy and their degrees of freedom."""
    spectrum, axes = np.linalg.eigh(gram)
    inverses = 1 / (spectrum.clip(0) + penalties[:, None])
    return (axes.T @ moment * inverses) @ axes.T, inverses @ spectrum


def gcv(squared_error: Any, rows: int, freedom: Any) -> Any:
    """Generalised cross-validation's score, RSS / (n − df)² (Golub, Heath and Wahba, 1979)."""
    return squared_error / np.maximum(rows - freedom, 1e-9) ** 2


def fit_ridge(
    design: Floats, target: Floats, weight: Floats, penalties: Floats, inflation: float = 1.0
) -> Floats:
    """The coefficients with the best GCV score. `inflation` scales the degrees of freedom."""
    weighted = design.T * weight
    gram, moment = weighted @ design, weighted @ target
    path, freedom = ridge_path(gram, moment, penalties)
    errors = weight @ target**2 - 2 * path @ moment + np.sum(path @ gram * path, axis=1)
    return np.asarray(path[np.argmin(gcv(errors, len(target), inflation * freedom))])
