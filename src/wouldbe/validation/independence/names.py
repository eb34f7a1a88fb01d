"""The columns by which a log's rows could be grouped: those not known to follow the decision."""

from collections.abc import Collection, Sequence
from string import digits
from typing import NamedTuple

from wouldbe.logs import Log
from wouldbe.logs.arms import columns_that_follow
from wouldbe.logs.expressions import log_columns_read
from wouldbe.logs.union import FRACTIONS

AFTER_OR_FIXED = "action", "propensity", "outcome", "weight", "step", "time"
SAMPLE_ROWS = 100_000  # that must hold whole numbers


class Names(NamedTuple):
    tried: Sequence[str] = ()  # as the cluster
    flags: Sequence[str] = ()
    strata: Collection[str] = ()  # features and segments
    features: Collection[str] = ()
    read: Collection[str] = ()  # by the config's expressions


def column_names(log: Log) -> Names:
    relation, mapped, read = log.mapping.log, set[str](), set[str]()
    features, segments = set[str](), set[str]()
    if log.written.arms:
        mapped |= columns_that_follow(log.written, relation)
    for part, origin in log.mapping.origins.items():
        if origin.relation is relation:
            columns = log_columns_read(relation, origin.text)
            read |= columns
            if part.startswith(AFTER_OR_FIXED):
                mapped |= columns
            elif relation.column(origin.text):
                kind = part.rstrip(digits)
                {"feature": features, "segment": segments}.get(kind, mapped).update(columns)
    is_logged = "propensity" in log.mapping or "logging" in log.mapping.tables
    if not (is_logged and log.config.columns.action):
        mapped |= features  # nothing says how far the logger followed them
    types = {name: kind for name, kind in relation.types.items() if name not in mapped}
    if fractions := [name for name, kind in types.items() if kind in FRACTIONS]:
        values = [relation.bind(name, "").sql for name in fractions]
        [whole] = relation.database.run(
            "whole_numbers", view=relation.view, values=values, rows=SAMPLE_ROWS
        )
        for name, is_whole in zip(fractions, whole, strict=True):
            if is_whole is False:
                del types[name]
    tried = sorted(name for name, kind in types.items() if not kind.startswith(("BOOLEAN", "MAP")))
    flags = sorted(name for name, kind in types.items() if kind == "BOOLEAN")
    return Names(tried, flags, features | segments, features, read)
