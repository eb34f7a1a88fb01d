"""Tries the columns as the cluster, and hands on the log with those that matter."""

from collections.abc import Collection, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.logs import Log
from wouldbe.logs.clusters import MIN_CLUSTERS, FoundCluster
from wouldbe.util.arrays import Bools, Ints
from wouldbe.util.threads import in_threads
from wouldbe.util.wording import listing
from wouldbe.validation.independence.names import Names, column_names
from wouldbe.validation.independence.periods import find_switchback
from wouldbe.validation.independence.units import LEVEL, ONE_DRAW, Grouping, Units
from wouldbe.validation.suite import Finding

MAX_ROWS = 1_000_000  # a larger log is thinned to about so many
MIN_DESIGN_EFFECT = 1.1
MANY = 1.5 * MIN_CLUSTERS  # effective values, with room for a policy's uneven weights
MIN_GROUPS = 3  # a flag is a fixed stratum
STICKY = 0.1
PLACEHOLDER_LEAD, MAX_PLACEHOLDERS = 3, 3


class Tie(NamedTuple):
    """A column whose rows are not independent."""

    column: FoundCluster
    is_cluster: bool  # if not, its few values only widen a gain that differs between them
    is_one_draw: bool
    effects_differ: bool
    design_effect: float


class Candidate(NamedTuple):
    column: FoundCluster
    value: Ints  # 0, 1, … for each unit


