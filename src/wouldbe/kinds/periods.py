"""Tests whether a switchback's periods move with the draws of the periods before them.

With d_j the mean w − 1 of period j and e_i what period i adds to a mean, Σ_j d_j (e_{j+1} + … +
e_{j+L}) is what the next L periods owe to those draws, to first order. Each draw is fresh, so its
terms are uncorrelated even if the periods' outcomes are not (Bojinov and Shephard, 2019).
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.config import Config, denominator
from wouldbe.inference.reducer import Measurement
from wouldbe.kinds.carry_over import Shift, ShiftTest, unsettling
from wouldbe.kinds.pasts import Parts, by_decision
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.util.arrays import Floats, Ints
from wouldbe.util.workers import fold

LAGS = 1, 2, 4, 8, 16


class _Influences(NamedTuple):
    """Each period's part in one policy's means."""

    residual: Floats  # the model's error, which is the keenest test
    value: Floats
    rows: Floats
    total: Floats  # the value, with what more or fewer rows would bring


def period_shift(
    config: Config, parts: Parts, policy: str, metric: str, gain: Measurement, lanes: Ints
) -> Shift | None:
    """`lanes` numbers, by row index, the places that switch side by side, such as cities."""
    # All periods count, even those that the policy learned from: it did not learn their order.
    periods = pd.concat(fold(parts, partial(_sums, config, (policy, config.baseline), metric)))
    previous = previous_in_lane(lanes[periods["first"]], periods["start"].to_numpy())
    influences = [_influences(periods, side) for side in range(2)]

    @cache
    def owed(lags: int, part: str) -> Measurement:
        own, baseline = (
            periods[f"draw{side}"].to_numpy() * _ahead(getattr(each, part), previous, lags)
            for side, each in enumerate(influences)
        )
        terms = own - baseline
        centred = terms - terms.mean()
        return Measurement(terms.sum(), len(terms), *(np.sum(centred**k) for k in (2, 3, 4)))

    def test(lags: int, statistic: str, moved: str) -> ShiftTest:
        shift = owed(lags, moved)
        squares = gain.se**2 + shift.squares
        corrected = Measurement(gain.value + shift.value, shift.clusters, squares, 0.0, 0.0)
        return ShiftTest(owed(lags, statistic), shift.value, corrected)

    pairs = [("value", "value"), ("residual", "value")]
    pairs += [("rows", "total")] * config.adds_up(metric)
    tests = [test(lags, *pair) for lags in LAGS for pair in pairs]
    shift = unsettling(config, metric, gain, tests)
    return shift and shift._replace(source="periods")


def previous_in_lane(lane: Ints, starts: Ints) -> Ints:
    """The period before each, or −1."""
    order, previous = np.lexsort([starts, lane]), np.full(len(lane), -1)
    follows = np.flatnonzero(np.diff(lane[order]) == 0)
    previous[order[follows + 1]] = order[follows]
    return previous


def _ahead(values: Floats, previous: Ints, lags: int) -> Floats:
    """The sum over so many periods after each."""
    sums, later = np.zeros(len(values)), np.flatnonzero(previous >= 0)
    for _ in range(lags):
        sums[previous[later]] = sums[later] + values[later]
    return sums


def _influences(periods: pd.DataFrame, side: int) -> _Influences:
    rows, value, error = (periods[k].to_numpy() for k in ("rows", f"value{side}", f"error{side}"))
    size = periods.get(f"per value{side}", periods["rows"]).to_numpy()
    level = value.sum() / size.sum()
    error = error - level * np.asarray(periods.get(f"per error{side}", 0))
    parts = error - rows * error.sum() / rows.sum(), value - level * size
    totals = level * (rows - rows.mean()), value - value.mean()
    return _Influences(*(each / size.sum() for each in (*parts, *totals)))


def _sums(
    config: Config, policies: tuple[str, str], metric: str, whole: ScoredChunk
) -> list[pd.DataFrame]:
    view, outcomes = by_decision(whole), {"": metric, "per ": denominator(metric)}
    counts = np.ones(len(view.row_index)) if view.sample_weight is None else view.sample_weight
    sums = {"rows": counts}
    for side, policy in enumerate(policies):
        sums[f"draw{side}"] = counts * view[policy, metric].draw
        for prefix, outcome in outcomes.items():
            if outcome in config.outcomes:
                s = view[policy, outcome]
                sums[f"{prefix}value{side}"] = counts * s.dr_term
                sums[f"{prefix}error{side}"] = counts * s.residual
    places = {"first": view.row_index, "start": np.asarray(view.time).astype(np.int64)}
    period = np.arange(len(counts)) if view.cluster is None else view.cluster
    periods = pd.DataFrame(sums).groupby(period).sum()
    for side in range(2):
        periods[f"draw{side}"] /= periods["rows"]
    return [periods.join(pd.DataFrame(places).groupby(period).min())]
