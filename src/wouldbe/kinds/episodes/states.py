"""Numbers and names for states: each one if they are few, else coarse regions of them."""

from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from wouldbe.util.arrays import Ints, places_in
from wouldbe.util.private import private
from wouldbe.util.wording import number

FEW_STATES, EPISODES_A_STATE = 100, 10  # either makes it worth telling every state apart
REGION_FEATURES, REGION_LEVELS = 3, 4


class States:
    """Each distinct row of features. The last number stands for any that the sample lacked."""

    is_exact = True

    def __init__(self, distinct: pd.DataFrame) -> None:
        self.keys = pd.Index(_keys(distinct))
        states = enumerate(distinct.to_dict("records") or [{}], start=1)
        self.names = [*(_name(state, index) for index, state in states), "other states"]

    def __call__(self, features: pd.DataFrame) -> Ints:
        found: Ints = places_in(self.keys, _keys(features)) % len(self.names)
        return found


class Regions:
    """Thirds of a number, or the commonest values of a text, for the first few features."""

    is_exact = False

    def __init__(self, features: pd.DataFrame) -> None:
        self.parts = {name: _parts(features[name]) for name in features.columns[:REGION_FEATURES]}
        words = [[*_words(name, parts), f"other {name}"] for name, parts in self.parts.items()]
        self.names = [", ".join(each) for each in product(*words)]

    def __call__(self, features: pd.DataFrame) -> Ints:
        sizes = [len(parts) + 1 for parts in self.parts.values()]
        found = [_place(features[name], parts) for name, parts in self.parts.items()]
        return np.asarray(np.ravel_multi_index(found, sizes, mode="wrap"))


def states_of(features: pd.DataFrame, episodes: int) -> States | Regions:
    is_new = ~pd.Index(_keys(features)).duplicated()
    if is_new.sum() <= max(FEW_STATES, episodes / EPISODES_A_STATE):
        return States(features[is_new].sort_values(list(features.columns)))
    return Regions(features)


def _keys(features: pd.DataFrame) -> Any:
    if features.columns.empty:
        return np.zeros(len(features), np.uint64)
    return pd.util.hash_pandas_object(features, index=False).to_numpy()


def _name(state: dict[str, Any], index: int) -> str:
    def words(feature: str, value: Any) -> str:
        if pd.isna(value):
            return f"no {feature}"
        if isinstance(value, float):
            return f"{feature} = {value:.12g}"
        return str(value) if len(state) == 1 else f"{feature} = {value}"

    name = ", ".join(words(*each) for each in state.items()) or "any state"
    has_text = any(isinstance(value, str) for value in state.values())
    return private(name, f"state {index}") if has_text else name


def _parts(column: pd.Series) -> pd.Index:
    if not pd.api.types.is_numeric_dtype(column):
        return pd.Index(list(column.value_counts().index[:REGION_LEVELS]))
    cuts = np.unique(column.quantile([1 / 3, 2 / 3]).to_numpy())
    return pd.IntervalIndex.from_breaks([-np.inf, *cuts[np.isfinite(cuts)], np.inf])


def _words(feature: str, parts: pd.Index) -> list[str]:
    if not isinstance(parts, pd.IntervalIndex):
        return [
            f"{feature} = " + private(level, f"its value {k}") for k, level in enumerate(parts, 1)
        ]
    cuts = [number(cut) for cut in parts.right[:-1]]
    if not cuts:
        return [f"any {feature}"]
    middle = [f"{low} < {feature} ≤ {high}" for low, high in pairwise(cuts)]
    return [f"{feature} ≤ {cuts[0]}", *middle, f"{feature} > {cuts[-1]}"]


def _place(column: pd.Series, parts: pd.Index) -> Any:
    """−1 for a gap or a rare value."""
    if isinstance(parts, pd.IntervalIndex):
        return np.where(column.isna(), -1, np.searchsorted(parts.right[:-1], column))
    return places_in(parts, column)
