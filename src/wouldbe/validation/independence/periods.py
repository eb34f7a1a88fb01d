"""Clusters that are a switchback's periods: where they run side by side, and if they were drawn."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd

from wouldbe.config import Config
from wouldbe.kinds.periods import previous_in_lane
from wouldbe.logs.clusters import MIN_CLUSTERS, Switchback
from wouldbe.util.arrays import Ints
from wouldbe.util.wording import percent
from wouldbe.validation.independence.units import LEVEL, ONE_DRAW, Grouping, Units
from wouldbe.validation.suite import Finding

IN_TURN = 0.9  # of clusters must follow the one before, for them to be periods
ALL_IN_TURN = 0.99  # more than the sessions of a quiet site do
CYCLES = {"hour of the day": "hour", "day of the week": "day_of_week"}


def find_switchback(
    config: Config, units: Units, cluster: Ints, columns: Mapping[str, Ints]
) -> tuple[Switchback | None, list[Finding]]:
    _, first, sizes = np.unique(cluster, return_index=True, return_counts=True)
    if units.time is None or (
        sizes.max() > 1 and Grouping(units, cluster).stickiness[0] <= ONE_DRAW
    ):
        return None, []
    starts, ends = pd.Series(units.time).groupby(cluster).agg(["min", "max"]).to_numpy().T
    lanes: dict[str | None, Ints] = {None: 0 * first}
    for name, value in columns.items():
        if np.mean(value == value[first][cluster]) >= IN_TURN:  # it may have some gaps
            lanes[name] = value[first]
    shares = {name: _share_in_turn(lane, starts, ends) for name, lane in lanes.items()}
    best = max(lanes, key=lambda each: (shares[each], -lanes[each].max()))
    if shares[best] < IN_TURN:
        return None, []
    findings = list(islice(_cycle_findings(units.only(first), starts), 1))
    has_totals = any(config.metrics[name].total for name in config.deciding_metrics)
    if has_totals and shares[best] >= ALL_IN_TURN and sizes.max() > 1:
        findings.append(_emptiness_finding(sizes))
    return Switchback(best), findings


def _share_in_turn(lane: Ints, starts: Ints, ends: Ints) -> float:
    """Of the clusters that take time, those that are half over when the next begins.

    Rows that stand for whole periods take none, and then most follow at one step.
    """
    previous = previous_in_lane(lane, starts)
    steps, lengths = ((each - starts[previous])[previous >= 0] for each in (starts, ends[previous]))
    if np.count_nonzero(lengths) > len(lengths) * (1 - IN_TURN):
        # A user's sessions follow one another too, but among many lanes and with long pauses.
        is_sparse = len(np.unique(lane)) >= MIN_CLUSTERS and np.median(steps - 2 * lengths) > 0
        return 0.0 if is_sparse else float(np.mean((2 * steps > lengths)[lengths > 0]))
    is_regular = len(steps) and np.mean(steps == np.median(steps)) > 0.5
    return float(np.mean(steps > 0)) if is_regular else 0.0


def _emptiness_finding(sizes: Ints) -> Finding:
    """Those with one row and with two show how many have none (Chao, 1984)."""
    ones, twos = (np.count_nonzero(sizes == rows) for rows in (1, 2))
    empty = ones * (ones - 1) / (2 * (twos + 1))
    fault = (
        f"{percent(ones / len(sizes))} of periods have a single row, so others must have none, and "
        "their totals of zero are missing. Give one row for each period, with its totals."
    )
    return Finding("empty_periods", {"share_of_periods_empty": empty / (empty + len(sizes))}, fault)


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
            yield Finding("fixed_rota", {"cycles_that_fix_the_action": 1}, fault)
