"""An action drawn once for a user and repeated on their rows is one draw, not many."""

import numpy as np

from wouldbe.inference.visits import in_time_order
from wouldbe.logs.chunk import Chunk
from wouldbe.util.arrays import Bools, Floats, Ints

MIN_REPEAT_Z = 2  # a false alarm costs the audit only some rows
MIN_PROPENSITY = 0.05


def repeats_actions(sample: Chunk) -> bool:
    """Whether a cluster's next row keeps its action more often than fresh draws would.

    The steps of an episode or slate must be fresh draws, since their weights multiply.
    """
    if sample.cluster is None or sample.unit is not None or sample.propensity is None:
        return False
    order, is_first = _in_time_order(sample)
    later, earlier = order[~is_first], order[np.flatnonzero(~is_first) - 1]
    if (kept := sample.action[later] == sample.action[earlier]).all():
        return True
    # Under fresh draws 1{kept} / p has mean at most one; so has it with p raised. Wrong
    # propensities lift that mean, but as much for the action of any other row.
    p = np.maximum(sample.propensity[later], MIN_PROPENSITY)
    _, action, counts = np.unique(sample.action, return_inverse=True, return_counts=True)
    by_chance = np.mean(counts[action[later]] / len(action) / p)
    gaps = kept / p - max(by_chance, 1)
    return bool(gaps.sum() > MIN_REPEAT_Z * np.sqrt(np.sum(gaps**2)))


def draw_shares(chunk: Chunk) -> Floats | None:
    """Each row's share of a draw, where one served its whole cluster; otherwise None."""
    if chunk.cluster is None or not repeats_actions(chunk):
        return None
    return 1 / np.bincount(chunk.cluster)[chunk.cluster]


def first_rows(chunk: Chunk) -> Ints:
    """One row of each cluster: the earliest, since the action may decide who comes back."""
    if chunk.cluster is None:
        return np.arange(len(chunk))
    order, is_first = _in_time_order(chunk)
    return order[is_first]


def _in_time_order(chunk: Chunk) -> tuple[Ints, Bools]:
    assert chunk.cluster is not None
    order = in_time_order(chunk.cluster, chunk.time, chunk.row_index)
    return order, np.diff(chunk.cluster, prepend=-1) != 0