def with_found_clusters(log: Log) -> tuple[Log, list[Finding]]:
    names = Names() if log.config.independent else column_names(log)
    thinning = -(-log.rows // MAX_ROWS)
    keys = log.hashed_keys(names.tried, thinning) if names.tried else pd.DataFrame()
    keys = keys[[name for name in names.tried if _recurs(keys[name].to_numpy())]]
    if keys.empty and not (log.cluster and "time" in log.mapping):
        return log, []
    units = Units.of(log, thinning)
    every = list(_candidates(units, keys))
    candidates = {c.column.column: c for c in every if not _is_set_by_the_action(units, c, every)}
    unmapped = [] if log.cluster else [name for name in keys if name not in names.strata]
    tried = [each for name, each in candidates.items() if name in unmapped]
    found = in_threads(
        lambda c: _tie(Grouping(units, c.value), c.column, LEVEL / len(unmapped), thinning), tried
    )
    ties = [t for t in found if t and (t.is_cluster or t.column.column not in names.read)]
    ties.sort(key=lambda tie: (tie.is_one_draw, tie.design_effect), reverse=True)
    cluster = next((tie.column for tie in ties if tie.is_cluster), None)
    held = candidates[cluster.column].value if cluster else units.cluster
    draws = _draws(units, held, candidates.values())
    # A rule of the logger's, with wrong propensities, would look like a draw for each of a
    # feature's values. And a declared cluster is given up only for one that holds it whole.
    # Nor is it given up if it is what the config's totals are of.
    is_kept = log.cluster and any(metric.total for metric in log.written.metrics.values())
    usable = (each for each in draws if not (is_kept or each.column.column in names.features))
    if draw := next((each for each in usable if _holds(each.value, units.cluster)), None):
        cluster, draws = draw.column, _draws(units, draw.value, draws)
    held = candidates[cluster.column].value if cluster else units.cluster
    others = [each for name, each in candidates.items() if name not in names.strata]
    user = _user(units, held, others) if cluster or log.cluster else None
    findings = [_unheld(each.column.column) for each in draws[:1]]
    if user and not is_kept and _holds(user.value, held):  # as a user holds sessions
        cluster, user = user.column, None
    # A cluster cannot hold columns that cut across it, so those are treated as days are.
    groups = [tie.column.column for tie in ties if tie.column != cluster and tie.effects_differ]
    held = candidates[cluster.column].value if cluster else units.cluster
    switchback, of_periods = None, list[Finding]()
    if cluster or log.cluster:
        values = {name: each.value for name, each in candidates.items()}
        switchback, of_periods = find_switchback(log.written, units, held, values)
    findings += of_periods
    if cluster or groups:
        findings.insert(0, _found(log, cluster, groups))
    users = user.column.column if user else None
    return log.tied_by(cluster, groups, users, switchback), findings


def _found(log: Log, cluster: FoundCluster | None, groups: list[str]) -> Finding:
    names = [*([cluster.column] if cluster else []), *groups]
    fault = (
        f"Rows that share a value of {listing(map(repr, names))} share their action or how they "
        "respond, so they are treated as dependent. Set `columns.cluster` to confirm that; list a "
        "fixed stratum with fresh draws as a feature or segment; or set `independent: true`."
    )
    if log.cluster:
        fault = (
            f"Rows that share a value of {names[0]!r} share a draw, or follow one another's "
            "actions, so it is the cluster in place of "
            f"{log.cluster!r}. Set `columns.cluster: {names[0]}` to confirm that. If it was "
            "recorded after the decision, leave it out of the log."
        )
    return Finding("undeclared_cluster", {"undeclared_clusters": len(names)}, fault)


def _unheld(name: str) -> Finding:
    fault = (
        f"Rows that share a value of {name!r} share their action far beyond what the propensities "
        "allow, and the intervals do not count them as one draw. If the test was randomised by "
        f"it, set `columns.cluster: {name}`. If the logger chose by it, correct the propensities. "
        "If it was recorded after the decision, leave it out of the log."
    )
    return Finding("undeclared_cluster", {"draws_across_clusters": 1}, fault)


def _candidates(units: Units, keys: pd.DataFrame) -> Iterator[Candidate]:
    places = keys.index.get_indexer(pd.Index(units.rows))
    for name in keys.columns:
        by_row = keys[name].to_numpy()[places]
        key = by_row[units.starts]
        if (np.repeat(key, np.diff(units.starts, append=len(by_row))) != by_row).any():
            continue  # it changes within an episode or slate
        value = pd.factorize(key)[0]
        # The copies of one decision share a reward too, but also a draw.
        is_told = units.is_told_by(value) and Grouping(units, value).stickiness[0] <= ONE_DRAW
        if not (is_told or units.is_blank_for_an_action(value)):
            value, placeholders = _without_placeholders(units, value, key == 0)
            yield Candidate(FoundCluster(name, placeholders), value)


def _is_set_by_the_action(units: Units, own: Candidate, others: list[Candidate]) -> bool:
    """Whether its few values follow from the action and a stratum, as a plan's price does.

    So do the cities of matched pairs, but those do not split each pair's rows as a coin would.
    """
    values, actions = own.value.max() + 1, units.action.max() + 1
    if values >= MANY or not _holds(units.action, own.value):
        return False
    return any(
        _holds(own.value, stratum * actions + units.action) and units.is_split_by_chance(stratum)
        for stratum in (each.value for each in others if each.value.max() + 1 < values)
    )


def _user(units: Units, cluster: Ints, candidates: Collection[Candidate]) -> Candidate | None:
    """The column, other than the cluster, in which rewards follow earlier actions most clearly."""

    def is_tested(value: Ints) -> bool:
        is_cluster = _holds(value, cluster) and _holds(cluster, value)
        return not is_cluster and Grouping(units, value).effective_values >= MANY

    users = [each for each in candidates if is_tested(each.value)]
    tested = list(in_threads(lambda each: (Grouping(units, each.value).carry_over, each), users))
    p_value, user = min(tested, key=lambda pair: pair[0], default=(1, None))
    return user if p_value * len(tested) < LEVEL else None


def _draws(units: Units, cluster: Ints, candidates: Collection[Candidate]) -> list[Candidate]:
    """The columns in which one draw served several clusters, the coarsest first."""
    found = in_threads(lambda c: _is_draw(units, cluster, c, LEVEL / len(candidates)), candidates)
    draws = compress(candidates, found)
    return sorted(draws, key=lambda each: int(each.value.max()))


def _is_draw(units: Units, cluster: Ints, candidate: Candidate, level: float) -> bool:
    # One unit stands for each cluster in a value, so a cluster's own draw shows as no repeat.
    cells = pd.Index(cluster * (candidate.value.max() + 1) + candidate.value)
    chosen = np.flatnonzero(~cells.duplicated())
    grouping = Grouping(units.only(chosen), candidate.value[chosen])
    if grouping.stickiness[0] <= ONE_DRAW:
        return False
    tie = _tie(grouping, candidate.column, level, 1)
    if not (tie and tie.is_one_draw):
        return False
    # Values that change within a cluster while its action stays are no draws: they follow it.
    shared = chosen[grouping.sizes[grouping.value] > 1]
    stickiness, p_value = Grouping(units.only(shared), pd.factorize(cluster[shared])[0]).stickiness
    return not (stickiness > ONE_DRAW and p_value < level)


def _holds(value: Ints, cluster: Ints) -> bool:
    """Whether each cluster lies within one value."""
    one_of = np.empty(cluster.max() + 1, np.intp)
    one_of[cluster] = value
    return bool((one_of[cluster] == value).all())


def _tie(grouping: Grouping, column: FoundCluster, level: float, thinning: int) -> Tie | None:
    values, actions = len(grouping.sizes), grouping.units.action.max() + 1
    if not 1 < values < len(grouping.value):
        return None
    level /= 2 * len(grouping.effects)
    # Thinning by k keeps one in k of each row's partners.
    sizes = [1 + thinning * (each.design_effect - 1) for each in grouping.effects]
    effects_differ = any(
        each.p_value < level and size > MIN_DESIGN_EFFECT
        for each, size in zip(grouping.effects, sizes, strict=True)
    )
    levels_differ = any(
        each.p_value < level and 1 + thinning * (each.design_effect - 1) > MIN_DESIGN_EFFECT
        for each in grouping.levels
    )
    (stickiness, p_value), has_many = grouping.stickiness, grouping.effective_values >= MANY
    if p_value < level and stickiness > (STICKY if has_many else ONE_DRAW):
        # A few names for the actions, or for parts of them, look just like a few draws.
        imbalance = grouping.units.imbalance(int(np.bincount(grouping.units.action).argmax()))
        is_draws = has_many or (values > actions and (levels_differ or imbalance < level))
        return Tie(column, True, stickiness > ONE_DRAW, False, max(sizes)) if is_draws else None
    if has_many and grouping.carry_over < level:
        return Tie(column, True, False, effects_differ, max(sizes))
    matters = effects_differ or (has_many and levels_differ)
    if matters and values >= MIN_GROUPS and grouping.follows_the_action > 10 * LEVEL:
        return Tie(column, has_many, False, effects_differ, max(sizes))
    return None


def _recurs(key: Ints) -> bool:
    known = key[key != 0]
    return 1 < len(pd.unique(known)) < len(known)


def _without_placeholders(
    units: Units, value: Ints, is_alone: Bools
) -> tuple[Ints, tuple[int, ...]]:
    """Gives a value of its own to each unit with a gap or a placeholder.

    A placeholder is far commoner than the other ids, and its rows are fresh draws.
    """
    sizes, placeholders = np.bincount(value, ~is_alone), []
    if len(sizes) >= MIN_CLUSTERS:
        top = np.argsort(-sizes)[: MAX_PLACEHOLDERS + 1]
        leads = np.flatnonzero(sizes[top[:-1]] > PLACEHOLDER_LEAD * np.maximum(sizes[top[1:]], 2))
        for each in top[: leads.max(initial=-1) + 1]:
            if np.ptp(units.action[held := value == each]):
                is_alone |= held
                placeholders.append(int(units.rows[units.starts[held.argmax()]]))
    if is_alone.any():
        is_held = np.bincount(value, ~is_alone) > 0
        value = np.where(is_alone, is_held.sum() + is_alone.cumsum(), is_held.cumsum()[value]) - 1
    return value, tuple(placeholders)
