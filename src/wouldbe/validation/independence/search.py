"""Tries each unmapped column as the cluster, and hands on the log with those that matter."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from wouldbe.logs import Log
from wouldbe.logs.clusters import MIN_CLUSTERS, FoundCluster
from wouldbe.logs.expressions import log_columns_read
from wouldbe.logs.union import FRACTIONS
from wouldbe.util.arrays import Bools, Ints
from wouldbe.util.wording import listing
from wouldbe.validation.independence.units import Grouping, Units
from wouldbe.validation.suite import Finding

LEVEL = 0.001  # over all columns
MAX_ROWS = 1_000_000  # a larger log is thinned to about so many
MIN_DESIGN_EFFECT = 1.1
MANY = 1.5 * MIN_CLUSTERS  # effective values, with room for a policy's uneven weights
MIN_GROUPS = 3  # a flag is a fixed stratum
STICKY, ONE_DRAW = 0.1, 0.8
PLACEHOLDER_LEAD, MAX_PLACEHOLDERS = 3, 3
AFTER_OR_FIXED = "action", "propensity", "outcome", "weight", "step", "time"


class Tie(NamedTuple):
    """A column whose rows are not independent."""

    column: FoundCluster
    is_cluster: bool  # if not, its few values only widen a gain that differs between them
    is_one_draw: bool
    effects_differ: bool
    design_effect: float


def with_found_clusters(log: Log) -> tuple[Log, list[Finding]]:
    if log.config.columns.cluster or log.config.independent:
        return log, []
    ties = sorted(_ties(log), key=lambda tie: (tie.is_one_draw, tie.design_effect), reverse=True)
    if not ties:
        return log, []
    cluster = next((tie.column for tie in ties if tie.is_cluster), None)
    # A cluster cannot hold columns that cut across it, so those are treated as days are.
    groups = [tie.column.column for tie in ties if tie.column != cluster and tie.effects_differ]
    names = listing(map(repr, [*([cluster.column] if cluster else []), *groups]))
    fault = (
        f"Rows that share a value of {names} share their action or how they respond, so they are "
        "treated as dependent. Set `columns.cluster` to confirm that or to choose another column; "
        "list a fixed stratum as a feature or segment; or set `independent: true`."
    )
    finding = Finding("undeclared_cluster", {"undeclared_clusters": len(ties)}, fault)
    return log.tied_by(cluster, groups), [finding]


def _ties(log: Log) -> Iterator[Tie]:
    names, read = _unmapped(log)
    if not names:
        return
    shards = -(-log.rows // MAX_ROWS)
    keys = log.hashed_keys(names, shards)
    names = [name for name in names if _recurs(keys[name].to_numpy())]
    if not names:
        return
    units = Units.of(log, shards)
    places = keys.index.get_indexer(pd.Index(units.rows))
    for name in names:
        by_row = keys[name].to_numpy()[places]
        key = by_row[units.starts]
        if (np.repeat(key, np.diff(units.starts, append=len(by_row))) != by_row).any():
            continue  # it changes within an episode or slate
        if units.is_told_by(value := pd.factorize(key)[0]):
            continue
        value, placeholders = _without_placeholders(units, value, key == 0)
        grouping, column = Grouping(units, value), FoundCluster(name, placeholders)
        tie = _tie(grouping, column, LEVEL / len(names), shards)
        if tie and (tie.is_cluster or name not in read):
            yield tie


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
        is_draws = has_many or (values > actions and (levels_differ or grouping.imbalance < level))
        return Tie(column, True, stickiness > ONE_DRAW, False, max(sizes)) if is_draws else None
    if has_many and grouping.carry_over < level:
        return Tie(column, True, False, effects_differ, max(sizes))
    matters = effects_differ or (has_many and levels_differ)
    if matters and values >= MIN_GROUPS and grouping.follows_the_action > 10 * LEVEL:
        return Tie(column, has_many, False, effects_differ, max(sizes))
    return None


def _unmapped(log: Log) -> tuple[list[str], set[str]]:
    """The columns that could name a cluster, and those that the config's expressions read."""
    relation, mapped, read = log.mapping.log, set(), set()
    for part, origin in log.mapping.origins.items():
        if origin.relation is relation:
            columns = log_columns_read(relation, origin.text)
            read |= columns
            if relation.column(origin.text) or part.startswith(AFTER_OR_FIXED):
                mapped |= columns
    types = {name: kind for name, kind in relation.types.items() if name not in mapped}
    if fractions := [name for name, kind in types.items() if kind in FRACTIONS]:
        values = [relation.bind(name, "").sql for name in fractions]
        [whole] = relation.database.run(
            "whole_numbers", view=relation.view, values=values, rows=MAX_ROWS // 10
        )
        for name, is_whole in zip(fractions, whole, strict=True):
            if is_whole is False:
                del types[name]
    return sorted(name for name, kind in types.items() if kind != "BOOLEAN"), read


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
