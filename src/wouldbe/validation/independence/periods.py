"""Clusters that are a switchback's periods: where they run side by side, and if they were drawn."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.kinds.pasts import APART, succession
from wouldbe.util.arrays import Ints
from wouldbe.validation.independence.units import LEVEL, ONE_DRAW, Grouping, Units
from wouldbe.validation.suite import Finding

CYCLES = {"hour of the day": "hour", "day of the week": "day_of_week"}


class Switchback(NamedTuple):
    lanes: str | None = None  # a column, such as the city, each value of which has its own periods
    findings: tuple[Finding, ...] = ()


def switchback(units: Units, cluster: Ints, columns: Mapping[str, Ints]) -> Switchback:
    """`columns` are those that hold each cluster whole."""
    if units.time is None or Grouping(units, cluster).stickiness[0] <= ONE_DRAW:
        return Switchback()
    first = np.unique(cluster, return_index=True)[1]
    starts, ends = pd.Series(units.time).groupby(cluster).agg(["min", "max"]).to_numpy().T
    lanes: dict[str | None, Ints] = {None: 0 * first}
    lanes.update({name: value[first] for name, value in columns.items()})
    apart = {name: succession(lane, starts, ends)[1] for name, lane in lanes.items()}
    name = max(lanes, key=lambda each: (apart[each], -lanes[each].max()))
    if apart[name] < APART or not np.median(ends - starts):
        return Switchback()
    return Switchback(name, tuple(_cycle_findings(units.only(first), starts)))


def _cycle_findings(periods: Units, starts: Ints) -> Iterator[Finding]:
    for words, part in CYCLES.items():
        value = pd.factorize(getattr(pd.to_datetime(starts, unit="us"), part))[0]
        stickiness, p_value = Grouping(periods, value).stickiness
        if stickiness > ONE_DRAW and p_value < LEVEL:
            fault = (
                f"Periods that start at the same {words} nearly always share their action, as "
                "they do in a fixed rota. What the action does cannot be told from what that "
                "time does. Draw each period's action at random."
            )
            yield Finding("undeclared_cluster", {"draws_across_clusters": 1}, fault)
