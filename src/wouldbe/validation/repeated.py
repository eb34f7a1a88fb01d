"""Finds an outcome that stands on several rows, and has it counted once as well.

A join can write a user's, a session's or a day's one outcome on each of its rows, and a running
total carries every outcome on to the later ones.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from wouldbe.logs import Log
from wouldbe.logs.recounts import Way
from wouldbe.validation.independence.names import column_names
from wouldbe.validation.suite import ROWS, Finding

CHECK = "repeated_outcome"
SAMPLE_ROWS, GLANCE_ROWS = 1_000_000, 30_000
FEW_UNITS, MANY_UNITS = 5, 50  # the few may agree by chance, and the many cannot disagree by it


class Repeat(NamedTuple):
    share: float  # of the units that could tell
    way: Way
    words: str


def with_single_counts(log: Log, by: str) -> tuple[Log, list[Finding]]:
    """`by` is `unit` or `cluster`. The verdict is later held against the single count."""
    written, keys = log.written, _keys(log, by)
    found = {
        name: repeat
        for name in written.deciding_metrics
        if written.metrics[name].per in (None, "1") and (repeat := _repeat(log, by, keys, name))
    }
    then = "A verdict must also stand with each outcome counted once."
    findings = [
        Finding(CHECK, {"share_repeating": each.share}, f"{each.words} {then}")
        for each in found.values()
    ]
    return log.recounted({name: each.way for name, each in found.items()}), findings


def _keys(log: Log, by: str) -> dict[str, str]:
    """The unit, and then what could be parts of a cluster: SQL for each, by its noun."""
    relation, columns = log.mapping.log, log.mapping.columns
    if by == "unit":
        return {log.written.shape.unit: columns[by]}
    unit, names = f"value of {log.cluster!r}", column_names(log)
    keys = {unit: columns[by]}
    if "time" in columns:
        keys[f"{unit} on one day"] = f"({columns[by]}, ({columns['time']})::date)"
    for name in (name for name in names.tried if name not in names.strata):
        if (column := relation.bind(name, "")).type == "DATE":
            keys[f"{unit} on one {name!r}"] = f"({columns[by]}, {column.sql})"
        else:
            keys.setdefault(f"value of {name!r}", column.key)
    return keys


def _repeat(log: Log, by: str, keys: dict[str, str], name: str) -> Repeat | None:
    columns, metric = log.mapping.columns, log.written.metrics[name]
    step, nouns = columns["step"] if by == "unit" else None, list(keys)
    for index, share in _at_fault(log, "repeated_outcome", by, name, list(keys.values())):
        if metric.total and not index:
            return None  # the config has said that every row earns it
        way = Way("once", keys[nouns[index]], step, is_mean=not (step or metric.total))
        words = (
            f"All rows of nearly every {nouns[index]} agree on {name!r}, as they do when its "
            "one outcome is joined onto each."
        )
        return Repeat(share, way, words)
    order = step or columns.get("time")
    if order and (by == "cluster" or log.written.shape.unfolds_in_time):
        for _, share in _at_fault(log, "running_total", by, name, [order]):
            words = f"In nearly every {nouns[0]}, {name!r} never falls, like a running total."
            return Repeat(share, Way("rises", columns[by], order), words)
    return None


def _at_fault(
    log: Log, query: str, by: str, name: str, keys: list[str]
) -> Iterator[tuple[int, float]]:
    """The query counts, for each key, the units that show the fault and those that are against it.

    A glance at few rows rules out most keys. Only a rare outcome needs the many.
    """
    relation, unit = log.mapping.log, log.mapping.columns[by]
    value = relation.bind(log.written.metrics[name].column, "").number
    run = partial(relation.database.run, query, view=relation.view, unit=unit, value=value)
    left = dict(enumerate(keys))
    if log.rows > GLANCE_ROWS:
        for index, telling, against in run(keys=left, thinning=1 + log.rows // GLANCE_ROWS):
            if against > telling + MANY_UNITS:
                del left[index]
    counts = run(keys=left, thinning=1 + log.rows // SAMPLE_ROWS) if left else []
    for index, telling, against in counts:
        share = telling / (telling + against) if telling > FEW_UNITS else 0.0
        if not ROWS.allows({"share_repeating": share}):
            yield index, share
