"""Where the logger could go, and how much of a policy lies elsewhere."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wouldbe.logs.chunk import Chunk
from wouldbe.policies.choices import Choice
from wouldbe.util.arrays import Bools, Floats, Ints, row_dot

MAX_UNSUPPORTED = 0.01  # of a policy's mass; above it, only bounds are given
CERTAIN = 1 - 1e-9
BEYOND_CHANCE = 20  # draws expected in a period that had none
MAX_EXAMPLES = 3


@dataclass(frozen=True)
class Logger:
    """What is known of the logging policy on one chunk."""

    propensity: Floats
    table: Floats | None
    closed: Bools | None  # rows by actions: those it could not take
    least: float  # a probability below one in the log's size is no rarer, as far as it can tell
    guess: Floats | None = None  # a model of the table; it only ever widens intervals

    @property
    def design(self) -> Floats | None:
        return self.guess if self.table is None else self.table

    @cached_property
    def inverse(self) -> Floats | None:
        if self.design is None:
            return None
        inverse = 1 / np.maximum(self.design, self.least)
        return inverse if self.closed is None else inverse * ~self.closed

    def unsupported(self, choice: Choice) -> Floats | None:
        """The policy's mass, row by row, on actions that the logger could not take."""
        masses = list(choice.novel.values())
        if choice.table is None:
            masses.append(np.where(self.propensity >= CERTAIN, 1 - choice.logged, 0))
        elif self.closed is not None:
            masses.append(row_dot(choice.table, self.closed))
        mass: Floats | None = np.sum(masses, axis=0) if masses else None
        return mass if mass is not None and mass.any() else None


@dataclass(frozen=True)
class Support:
    """What the whole log shows of the logger."""

    never: Bools  # by action
    absences: Mapping[int, Bools] = field(default_factory=dict)  # by day, then action
    is_uniform: bool = False

    def table(self, chunk: Chunk) -> Floats | None:
        """The logging distribution, where it is logged or follows from what is."""
        if chunk.logging is not None or chunk.propensity is None:
            return chunk.logging
        chosen = chunk.propensity[:, None]
        if self.is_uniform:
            return chosen * (np.ones_like(self.never) if chunk.eligible is None else chunk.eligible)
        if len(self.never) == 2:
            return np.where(chunk.action[:, None] == np.arange(2), chosen, 1 - chosen)
        return None

    def closed(self, chunk: Chunk) -> Bools | None:
        """Rows by actions: true where the logger could not take that action. None if nowhere."""
        closed = np.tile(self.never[:, None], len(chunk)).T
        if chunk.logging is not None:
            closed |= chunk.logging <= 0
        elif chunk.propensity is not None and chunk.propensity.max() >= CERTAIN:
            closed |= (chunk.propensity >= CERTAIN)[:, None]
        if chunk.eligible is not None:
            closed |= ~chunk.eligible
        if self.absences:
            days, index = np.unique(chunk.day, return_inverse=True)
            closed |= np.array([self.absences.get(day, self.never) for day in days])[index]
        if not closed.any():
            return None
        closed[np.arange(len(chunk)), chunk.action] = False
        return closed


def find_absences(counts: Mapping[int, Floats]) -> dict[int, Bools]:
    """Runs of days without some action, too long for the days on either side to explain."""
    days = sorted(counts)
    table = np.array([counts[day] for day in days])
    rows, absent = table.sum(axis=1), np.zeros(table.shape, bool)
    for action in np.flatnonzero(table.any(axis=0) & ~table.all(axis=0)):
        drawn = table[:, action]
        edges = np.flatnonzero(np.diff(drawn == 0, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            # A week on each side, since an action is often added or retired partway through a day.
            sides = slice(max(start - 7, 0), start), slice(stop, stop + 7)
            rates = [max(drawn[s].sum() - 2, 0) / rows[s].sum() for s in sides if rows[s].sum()]
            absent[start:stop, action] = min(rates) * rows[start:stop].sum() > BEYOND_CHANCE
    return {day: absent[index] for index, day in enumerate(days) if absent[index].any()}


@dataclass(frozen=True)
class Gaps:
    """A policy's unsupported mass by action, and the first rows that hold some."""

    by_action: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    row_indices: tuple[int, ...] = ()

    @classmethod
    def of(cls, choice: Choice, closed: Bools | None, actions: list[str], chunk: Chunk) -> "Gaps":
        masses = dict(choice.novel)
        if choice.table is not None and closed is not None:
            lost = choice.table * closed
            masses |= {actions[a]: lost[:, a] for a in np.flatnonzero(lost.any(axis=0))}
        weight = 1 if chunk.sample_weight is None else chunk.sample_weight
        row_indices: Ints = chunk.row_index[np.flatnonzero(sum(masses.values()))]
        by_action = Counter({label: np.sum(mass * weight) for label, mass in masses.items()})
        return cls(by_action, len(row_indices), tuple(np.sort(row_indices)[:MAX_EXAMPLES].tolist()))

    def __add__(self, other: "Gaps") -> "Gaps":
        row_indices = tuple(sorted(self.row_indices + other.row_indices)[:MAX_EXAMPLES])
        return Gaps(self.by_action + other.by_action, self.rows + other.rows, row_indices)
