"""Gains by day, and by any other coarse group whose rows may not be independent."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import numpy as np

from wouldbe.estimation.estimands import Estimands
from wouldbe.inference.groups import GroupSums, Membership, measurement_over_days
from wouldbe.inference.pooling import BUCKETS
from wouldbe.inference.quantities import Quantity
from wouldbe.inference.reducer import Measurement, Tally, measure_and_tally
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.scored import Scope, ScoredChunk
from wouldbe.scoring.facts import LogFacts
from wouldbe.util.arrays import Floats, Ints, day_of

DAYS = None  # stands for the days, where a column's name stands for its values
LEVEL = 0.005  # a false alarm only widens an interval to Student's over the groups
LIFT_LEVEL = 0.02  # above LEVEL, so that values of one level differ in both ways or in neither
Groups = dict[str | None, GroupSums]
Grouping = Callable[[ScoredChunk], Ints]


@dataclass(frozen=True)
class GroupedGains:
    sums: dict[Quantity, Groups]
    lifts: Mapping[Quantity, Quantity]  # for each gain of which only the sign counts
    rows_are_independent: bool = False

    def differing(self, gain: Quantity) -> Groups:
        """The groupings over which the gain differs beyond noise."""
        groups = {} if self.rows_are_independent else self.sums.get(gain, {})
        # A gain that is one share of every value's level has one sign, whichever values come.
        lifts = self.of_lift(gain).items()
        alike = {name for name, sums in lifts if name is not DAYS and sums.p_value > LIFT_LEVEL}
        return {n: sums for n, sums in groups.items() if sums.p_value < LEVEL and n not in alike}

    def of_lift(self, gain: Quantity) -> Groups:
        return self.sums.get(self.lifts[gain], {}) if gain in self.lifts else {}

    def cover(self, gain: Quantity, point: Measurement) -> Uncertain | None:
        """The gain with those groups as its units, and with what its clusters add across them."""
        cover = None
        for name, sums in self.differing(gain).items():
            across = max(point.se**2 - sums.squares.sum(), 0)
            measure = measurement_over_days if name is DAYS else GroupSums.measurement
            own = Uncertain.plain(measure(sums, point.value))
            cover = replace(own, inflation=across / (own.point.se**2 or np.inf), covers=cover)
        return cover


def group_tallies(estimands: Estimands, facts: LogFacts) -> dict[Quantity, Tally]:
    """For each gain, what sums its influence by group."""
    groupings: dict[str | None, Grouping] = {
        name: partial(_values_of, each) for name, each in facts.group_codes.items()
    }
    is_brief = facts.span and facts.span[1] - facts.span[0] < timedelta(1)  # midnight cuts nothing
    if estimands.config.columns.time and not is_brief:
        groupings[DAYS] = days_of
    elif facts.days is not None:
        groupings[DAYS] = partial(_values_of, facts.days)
    gains = _gains(estimands) if groupings else ()
    return {gain: partial(_tally, groupings, scope) for gain, scope in gains}


def _gains(estimands: Estimands) -> Iterator[tuple[Quantity, Scope]]:
    config = estimands.config
    for policy in (name for name in config.policies if name != config.baseline):
        for metric in config.metrics:
            scope = estimands.scope(policy)
            gains = estimands.gain(policy, metric, scope), estimands.relative_gain(policy, metric)
            yield from ((each.point, scope) for each in gains)
    for one, other in estimands.pairs():
        scope = estimands.scope(one, other)
        yield estimands.gain(one, config.primary, scope, against=other).point, scope


def sums_by(
    parts: Sequence[Callable[[], ScoredChunk]],
    quantities: Iterable[Quantity],
    scope: Scope,
    group_of: Grouping,
) -> dict[Quantity, GroupSums]:
    """Each quantity's influence on the rows in scope, summed by group."""
    tallies = dict.fromkeys(quantities, partial(_sums, group_of, scope))
    return measure_and_tally(parts, tallies, tallies=tallies)[1]


def gains_by_bucket(estimands: Estimands, policy: str) -> dict[str, Floats]:
    """By deciding metric, the gain's influence summed in each bucket of clusters."""
    scope, metrics = estimands.scope(policy), estimands.config.deciding_metrics
    gains = {metric: estimands.gain(policy, metric, scope).point for metric in metrics}
    sums = sums_by(estimands.scored.parts, gains.values(), scope, _buckets)
    return {
        metric: np.bincount(sums[gain].groups, sums[gain].totals, BUCKETS).astype(float)
        for metric, gain in gains.items()
    }


def _buckets(part: ScoredChunk) -> Ints:
    assert part.bucket is not None
    return part.bucket.astype(np.int64)


def days_of(part: ScoredChunk) -> Ints:
    assert part.time is not None
    return day_of(part.time)


def _values_of(codes: Ints, part: ScoredChunk) -> Ints:
    return codes[part.row_index]


def _tally(
    groupings: Mapping[str | None, Grouping], scope: Scope, part: ScoredChunk, influence: Floats
) -> Groups:
    return {name: _sums(each, scope, part, influence) for name, each in groupings.items()}


def _sums(group_of: Grouping, scope: Scope, part: ScoredChunk, influence: Floats) -> GroupSums:
    """A cluster's rows in one group make one term."""
    cell, groups = part.cached(
        (group_of, scope), lambda: _cells(part.within(scope), group_of(part))
    )
    return groups.sums(influence if cell is None else np.bincount(cell, influence))


def _cells(view: ScoredChunk, group: Ints) -> tuple[Ints | None, Membership]:
    group = group if view.rows is None else group[view.rows]
    if view.cluster is None or not len(group):
        return None, Membership.of(group, view.sample_weight)
    keys = view.cluster * (np.ptp(group) + 1) + group
    _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    return cell, Membership.of(group[first], np.bincount(cell, view.sample_weight))
