"""A column that could be the decisions' time, where the config maps none."""

import numpy as np

from wouldbe.logs.expressions import log_columns_read
from wouldbe.logs.mapping import Mapping
from wouldbe.util.arrays import Ints


def possible_clock(mapping: Mapping) -> str | None:
    """The briefest of the dates and times that the config does not read, and that every row has."""
    log, origins = mapping.log, mapping.origins.values()
    names = [name for name, kind in log.types.items() if kind in ("TIMESTAMP", "DATE")]
    if mapping.config.columns.time or not names:
        return None
    texts = [each.text for each in origins if each.relation is log]
    read = {name for text in texts for name in log_columns_read(log, text)}
    spans = {
        name: span
        for name in names
        if name not in read
        for (span,) in log.database.run("clock", view=log.view, time=log.bind(name, "").time)
    }
    return min(spans, key=spans.__getitem__, default=None)


def days_by(mapping: Mapping, clock: str) -> Ints:
    """Each row's day since 1970, in an array that a row index looks up."""
    log = mapping.log
    table = log.database.table("days", view=log.view, time=log.bind(clock, "").time)
    rows = table["row_index"].to_numpy()
    days = np.zeros(rows.max() + 1, np.int64)
    days[rows] = table["day"].to_numpy()
    return days
