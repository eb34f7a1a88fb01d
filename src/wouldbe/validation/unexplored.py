"""Finds regions of the features in which an action was not on offer, where no table says so.

A small tree proposes regions without the action. One is a hole if the action was due there many
times, even at a low guess of its propensity, or if the other actions hold all the probability.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import MAX_LEVELS
from wouldbe.policies.regions import Condition, Hole, Level, Range, ordered
from wouldbe.policies.support import MIN_MISSED_DRAWS, Support
from wouldbe.util.arrays import Bools, Floats, Ints

SAMPLE_CELLS = 2_000_000  # rows by features by actions, which sets the time that a search takes
MIN_ROWS, MAX_ROWS = 2_000, 50_000
MAX_LEAVES = 16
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
    zero, rates = support.zero_propensity(sample), dict[Hole, float]()
    for action in np.flatnonzero(np.bincount(sample.action) >= EDGE_DRAWS):
        offered = sample if zero is None else sample.take(np.flatnonzero(~zero[:, action]))
        propensity = offered.propensity if is_logged else None
        rates |= _Search(offered, int(action), len(log.actions), propensity).holes()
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

    def holes(self) -> dict[Hole, float]:
        """Each hole, with the action's propensity beside it."""
        found, covered = {}, np.zeros(len(self.sample), bool)
        for conditions in _empty_regions(self.sample.features, self.drawn):
            inside = self._meets(conditions)
            if np.count_nonzero(inside & ~covered) < MIN_MISSED_DRAWS:
                continue
            rate, clusters = self._rate_beside(conditions, inside), self.sample.cluster
            draws = inside.sum() if clusters is None else len(np.unique(clusters[inside]))
            room = self._room(inside)
            if room == 0 or draws * min(rate, room) >= MIN_MISSED_DRAWS:
                margin = min(MARGIN_DRAWS / (rate * inside.sum()), 0.5)
                narrowed = (_narrowed(c, self.sample.features[inside], margin) for c in conditions)
                found[Hole(self.action, tuple(narrowed))] = rate
                covered |= inside
        return found

    def _meets(self, conditions: Sequence[Condition]) -> Bools:
        return _meets(conditions, self.sample.features)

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
        if self.propensity is not None:
            own = np.sort(self.propensity[self.drawn])
            stands_for = np.cumsum(1 / own)
            rates.append(own[np.searchsorted(stands_for, LOW_SHARE * stands_for[-1])])
        return float(min(rates))

    def _room(self, inside: Bools) -> float:
        """The probability that the logged ones leave for each action that the region lacks."""
        if self.propensity is None:
            return 1.0
        logged = pd.Series(self.propensity[inside])
        by_action = logged.groupby(self.sample.action[inside])
        # Quartiles, since a few rows at the region's edge may lie outside the true hole.
        least, most = by_action.quantile(0.25), by_action.quantile(0.75)
        left, rounding = 1 - least.sum(), (len(least) - 1) * _rounding(self.propensity) + 1e-6
        room = (1 - logged.median()) / (self.actions - 1)
        if (most - least).sum() <= rounding:  # fixed propensities show just what is left
            if abs(left) <= min(rounding, self.propensity.min() / 2):
                return 0.0
            room = min(room, left / (self.actions - len(least))) if left > 0 else room
        return float(max(room, np.finfo(float).tiny))


def _rounding(propensity: Floats) -> float:
    """Half of the last decimal place that was logged."""
    places = (n for n in range(2, 6) if np.allclose(propensity.round(n), propensity, 0, 1e-7))
    return 0.5 * 10.0 ** -next(places, 6)


def _meets(conditions: Sequence[Condition], features: pd.DataFrame) -> Bools:
    meets = np.ones(len(features), bool)
    for condition in conditions:
        meets &= condition.holds(features)
    return meets


def _empty_regions(features: pd.DataFrame, drawn: Bools) -> list[list[Condition]]:
    """Regions with no draw, largest first, each without the conditions that it does not need."""
    regions = []
    for conditions in (*_empty_leaves(features, drawn), *_longest_gaps(features, drawn)):
        for condition in list(conditions):
            others = [each for each in conditions if each is not condition]
            if not drawn[_meets(others, features)].any():
                conditions = others
        regions.append(conditions)
    return sorted(regions, key=lambda each: -_meets(each, features).sum())


def _longest_gaps(features: pd.DataFrame, drawn: Bools) -> Iterator[list[Condition]]:
    """A tree seldom finds a band in the middle of a feature, since neither cut helps alone."""
    for name in features.select_dtypes("number"):
        values, rank = np.unique(ordered(features[name]), return_inverse=True)
        taken, rows_to = np.unique(rank[drawn]), np.cumsum(np.bincount(rank))
        between = rows_to[taken[1:] - 1] - rows_to[taken[:-1]]
        if len(between) and between.max() >= MIN_MISSED_DRAWS:
            below, above = taken[between.argmax() :][:2]
            yield [Range(str(name), values[below + 1], values[above - 1])]


def _empty_leaves(features: pd.DataFrame, drawn: Bools) -> Iterator[list[Condition]]:
    columns: list[tuple[Level | tuple[str, Floats], Ints | Bools]] = []
    for name in features:
        if pd.api.types.is_numeric_dtype(column := features[name]):
            values, rank = np.unique(ordered(column), return_inverse=True)
            columns.append(((str(name), values), rank))
        else:
            commonest = column.value_counts().index[:MAX_LEVELS]
            levels = [Level(str(name), value) for value in (*commonest, None)]
            columns += [(level, level.holds(features)) for level in levels]
    model = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=MAX_LEAVES, random_state=0)
    tree = model.fit(np.array([each for _, each in columns], np.float32).T, drawn).tree_

    def walk(node: int, path: list[Condition]) -> Iterator[list[Condition]]:
        if tree.children_left[node] < 0:
            if not tree.value[node, 0, -1] and tree.n_node_samples[node] >= MIN_MISSED_DRAWS:
                yield path
            return
        split, cut = columns[tree.feature[node]][0], int(tree.threshold[node])
        sides: tuple[Condition, Condition]
        if isinstance(split, Level):
            sides = split._replace(is_equal=False), split
        else:
            sides = Range(split[0], high=split[1][cut]), Range(split[0], low=split[1][cut + 1])
        yield from walk(tree.children_left[node], [*path, sides[0]])
        yield from walk(tree.children_right[node], [*path, sides[1]])

    return walk(0, [])


def _narrowed(condition: Condition, inside: pd.DataFrame, margin: float) -> Condition:
    if isinstance(condition, Level):
        return condition
    values = np.sort(ordered(inside[condition.feature]))
    skipped = int(margin * (len(values) - 1))
    low = values[skipped] if condition.low > -np.inf else -np.inf
    high = values[-1 - skipped] if condition.high < np.inf else np.inf
    return condition._replace(low=low, high=high)
