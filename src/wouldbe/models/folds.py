"""Splits of the log. They come from each cluster's stable hash, so no cluster spans two."""

from typing import NamedTuple

import numpy as np

from wouldbe.util.arrays import Bools, Floats, Ints

DIAGNOSTIC_ROWS, DIAGNOSTIC_CELLS = 20_000, 600_000


def diagnostic_rows(actions: int) -> int:
    """The size of the sample that serves tuning, diagnostic models and sensitivity analyses."""
    return min(DIAGNOSTIC_ROWS, max(DIAGNOSTIC_CELLS // actions, 1_000))


# The training sample is the rows with the smallest hashes, so the splits use later digits.
def fold_of(split_hash: Floats, folds: int) -> Ints:
    return ((split_hash * 2**30).astype(np.uint32) % folds).astype(np.intp)


class TrainingSplit(NamedTuple):
    """A share of the rows up to some hash. A policy is fitted on them, and never judged on them."""

    last_hash: float
    share: float

    def holds(self, split_hash: Floats) -> Bools:
        return np.asarray((split_hash <= self.last_hash) & (split_hash * 2**23 % 1 < self.share))
