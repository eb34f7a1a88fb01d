"""Each user's rows in the order of time, and sums over the rows that came before."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wouldbe.util.arrays import Bools, Floats, Ints, scrambled


def in_time_order(user: Ints, time: Any, row_index: Ints) -> Ints:
    """By user and any time. Ties are shuffled, since a file may be sorted by anything."""
    moment = 0 if time is None else np.unique(time.view(np.int64), return_inverse=True)[1]
    key = (user * len(user) + moment).astype(np.uint64)  # one key sorts far faster than three
    used = np.uint64(int(key.max(initial=1)).bit_length())
    return np.argsort(key << np.uint64(64) - used | scrambled(row_index) >> used)


@dataclass(frozen=True)
class Visits:
    """Sorts once, so that each sum takes one pass. But for `order`, the arrays are by row."""

    order: Ints
    start: Ints  # where the user's rows begin in that order
    stop: Ints  # and where those of the row's own time end
    previous: Ints  # the user's row before, or −1

    @classmethod
    def of(cls, user: Ints, time: Any, row_index: Ints) -> Self:
        order = in_time_order(user, time, row_index)
        is_first = _changes(user[order])
        is_new_time = is_first | _changes(time[order])
        start, stop, previous = np.empty((3, len(order)), np.intp)
        start[order] = np.flatnonzero(is_first)[is_first.cumsum() - 1]
        stop[order] = np.append(np.flatnonzero(is_new_time), len(order))[is_new_time.cumsum()]
        previous[order] = np.where(is_first, -1, np.roll(order, 1))
        return cls(order, start, stop, previous)

    def earlier(self, values: Floats) -> Floats:
        """Any row of the same time may have come first, or been shown alongside, so it counts."""
        running = np.append(0, values[self.order].cumsum())
        sums = running[self.stop] - running[self.start] - values
        return np.asarray(sums * (self.stop - self.start > 1))  # exactly 0 on a first row

    def last(self, values: Floats) -> Floats:
        """The value of the user's row before, or 0."""
        return np.asarray(np.append(values, 0)[self.previous])

    @property
    def is_first(self) -> Bools:
        return self.previous < 0

    @property
    def is_last(self) -> Bools:
        return np.bincount(self.previous + 1, minlength=len(self.order) + 1)[1:] == 0


def of_others(user: Ints, values: Floats) -> Floats:
    """The sum over the same user's other rows."""
    return np.asarray(np.bincount(user, values)[user] - values)


def _changes(keys: Any) -> Bools:
    changes = np.ones(len(keys), bool)
    changes[1:] = keys[1:] != keys[:-1]
    return changes
