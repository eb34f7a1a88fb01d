"""Finds regions of the features in which an action was not on offer, where no table says so.

A small tree proposes regions without the action. One is a hole if the action was due there many
times, even at a low guess of its propensity, or if the other actions hold all the probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.regions import Condition, Hole, Level, Range, ordered
from wouldbe.policies.support import MIN_MISSED_DRAWS, Support
from wouldbe.util.arrays import Bools, Floats
from wouldbe.util.threads import in_threads
from wouldbe.validation.empty_regions import Binned, meets

SAMPLE_CELLS = 2_000_000  # rows by features by actions, which sets the time that a search takes
MIN_ROWS, MAX_ROWS = 2_000, 50_000
EDGE_DRAWS = 10  # the draws nearest to a region, which show how likely the action is beside it
MARGIN_DRAWS = 3  # a hole's edge is pulled in by this many draws due, as chance widens a gap
LOW_SHARE = 0.1  # of rows: those with an action's lowest propensities, or that stray draws explain


def find_holes(log: Log, support: Support) -> tuple[Hole, ...]:
    config = log.config
    if not config.columns.features:
        return ()
    is_logged = config.propensities == "logged"
    rows = SAMPLE_CELLS // (len(config.columns.features) * len(log.actions))
    sample = log.sample(min(max(rows, MIN_ROWS), MAX_ROWS))
    if sample.logging is not None or (is_logged and support.table(sample) is not None):
        return ()
    zero, binned = support.zero_propensity(sample), Binned.of(sample.features)

    def holes(action: int) -> dict[Hole, float]:
        is_offered = np.ones(len(sample), bool) if zero is None else ~zero[:, action]
        regions = binned.empty_regions(is_offered, sample.action == action)
        offered = sample if zero is None else sample.take(np.flatnonzero(is_offered))
        propensity = offered.propensity if is_logged else None
        return _Search(offered, action, len(log.actions), propensity).holes(regions)

    drawn = np.flatnonzero(np.bincount(sample.action) >= EDGE_DRAWS).tolist()
    rates = {hole: rate for found in in_threads(holes, drawn) for hole, rate in found.items()}
    return _confirmed(log, rates, is_logged) if rates and len(sample) < log.rows else tuple(rates)


def _confirmed(log: Log, rates: dict[Hole, float], is_logged: bool) -> tuple[Hole, ...]:
    """Drops the holes of a sample in which the whole log shows the action to be merely rare."""
    rows, explained = np.zeros((2, len(rates)))
    for chunk in log.chunks():
        for index, (hole, rate) in enumerate(rates.items()):
            inside = hole.covers(chunk.features)
            drawn = inside & (chunk.action == hole.action)
            rows[index] += inside.sum()
            explained[index] += (
                np.sum(1 / chunk.propensities[drawn]) if is_logged else drawn.sum() / rate
            )
    return tuple(h for h, kept in zip(rates, explained < LOW_SHARE * rows, strict=True) if kept)


@dataclass(frozen=True)
class _Search:
    """For one action, on the rows where it is not yet known to have zero propensity."""

    sample: Chunk
    action: int
    actions: int
    propensity: Floats | None

    @property
    def drawn(self) -> Bools:
        return np.asarray(self.sample.action == self.action)

    def holes(self, regions: list[list[Condition]]) -> dict[Hole, float]:
        """The regions that are holes, each with the action's propensity beside it."""
        found, covered = {}, np.zeros(len(self.sample), bool)
        for conditions in regions:
            inside = self._meets(conditions)
            if np.count_nonzero(inside & ~covered) < MIN_MISSED_DRAWS:
                continue
            clusters, room = self.sample.cluster, self._room(inside)
            draws = inside.sum() if clusters is None else len(np.unique(clusters[inside]))
            if room and draws * min(room, self._low_propensity) < MIN_MISSED_DRAWS:
                continue
            rate = self._rate_beside(conditions, inside)
            if room == 0 or draws * rate >= MIN_MISSED_DRAWS:
                margin = min(MARGIN_DRAWS / (rate * inside.sum()), 0.5)
                narrowed = (_narrowed(c, self.sample.features[inside], margin) for c in conditions)
                found[Hole(self.action, tuple(narrowed))] = rate
                covered |= inside
        return found

    def _meets(self, conditions: Sequence[Condition]) -> Bools:
        return meets(conditions, self.sample.features)

    def _rate_beside(self, conditions: Sequence[Condition], inside: Bools) -> float:
        """A low guess of the action's propensity, had the region been like the rows beside it."""
        rates = []
        for condition in conditions:
            others = [each for each in conditions if each != condition]
            rows = np.flatnonzero(self._meets(others) & ~inside)
            if isinstance(condition, Range):
                values = ordered(self.sample.features[condition.feature])[rows].clip(-1e300)
                distance = np.maximum(condition.low - values, values - condition.high)
                rows = rows[np.argsort(distance, kind="stable")]
            nearest = np.flatnonzero(self.drawn[rows])[:EDGE_DRAWS]
            if self.propensity is None:
                rates.append(len(nearest) / (nearest[-1] + 1 if nearest[1:].any() else len(rows)))
            else:
                rates.append(self.propensity[rows[nearest]].min())
        return float(min(*rates, self._low_propensity))

    @cached_property
    def _low_propensity(self) -> float:
        if self.propensity is None:
            return 1.0
        own = np.sort(self.propensity[self.drawn])
        stands_for = np.cumsum(1 / own)
        return float(own[np.searchsorted(stands_for, LOW_SHARE * stands_for[-1])])

    def _room(self, inside: Bools) -> float:
        """The probability that the logged ones leave for each action that the region lacks."""
        if self.propensity is None:
            return 1.0
        logged = pd.Series(self.propensity[inside])
        by_action = logged.groupby(self.sample.action[inside])
        # Quartiles, since a few rows at the region's edge may lie outside the true hole.
        least, most = by_action.quantile(0.25), by_action.quantile(0.75)
        left, rounding = 1 - least.sum(), (len(least) - 1) * self._rounding + 1e-6
        room = (1 - logged.median()) / (self.actions - 1)
        if (most - least).sum() <= rounding:  # fixed propensities show just what is left
            if abs(left) <= min(rounding, self.propensity.min() / 2):
                return 0.0
            room = min(room, left / (self.actions - len(least))) if left > 0 else room
        return float(max(room, np.finfo(float).tiny))

    @cached_property
    def _rounding(self) -> float:
        """Half of the last decimal place that was logged."""
        logged = np.asarray(self.propensity)
        places = (n for n in range(2, 6) if np.allclose(logged.round(n), logged, 0, 1e-7))
        return 0.5 * 10.0 ** -next(places, 6)


def _narrowed(condition: Condition, inside: pd.DataFrame, margin: float) -> Condition:
    if isinstance(condition, Level):
        return condition
    values = np.sort(ordered(inside[condition.feature]))
    skipped = int(margin * (len(values) - 1))
    low = values[skipped] if condition.low > -np.inf else -np.inf
    high = values[-1 - skipped] if condition.high < np.inf else np.inf
    return condition._replace(low=low, high=high)
