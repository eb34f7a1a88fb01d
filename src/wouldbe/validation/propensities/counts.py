"""Observed and expected counts of the actions drawn, and the evidence that they differ.

Every test sums X = observed − expected over draws. Right probabilities give each X a mean of
at most zero whatever came before, so the tests hold for a logger that learns as it goes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from wouldbe.logs.chunk import Chunk
from wouldbe.util.arrays import Floats, Ints, at_action

MAX_HARMLESS_GAP = 0.02  # a relative gap that rounding leaves, and that a large log would prove
# Upper edges of the bands of probability, in thousandths. They mirror each other around a half.
_LOW_EDGES = np.array([1, 2, 5, 10, 20, 50, 100, 150, 200, 250, 300, 400])
EDGES = np.concatenate([_LOW_EDGES, [500], 1000 - _LOW_EDGES[::-1], [1000]])
BANDS, LOW_BANDS = len(EDGES), len(_LOW_EDGES) + 1
_BAND_OF = np.searchsorted(EDGES, np.arange(1001))


@dataclass(frozen=True)
class Counts:
    """Sums for a table of tests, usually groups of rows by actions."""

    observed: Floats
    expected: Floats
    squares: Floats  # ΣX²

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(self.arrays, other.arrays, strict=True)))

    def __getitem__(self, index: Any) -> "Counts":
        return Counts(*(each[index] for each in self.arrays))

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.observed, self.expected, self.squares

    @property
    def ratio(self) -> float:
        """Observed over expected, for a single test."""
        return float(self.observed / np.maximum(self.expected, 1e-300))

    def total(self) -> "Counts":
        return Counts(*(each.sum(axis=0) for each in self.arrays))

    def evidence(self, bound: float, excess: bool = True, shortfall: bool = False) -> Floats:
        """Returns −log₁₀ of each test's p-value, with Bonferroni's correction; b is `bound`.

        If X ≥ −b, then exp(λS − ψ(λ)V) is a supermartingale for S = ΣX and V = ΣX², however
        heavy the upper tail of X (Fan, Grama and Liu 2015). Its logarithm at the best λ is
        V (u − log(1 + u)) / b², where u = bS / V: about z² / 2 once counts are large.
        """
        gap = self.observed - self.expected
        gap = np.maximum(gap * excess, -gap * shortfall)
        gap = np.where(gap > MAX_HARMLESS_GAP * self.expected, gap, 0)
        scale = np.maximum(self.squares / bound**2, 1e-12)
        log_odds = gap / bound - scale * np.log1p(gap / bound / scale)
        tests = max(int(np.count_nonzero(self.expected)), 1) * (excess + shortfall)
        return np.asarray((log_odds - np.log(tests)) / np.log(10))


def p_value(evidence: float) -> float:
    """Evidence is −log₁₀ p, so that tests stay comparable where their p-values underflow."""
    return float(10 ** -np.maximum(evidence, 0.0))


@dataclass(frozen=True)
class Draws:
    """Rows whose actions were each drawn afresh. Its methods count them by a given group."""

    rows: Chunk
    propensity: Floats
    sample_weight: Floats
    inverse: Floats  # 1 / p, capped: an excess stays an excess, and one row cannot mask it
    actions: int

    @classmethod
    def of(cls, rows: Chunk, actions: int, log_rows: int) -> "Draws":
        assert rows.propensity is not None
        weight = np.ones(len(rows)) if rows.sample_weight is None else rows.sample_weight
        cap = max(np.sqrt(log_rows * actions), 2 * actions)
        return cls(rows, rows.propensity, weight, np.minimum(1 / rows.propensity, cap), actions)

    @property
    def choices(self) -> Any:
        return self.actions if self.rows.eligible is None else self.rows.eligible.sum(axis=1)

    def by_action(self, group: Ints, groups: int) -> Counts:
        """X = 1{a = k} − p_k; or, knowing only the chosen p, 1{a = k} / p − 1{k is allowed}."""
        rows, weight = self.rows, self.sample_weight
        if rows.logging is not None:
            table, drawn, cross = rows.logging, weight, weight * self.propensity
        else:
            allowed = np.ones((len(rows), 1)) if rows.eligible is None else rows.eligible
            table = allowed.astype(float)
            drawn, cross = weight * self.inverse, weight
        cell, shape = group * self.actions + rows.action, (groups, self.actions)
        expected = _grouped(table, group, groups, weight)
        squares = _grouped(table**2, group, groups, weight**2)
        squares = squares + _cells(cell, drawn * (drawn - 2 * cross), shape)
        return Counts(_cells(cell, drawn, shape), np.broadcast_to(expected, shape), squares)

    def by_band(self, group: Ints, groups: int) -> Counts:
        """X = 1{a = k} − p_k, over the actions k with p_k ≤ t, then those with p_k > 1 − t."""
        assert self.rows.logging is not None
        table, weight, shape = self.rows.logging, self.sample_weight, (groups, BANDS)
        cell = _band(table) + (group * BANDS)[:, None]
        drawn, mass = at_action(cell, self.rows.action), table * weight[:, None]
        cell, mass = cell.ravel("F"), mass.ravel("F")
        squares = _cells(drawn, weight**2 * (1 - 2 * self.propensity), shape)
        squares += _cells(cell, mass**2, shape)
        sums = np.array([_cells(drawn, weight, shape), _cells(cell, mass, shape), squares])
        return Counts(*np.concatenate(_tails(sums), axis=-1))

    def inverses(self, group: Ints, groups: int) -> Counts:
        """X = 1 / p − K: summed over the actions, the same test as `by_action`."""
        observed, expected = self.sample_weight * self.inverse, self.sample_weight * self.choices
        sums = observed, expected, (observed - expected) ** 2
        return Counts(*(_cells(group, each, (groups, 1)) for each in sums))

    def explorations(self, group: Ints, groups: int) -> Counts:
        """X = 1{p ≤ t} − 1{p > 1 − t} (1 − p) / p, for each edge t up to a half.

        A favourite drawn at p leaves 1 − p to the other actions, each of them then at most t.
        So its rows promise rows of exploration, however many actions share them.
        """
        p = self.propensity
        band = _band(p)
        mass = self.sample_weight * np.where(band < LOW_BANDS, 1, (1 - p) / p)
        cell, shape = group * BANDS + band, (groups, BANDS)
        low, high = _tails(np.array([_cells(cell, mass, shape), _cells(cell, mass**2, shape)]))
        return Counts(low[0], high[0], low[1] + high[1])

    def matches(self, guess: Floats, counted: NDArray[Any]) -> Counts:
        """X = g / p − 1, for a policy that gives the logged action probability g."""
        weight = self.sample_weight * counted
        observed = weight * guess * self.inverse
        return Counts(observed.sum(), weight.sum(), ((observed - weight) ** 2).sum())


def _band(probability: Floats) -> Ints:
    return _BAND_OF.take((probability * 1000 + 0.9999).astype(np.intp).T, mode="clip").T


def _tails(by_band: Floats) -> tuple[Floats, Floats]:
    """For each edge t up to a half, the sums over p ≤ t and over p > 1 − t."""
    low, high = by_band[..., :LOW_BANDS], by_band[..., ::-1][..., :LOW_BANDS]
    return low.cumsum(axis=-1), high.cumsum(axis=-1)


def _cells(cell: Ints, values: Floats, shape: tuple[int, int]) -> Floats:
    return np.asarray(np.bincount(cell, values, shape[0] * shape[1]), float).reshape(shape)


def _grouped(table: Floats, group: Ints, groups: int, weight: Floats) -> Floats:
    members = csc_array((weight, group, np.arange(len(group) + 1)), shape=(groups, len(group)))
    return np.asarray(members @ table)
