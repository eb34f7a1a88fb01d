"""Features as a numeric matrix. Saved policies name these classes and their attributes."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from wouldbe.util.arrays import Floats, rows_of

MAX_LEVELS = 24  # of one text feature; rarer ones are pooled in the linear models
MAX_BENT = 32  # numeric features that get a piecewise-linear shape
KNOTS = (1 / 3, 2 / 3)
LONG_TAIL = 0.001  # of a feature's variance, which clipping its outer thousandth would lose
WILD = 3  # a value so many times as far from the mean as the next is no part of the tail
Encoded = tuple[Floats, list[Any], Iterator[Floats]]  # for trees; plain columns; hinges, on demand


class Inputs(NamedTuple):
    linear: Floats  # a one, standardised numbers, indicators, then hinges; no nulls
    raw: Floats  # for trees: numbers with NaN, and each text value's rank by frequency

    def take(self, rows: Any) -> "Inputs":
        return Inputs(*(rows_of(table, rows) for table in self))


@dataclass(frozen=True)
class _Number:
    centre: float
    scale: float
    limits: tuple[float, float]  # so that one wild value cannot steer a linear model
    has_gaps: bool
    knots: tuple[float, ...]

    @classmethod
    def fit(cls, column: pd.Series) -> "_Number":
        values = column.to_numpy(float)
        known = values[np.isfinite(values)]
        if not len(known):
            return cls(0, 1, (0, 0), False, ())
        low, *knots, high = np.quantile(known[:20_000], (0.001, *KNOTS, 0.999))
        if low == high:  # a rare flag
            low, high = known.min(), known.max()
        kept = known.clip(low, high)
        centre, scale = kept.mean(), kept.std() or 1.0
        least, most = (_limit(known, centre, scale, edge) for edge in (low, high))
        # A long tail gets a slope of its own, so that it does not steer the rest.
        inner = tuple(sorted({knot for knot in (low, *knots, high) if least < knot < most}))
        return cls(centre, scale, (least, most), len(known) < len(values), inner)

    def encode(self, column: pd.Series) -> Encoded:
        raw = column.to_numpy(float, na_value=np.nan)
        nulls = ~np.isfinite(raw)
        scaled = (raw.clip(*self.limits) - self.centre) / self.scale
        scaled[nulls] = 0
        hinges = (np.maximum(scaled - (knot - self.centre) / self.scale, 0) for knot in self.knots)
        return raw, [scaled, nulls] if self.has_gaps else [scaled], hinges


def _limit(values: Floats, centre: float, scale: float, edge: float) -> float:
    """The edge itself or, for a long tail such as past spend has, where values become wild."""
    if not (reach := edge - centre):
        return edge
    distances = (values - centre) / reach
    outer = np.r_[1, np.sort(distances[distances > 1])]
    tail = outer[np.r_[True, np.logical_and.accumulate(outer[1:] < WILD * outer[:-1])]]
    lost = np.sum(((tail - 1) * reach / scale) ** 2) / len(values)
    return float(centre + WILD * tail[-1] * reach) if lost > LONG_TAIL else edge


@dataclass(frozen=True)
class _Text:
    levels: pd.Index  # commonest first

    @classmethod
    def fit(cls, column: pd.Series) -> "_Text":
        counts = column.value_counts().rename(str).sort_index()
        return cls(counts[counts > 0].sort_values(ascending=False, kind="stable").index[:250])

    def encode(self, column: pd.Series) -> Encoded:
        labels = column.astype("category").cat
        ranks = np.append(self.levels.get_indexer(labels.categories.map(str)), -1)
        rank = ranks[labels.codes.to_numpy()]
        indicators = [rank == level for level in range(min(len(self.levels), MAX_LEVELS))]
        return np.where(rank < 0, np.nan, rank), indicators, iter(())


class Encoder:
    """Encodes features. It sees no action and no outcome, so one serves every fold."""

    def __init__(self, features: pd.DataFrame) -> None:
        self.columns: dict[str, _Number | _Text] = {
            name: (_Number if pd.api.types.is_numeric_dtype(column) else _Text).fit(column)
            for name, column in features.items()
        }
        self.is_text = [isinstance(column, _Text) for column in self.columns.values()]
        self.straight = 1 + sum(len(plain) for _, plain, _ in self._encode(features[:1]))

    def __call__(self, features: pd.DataFrame) -> Inputs:
        """Fills its tables a feature at a time, so that no column is held twice."""
        knots = sum(len(each.knots) for each in self.columns.values() if isinstance(each, _Number))
        linear = np.empty((self.straight + min(knots, MAX_BENT * len(KNOTS)), len(features)))
        raw = np.empty((len(self.columns), len(features)))
        linear[0], straight, bent = 1, 1, self.straight
        for place, (values, plain, hinges) in enumerate(self._encode(features)):
            raw[place] = values
            for column in plain:
                linear[straight], straight = column, straight + 1
            for column in islice(hinges, len(linear) - bent):
                linear[bent], bent = column, bent + 1
        return Inputs(linear.T, raw.T)

    def with_levels(self, rename: Callable[[str], str], limit: int | None) -> Self:
        """Returns a copy that knows each text feature's commonest values, under other names."""
        encoder = copy.copy(self)
        encoder.columns = self.columns | {
            name: _Text(pd.Index([rename(level) for level in column.levels[:limit]]))
            for name, column in self.columns.items()
            if isinstance(column, _Text)
        }
        return encoder

    def _encode(self, features: pd.DataFrame) -> Iterator[Encoded]:
        return (column.encode(features[name]) for name, column in self.columns.items())
