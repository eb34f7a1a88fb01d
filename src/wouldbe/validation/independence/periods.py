"""Clusters that are a switchback's periods: where they run side by side, and if they were drawn."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from wouldbe.kinds.periods import previous_in_lane
from wouldbe.logs.clusters import Switchback
from wouldbe.util.arrays import Ints
from wouldbe.validation.independence.units import LEVEL, ONE_DRAW, Grouping, Units
from wouldbe.validation.suite import Finding

IN_TURN = 0.9  # of clusters must follow the one before, for them to be periods
CYCLES = {"hour of the day": "hour", "day of the week": "day_of_week"}


def find_switchback(
    units: Units, cluster: Ints, columns: Mapping[str, Ints]
) -> tuple[Switchback | None, list[Finding]]:
    """`columns` are those that hold each cluster whole."""
    first = np.unique(cluster, return_index=True)[1]
    has_rows = len(first) < len(cluster)
    if units.time is None or (has_rows and Grouping(units, cluster).stickiness[0] <= ONE_DRAW):
        return None, []
    starts, ends = pd.Series(units.time).groupby(cluster).agg(["min", "max"]).to_numpy().T
    lanes: dict[str | None, Ints] = {None: 0 * first}
    lanes.update({name: value[first] for name, value in columns.items()})
    shares = {name: _share_in_turn(lane, starts, ends) for name, lane in lanes.items()}
    name = max(lanes, key=lambda each: (shares[each], -lanes[each].max()))
    if shares[name] < IN_TURN:
        return None, []
    return Switchback(name), list(_cycle_findings(units.only(first), starts))


def _share_in_turn(lane: Ints, starts: Ints, ends: Ints) -> float:
    """Those that begin after the last has ended or, if they are instants, at the usual step."""
    previous = previous_in_lane(lane, starts)
    gaps = (starts - ends[previous])[previous >= 0]
    if not len(gaps):
        return 0.0
    is_usual = np.median(ends - starts) > 0 or gaps == np.median(gaps)
    return float(np.mean((gaps > 0) & is_usual))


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
