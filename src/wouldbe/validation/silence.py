"""Finds a group, such as a platform or a day, in which one arm of a trial has no events at all.

Its tracking may be broken there, so the verdict is also made without that group's outcomes.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from wouldbe.logs import Log
from wouldbe.logs.database import literal
from wouldbe.logs.recounts import Way
from wouldbe.util.private import private
from wouldbe.util.wording import count
from wouldbe.validation.independence.names import column_names
from wouldbe.validation.independence.units import FITS
from wouldbe.validation.suite import TRIAL, Finding

CHECK = "silent_arm"
SAMPLE_CELLS = 500_000


def with_tracked_counts(log: Log) -> tuple[Log, list[Finding]]:
    """`log` is read by arm, or its actions stand for arms."""
    keys, ways, findings = _keys(log), {}, []
    for name in log.written.deciding_metrics if keys else ():
        cells = _silent_cells(log, list(keys.values()), name)
        if cells.empty or TRIAL.allows({"silence_p_value": cells["chance"].min()}):
            continue
        cell = cells.to_dict("records")[cells["chance"].argmin()]
        column, key = list(keys.items())[cell["key"]]
        label = None if pd.isna(cell["label"]) else cell["label"]
        ways[name] = Way("tracked", f"({key}::varchar is not distinct from {literal(label)})")
        where = private(
            f"Where {column} is {'missing' if label is None else repr(label)}",
            f"For one value of {column}",
        )
        fault = (
            f"{where}, {log.actions[cell['arm']]!r} has no {name!r} at all, while the other arms "
            f"have {count(cell['rival_events'], 'event')}. If it is not tracked there, the gain "
            "is biased. A verdict must also stand without those outcomes."
        )
        findings.append(Finding(CHECK, {"silence_p_value": cell["chance"]}, fault))
    return log.recounted(ways), findings


def _keys(log: Log) -> dict[str, str]:
    """Arms that are policies choose by the features, so they may well be silent by those."""
    names, time = column_names(log), log.mapping.columns.get("time")
    keys = {
        repr(name): log.mapping.log.bind(name, "").label
        for name in (*names.tried, *names.flags)
        if not (log.written.columns.arm and name in names.features)
    }
    return keys | ({"the day": f"({time})::date"} if time else {})


def _silent_cells(log: Log, keys: list[str], name: str) -> pd.DataFrame:
    """With the chance that none of a value's events fell on the arm, at its rate elsewhere."""
    relation, columns = log.mapping.log, log.mapping.columns
    values = {"view": relation.view, "keys": keys, "arm": columns["action"]}
    values["unit"] = columns.get("cluster", "__place")
    values["value"] = relation.bind(log.written.metrics[name].column, "").number
    thinning = 1 + log.rows * len(keys) // SAMPLE_CELLS
    table = relation.database.table("silent_cells", thinning=thinning, **values).to_pandas()
    n = table.iloc[:, 3:].astype(float)
    own_rate = n.arm_events / (n.arm_units - n.units)
    rivals_rate = (n.all_events - n.arm_events - n.rival_events) / (
        n.all_units - n.arm_units - n.rival_units
    )
    due = n.units * np.fmin(own_rate / rivals_rate, 1)
    table["chance"] = (n.rival_units / (n.rival_units + due)) ** n.rival_events
    # A value that draws more of one arm was recorded after the decision.
    share, size = n.arm_units / n.all_units, n.units + n.rival_units
    z = (n.units - share * size) / np.sqrt(size * share * (1 - share))
    return table[2 * ndtr(-z.abs()) > FITS]
