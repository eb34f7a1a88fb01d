"""Features as a numeric matrix. Saved policies name these classes and their attributes."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from wouldbe.util.arrays import Floats, places_in, rows_of

MAX_LEVELS = 24  # of one text feature; rarer ones are pooled in the linear models
MAX_BENT = 32  # numeric features that get a piecewise-linear shape
KNOTS = (1 / 3, 2 / 3)
OUTER = 0.001  # the share of a feature's values that is clipped at each end
LONG_TAIL = 0.001  # unless that would lose this share of its variance
WILD = 10  # a value so many times as far from the median as the next is a code, such as 9999
MAX_KEYED = 32
Encoded = tuple[Floats, list[Any], Iterator[Floats]]  # for trees; plain columns; hinges, on demand


class Inputs(NamedTuple):
    linear: Floats  # a one, standardised numbers, indicators, then hinges; no nulls
    raw: Floats  # for trees: numbers with NaN, and each text value's rank by frequency
    keys: Floats  # a number for each value, of the features that have many values that recur

    def take(self, rows: Any) -> "Inputs":
        return Inputs(*(rows_of(table, rows) for table in self))

    def only(self, names: Collection[str]) -> "Inputs":
        """With no columns in the other tables, which then cost nothing to copy."""
        return self._replace(**{k: v[:, :0] for k, v in self._asdict().items() if k not in names})


@dataclass(frozen=True)
class _Number:
    centre: float
    scale: float
    limits: tuple[float, float]  # so that one wild value cannot steer a linear model
    has_gaps: bool
    knots: tuple[float, ...]
    sound: tuple[float, float] = (-np.inf, np.inf)  # what is not inside counts as a gap

    @classmethod
    def fit(cls, column: pd.Series) -> "_Number":
        values = column.to_numpy(float)
        known = values[np.isfinite(values)]
        if not len(known):
            return cls(0, 1, (0, 0), False, ())
        lower, median, upper = np.quantile(known[:20_000], (0.02, 0.5, 0.98))
        sound = -_wild_from(-known, -median, -lower), _wild_from(known, median, upper)
        known = known[(sound[0] < known) & (known < sound[1])]
        low, *knots, high = np.quantile(known[:20_000], (OUTER, *KNOTS, 1 - OUTER))
        if low == high:  # a rare flag
            low, high = known.min(), known.max()
        kept = known.clip(low, high)
        scale = kept.std() or 1.0
        # A long tail, such as past spend has, is followed with a slope of its own.
        lost = [np.mean(np.square((side * (known - kept)).clip(0) / scale)) for side in (-1, 1)]
        least, most = np.where(np.greater(lost, LONG_TAIL), sound, (low, high))
        inner = tuple(sorted({knot for knot in (low, *knots, high) if least < knot < most}))
        return cls(kept.mean(), scale, (least, most), len(known) < len(values), inner, sound)

    def encode(self, column: pd.Series) -> Encoded:
        raw = column.to_numpy(float, na_value=np.nan)
        nulls = ~((self.sound[0] < raw) & (raw < self.sound[1]))
        scaled = (raw.clip(*self.limits) - self.centre) / self.scale
        scaled[nulls] = 0
        hinges = (np.maximum(scaled - (knot - self.centre) / self.scale, 0) for knot in self.knots)
        return raw, [scaled, nulls] if self.has_gaps else [scaled], hinges


def _wild_from(values: Floats, median: float, start: float) -> float:
    """Follows the values up from `start`, and gives the point from which they would be wild."""
    outer = np.sort(values[(values >= start) & (values > median)]) - median
    if not len(outer):
        return np.inf
    # Many different values beyond a break are a group, such as the large accounts, and no fault.
    is_few = (np.arange(len(outer)) >= len(outer) - 2 - OUTER * len(values)) | (outer == outer[-1])
    breaks = np.flatnonzero((outer[1:] >= WILD * outer[:-1]) & is_few[1:])
    return float(median + WILD * outer[breaks[0] if len(breaks) else -1])


@dataclass(frozen=True)
class _Text:
    levels: pd.Index  # commonest first

    @classmethod
    def fit(cls, column: pd.Series) -> "_Text":
        counts = column.value_counts().rename(str).sort_index()
        return cls(counts[counts > 0].sort_values(ascending=False, kind="stable").index[:250])

    def encode(self, column: pd.Series) -> Encoded:
        labels = column.astype("category").cat
        ranks = np.append(places_in(self.levels, labels.categories.map(str)), -1)
        rank = ranks[labels.codes.to_numpy()]
        indicators = [rank == level for level in range(min(len(self.levels), MAX_LEVELS))]
        return np.where(rank < 0, np.nan, rank), indicators, iter(())


class Encoder:
    """Encodes features. It sees no action and no outcome, so one serves every fold."""

    keyed: Sequence[str] = ()

    def __init__(self, features: pd.DataFrame) -> None:
        self.columns: dict[str, _Number | _Text] = {
            name: (_Number if pd.api.types.is_numeric_dtype(column) else _Text).fit(column)
            for name, column in features.items()
        }
        self.is_text = [isinstance(column, _Text) for column in self.columns.values()]
        self.straight = 1 + sum(len(plain) for _, plain, _ in self._encode(features[:1]))
        self.keyed = list(islice((n for n, c in features.items() if _has_many(c)), MAX_KEYED))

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
        keys = np.array([_keys(features[name]) for name in self.keyed])
        return Inputs(linear.T, raw.T, keys.reshape(len(self.keyed), len(features)).T)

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


def _has_many(column: pd.Series) -> bool:
    """Whether it has more values than get an indicator, and they recur, as a product's id does."""
    values = column[:20_000].dropna()
    is_label = not pd.api.types.is_numeric_dtype(column) or (values == values.round()).all()
    return bool(is_label and MAX_LEVELS < values.nunique() < len(values) / 2)


def _keys(column: pd.Series) -> Floats:
    is_number = pd.api.types.is_numeric_dtype(column)
    return np.asarray(column if is_number else pd.util.hash_pandas_object(column, False), float)
