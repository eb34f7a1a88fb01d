"""Array types, and the row-wise operations that many modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Numbers = Any  # a float, or an array with one for each segment
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def ratio(top: Numbers, bottom: Numbers, otherwise: float = np.nan) -> Numbers:
    """top / bottom, and `otherwise` where that would divide by zero."""
    is_zero = bottom == 0
    return np.where(is_zero, otherwise, top / (bottom + is_zero))[()]


def row_dot(left: NDArray[Any], right: NDArray[Any]) -> Floats:
    """Σ_a left[i, a] right[i, a] for each row i."""
    product: Floats = np.einsum("ij,ij->i", left, right)
    return product


def at_action(table: NDArray[Any], action: Ints) -> NDArray[Any]:
    """table[i, action[i]] for each row i."""
    picked: NDArray[Any] = table[np.arange(len(action)), action]
    return picked


def rows_of(table: NDArray[Any], rows: Any) -> NDArray[Any]:
    """table[rows], several times faster for a table that is stored by column."""
    if isinstance(rows, slice) or not table.flags.f_contiguous:
        return np.asarray(table[rows])
    return table.T.take(np.flatnonzero(rows) if rows.dtype == bool else rows, axis=1).T


def places_in(known: Any, values: Any) -> Any:
    """Each value's place in a pandas Index that threads may share, or −1.

    It looks in a copy, since an Index builds its hash table on first use, and without a lock.
    """
    return known.copy(deep=True).get_indexer(values)


def day_of(time: NDArray[np.datetime64]) -> Ints:
    """Days since 1970. NumPy's own cast goes through the calendar, and is far slower."""
    return time.astype("datetime64[us]", copy=False).view(np.int64) // 86_400_000_000


def scrambled(row_index: Ints) -> Ints:
    """Hashes row indices, for an order that owes nothing to how the log was sorted."""
    mixed = row_index.astype(np.uint64) * GOLDEN
    return np.asarray((mixed ^ (mixed >> np.uint64(29))) * GOLDEN)


def renumber(runs: Ints | None) -> Ints | None:
    """Numbers the runs of equal values 0, 1, …"""
    return None if runs is None else np.cumsum(np.diff(runs, prepend=runs[:1]) != 0)


def factorized(keys: Ints) -> tuple[Ints, Ints]:
    """Numbers the distinct keys from 0: gives each row's number, and each number's key."""
    if keys.max(initial=0) > 4 * len(keys):  # too sparse to count
        return np.unique(keys, return_inverse=True)[::-1]
    is_held = np.bincount(keys) > 0
    return (is_held.cumsum() - 1)[keys], np.flatnonzero(is_held)
