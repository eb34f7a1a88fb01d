"""Finds an outcome that stands on several rows, and has it counted once as well.

A join can write a user's, a session's or a day's one outcome on each of its rows, and a running
total carries every outcome on to the later ones.
"""

from typing import NamedTuple

from wouldbe.logs import Log
from wouldbe.logs.recounts import Way
from wouldbe.validation.independence.names import column_names
from wouldbe.validation.suite import ROWS, Finding

CHECK = "repeated_outcome"
SAMPLE_ROWS = 1_000_000
FEW_UNITS = 5  # so many may agree by chance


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
    relation, columns, metric = log.mapping.log, log.mapping.columns, log.written.metrics[name]
    values = {"view": relation.view, "unit": columns[by], "thinning": 1 + log.rows // SAMPLE_ROWS}
    values["value"], nouns = relation.bind(metric.column, "").number, list(keys)
    step = columns["step"] if by == "unit" else None
    by_key = relation.database.run("repeated_outcome", keys=list(keys.values()), **values)
    for index, *counts in by_key:
        if share := _share_at_fault(*counts):
            if metric.total and not index:
                return None  # the config has said that every row earns it
            way = Way("once", keys[nouns[index]], step, is_mean=not (step or metric.total))
            words = (
                f"All rows of nearly every {nouns[index]} agree on {name!r}, as they do when its "
                "one outcome is joined onto each."
            )
            return Repeat(share, way, words)
    if by == "unit" and not log.written.shape.unfolds_in_time:
        return None
    if order := step or columns.get("time"):
        [(rising, falling)] = relation.database.run("running_total", order=order, **values)
        if share := _share_at_fault(rising, falling):
            words = f"In nearly every {nouns[0]}, {name!r} never falls, like a running total."
            return Repeat(share, Way("rises", columns[by], order), words)
    return None


def _share_at_fault(telling: int, against: int) -> float | None:
    share = telling / (telling + against) if telling > FEW_UNITS else 0.0
    return None if ROWS.allows({"share_repeating": share}) else share
