"""The one reducer: every estimate and standard error in the product comes through `measure`.

    value     = Σ_k N_k / D_k                          N, D: totals over the whole log
    influence = Σ_k (num_k − den_k N_k / D_k) / D_k    for each row
    variance  = G / (G − 1) Σ_g P_g²                   P: influence summed in each of G clusters

A first pass over the chunks adds up the totals, and a second the powers of P.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from wouldbe.inference.quantities import Gradient, Quantity
from wouldbe.inference.terms import Terms, Totals
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.merging import Sums, merge
from wouldbe.util.threads import in_threads


class Summands(NamedTuple):
    """One series on one chunk. Series that meet in a quantity must cover the same rows."""

    terms: Terms
    sample_weight: Floats | None = None
    cluster: Ints | None = None  # 0, 1, …; by default each row is its own


class Part(Protocol):
    def summands(self, key: Any) -> Summands: ...


@dataclass(frozen=True)
class Measurement:
    """A value, and the sums of the powers of its clusters' influence."""

    value: float
    clusters: float = 0
    squares: float = np.nan
    cubes: float = np.nan
    fourths: float = np.nan

    @property
    def se(self) -> float:
        if self.clusters < 2:
            return np.nan
        return float(np.sqrt(self.squares * self.clusters / (self.clusters - 1)))


def measure(
    parts: Sequence[Callable[[], Part]],
    quantities: Iterable[Quantity],
    values_only: Iterable[Quantity] = (),
) -> dict[Quantity, Measurement]:
    """Each of `parts` loads one chunk. No cluster may span two."""
    quantities, values_only = dict.fromkeys(quantities), list(values_only)
    keys = dict.fromkeys(key for each in (*quantities, *values_only) for key in each.series())
    totals = _fold(parts, lambda part: _totals(part, keys))
    values = {key: sum(term.value for term in terms.values()) for key, terms in totals.items()}
    lines = {quantity: quantity.linearise(values) for quantity in quantities}
    gradients = dict(enumerate(gradient for _, gradient in lines.values()))
    powers = _fold(parts, lambda part: _powers(part, totals, gradients))
    return {each: Measurement(each.linearise(values)[0]) for each in values_only} | {
        quantity: Measurement(value, *powers[index])
        for index, (quantity, (value, _)) in enumerate(lines.items())
    }


def tally_influence(
    parts: Sequence[Callable[[], Part]],
    quantities: Iterable[Quantity],
    tally: Callable[[Any, Quantity, Floats], Sums],
) -> dict[Quantity, Sums]:
    """Adds up what `tally` makes of each chunk's influence by row, for groups that span chunks."""
    quantities = dict.fromkeys(quantities)
    keys = dict.fromkeys(key for each in quantities for key in each.series())
    totals = _fold(parts, lambda part: _totals(part, keys))
    values = {key: sum(term.value for term in terms.values()) for key, terms in totals.items()}
    gradients = {quantity: quantity.linearise(values)[1] for quantity in quantities}

    def of(part: Part) -> dict[Quantity, Sums]:
        rows = lru_cache(maxsize=32)(lambda key: _row_influence(part.summands(key), totals[key]))
        return {
            quantity: tally(
                part, quantity, reduce(np.add, (by * rows(k) for k, by in each.items()))
            )
            for quantity, each in gradients.items()
        }

    return _fold(parts, of)


def _row_influence(summands: Summands, totals: Mapping[int, Totals]) -> Floats:
    terms = enumerate(summands.terms)
    rows: Floats = reduce(np.add, (term.influence(totals[k]) for k, term in terms))
    return rows if summands.sample_weight is None else rows * summands.sample_weight


def _fold(parts: Sequence[Callable[[], Part]], tally: Callable[[Part], Sums]) -> Sums:
    def tally_quietly(load: Callable[[], Part]) -> Sums:
        with np.errstate(all="ignore"):  # what is not finite is reported as null, with a reason
            return tally(load())

    return reduce(merge, in_threads(tally_quietly, parts))


def _totals(part: Part, keys: Collection[Hashable]) -> dict[Hashable, dict[int, Totals]]:
    def of(summands: Summands) -> dict[int, Totals]:
        return dict(enumerate(term.totals(summands.sample_weight) for term in summands.terms))

    return {key: of(part.summands(key)) for key in keys}


def _powers(
    part: Part, totals: Mapping[Hashable, Mapping[int, Totals]], gradients: Mapping[int, Gradient]
) -> dict[int, Floats]:
    @lru_cache(maxsize=32)
    def influence(key: Hashable) -> Floats:
        summands = part.summands(key)
        rows, cluster = _row_influence(summands, totals[key]), summands.cluster
        return rows if cluster is None else np.asarray(np.bincount(cluster, rows), float)

    def of(gradient: Gradient) -> Floats:
        scaled = (influence(k) if by == 1 else by * influence(k) for k, by in gradient.items())
        first = reduce(np.add, scaled)
        second = first * first
        cubes, fourths = np.einsum("i,i", second, first), np.einsum("i,i", second, second)
        return np.array([len(first), second.sum(), cubes, fourths])

    return {index: of(gradient) for index, gradient in gradients.items()}
