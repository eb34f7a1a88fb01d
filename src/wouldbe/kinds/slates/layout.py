"""What the whole log shows of how its slates were put together."""

from dataclasses import dataclass

import numpy as np

from wouldbe.errors import DataError
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.support import MIN_MISSED_DRAWS
from wouldbe.util.arrays import Bools, Floats, Ints
from wouldbe.util.wording import count


@dataclass(frozen=True)
class Layout:
    counts: Floats  # positions by items
    is_distinct: bool  # whether the logger keeps an item from appearing twice in a slate
    has_paths: bool  # whether the log gives each item's probability given those above it

    @classmethod
    def of(cls, log: Log) -> "Layout":
        items = len(log.actions)
        counts, repeats, promised = np.zeros((0, items)), 0, 0.0
        for chunk in log.chunks():
            step = chunk.steps
            longest = max(len(counts), int(step.max()) + 1)
            cells = np.bincount(step * items + chunk.action, minlength=longest * items)
            counts = np.pad(counts, ((0, longest - len(counts)), (0, 0))) + cells.reshape(-1, items)
            above = items_above(chunk, items)
            repeats += int(above[np.arange(len(chunk)), chunk.action].sum())
            promised += 0 if chunk.logging is None else float(chunk.logging.sum(where=above))
        if not repeats and promised > MIN_MISSED_DRAWS:
            raise DataError.of(
                "logging_distribution",
                f"By columns.logging_probs about {count(round(promised), 'row')} would repeat an "
                "item above them in their slate, and none does. Give each position's "
                "probabilities given the items above it: 0 for those, and the rest rescaled.",
            )
        columns = log.config.columns
        has_paths = bool(columns.propensity or columns.logging_probs or len(counts) == 1)
        return cls(counts, not repeats and not promised, has_paths)

    @property
    def longest(self) -> int:
        return len(self.counts)

    @property
    def rows_by_position(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    @property
    def absent(self) -> Bools:
        """Positions by items: never shown there, though often enough elsewhere."""
        expected = np.outer(self.rows_by_position, self.counts.sum(axis=0)) / self.counts.sum()
        return np.asarray((self.counts == 0) & (expected > MIN_MISSED_DRAWS))

    @property
    def is_ranking(self) -> bool:
        """Whether positions compete for the same items, so that each depends on those above."""
        return self.is_distinct and bool(np.count_nonzero(self.counts, axis=0).max() > 1)


def positions_below(chunk: Chunk) -> Ints:
    assert chunk.unit is not None
    return np.asarray(np.bincount(chunk.unit)[chunk.unit] - 1 - chunk.steps)


def items_above(chunk: Chunk, items: int) -> Bools:
    shown = np.zeros((len(chunk), items), bool)
    shown[np.arange(len(chunk)), chunk.action] = True
    return any_above(chunk.steps, shown)


def any_above(step: Ints, table: Bools) -> Bools:
    """For each row and column, whether the table is true on an earlier row of the same slate."""
    above = np.zeros(table.shape, bool)
    for position in range(1, int(step.max()) + 1):
        rows = np.flatnonzero(step == position)
        above[rows] = above[rows - 1] | table[rows - 1]
    return above
