"""Each unit's share in the headline, for users who slice the log themselves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from wouldbe.estimation.estimands import Estimands
from wouldbe.inference.terms import Ratio
from wouldbe.kinds.scored import ScoredChunk, Series

Columns = dict[str, Any]


@dataclass(frozen=True)
class UnitScores:
    """Holds a few numbers a unit, and neither the log nor a model."""

    pieces: dict[tuple[str, str], list[Columns]]  # by policy and metric, one for each chunk
    ids: pd.Series | None  # by row index
    index: pd.Index | None  # of the log, if it is a DataFrame

    @classmethod
    def of(
        cls, estimands: Estimands, ids: pd.Series | None, index: pd.Index | None
    ) -> "UnitScores":
        config = estimands.config
        pieces: dict[tuple[str, str], list[Columns]] = {
            (policy, metric): [] for policy in config.policies for metric in config.metrics
        }
        for load in estimands.scored.parts:
            chunk = load()
            for key, own in pieces.items():
                columns = _columns(estimands, chunk, *key)
                own.append({name: np.array(each) for name, each in columns})  # no view of a file
        return cls(pieces, ids, index)

    def __call__(self, policy: str, metric: str) -> pd.DataFrame:
        frame = pd.concat(map(pd.DataFrame, self.pieces[policy, metric])).sort_values("row")
        rows = frame["row"].to_numpy()
        if self.ids is not None:
            frame.insert(1, "id", self.ids.loc[rows].array)
        if "denominator" not in frame:
            frame["gain"] = frame["score"] - frame["baseline_score"]
        return frame.set_axis(rows if self.index is None else self.index[rows])


def _columns(
    estimands: Estimands, chunk: ScoredChunk, policy: str, metric: str
) -> Iterator[tuple[str, Any]]:
    scope = estimands.scope(policy)
    view = chunk.within(scope)
    units = view[policy, metric].unit_weights(np.arange(len(view.row_index)), view.sample_weight)
    yield "row", view.row_index[units.row_index]
    with np.errstate(over="ignore", divide="ignore"):
        scaled, scale = units.scaled, units.log_scale
        yield "weight", np.exp(np.log(scaled) + scale) if scale else scaled
    if units.sample_weight is not None:
        yield "sample_weight", units.sample_weight
    for prefix, name in (("", policy), ("baseline_", estimands.config.baseline)):
        point = estimands.value(name, metric, scope, tuned_as=policy).point
        found = dict.fromkeys(point.series())  # a ratio's numerator, and then its denominator
        for column, series in zip(("score", "denominator"), found, strict=False):
            [mean] = chunk.summands(cast(Series, series)).terms
            yield prefix + column, np.add.reduceat(cast(Ratio, mean).numerator, units.row_index)
