"""Array types, and the row-wise operations that many modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def row_dot(left: NDArray[Any], right: NDArray[Any]) -> Floats:
    """Σ_a left[i, a] right[i, a] for each row i."""
    product: Floats = np.einsum("ij,ij->i", left, right)
    return product


def at_action(table: NDArray[Any], action: Ints) -> NDArray[Any]:
    """table[i, action[i]] for each row i."""
    picked: NDArray[Any] = table[np.arange(len(action)), action]
    return picked


def renumber(runs: Ints | None) -> Ints | None:
    """Numbers the runs of equal values 0, 1, …"""
    return None if runs is None else np.cumsum(np.diff(runs, prepend=runs[:1]) != 0)
