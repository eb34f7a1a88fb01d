"""Keeps the models from adjusting for what an action has already changed.

Where one draw serves all of a cluster's rows, a feature of a later row, such as recent spend, may
be a result of that draw. Adjusting for it would take that part of the effect out of the gain.
"""

import numpy as np

from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.support import MIN_MISSED_DRAWS
from wouldbe.util.wording import listing
from wouldbe.validation.suite import Finding

CHECK = "changing_features"
SAMPLE_ROWS = 30_000
FEW_SWITCHES = 0.05  # of those that fresh draws would make


def changing_features(chunk: Chunk) -> set[str]:
    """Those that change within some cluster."""
    assert chunk.cluster is not None
    follows, changing = np.diff(chunk.cluster) == 0, set[str]()
    for name, column in chunk.features.items():
        values = np.asarray(column.cat.codes if column.dtype == "category" else column)
        if not np.array_equal(values[1:][follows], values[:-1][follows], equal_nan=True):
            changing.add(name)
    return changing


def without_mediators(log: Log, features: list[str]) -> tuple[Log, list[Finding]]:
    if not features or CHECK in log.config.accept:
        return log, []
    seen = "see only its first value"
    if "time" not in log.mapping:
        seen = "do not see it, since no `columns.time` says which row came first"
    fault = (
        f"Each value of {log.cluster!r} drew once, so what changes within one may follow from its "
        f"draw: {listing(map(repr, features))}. The models {seen}. If no action can change it, "
        f"accept `{CHECK}` for a narrower interval."
    )
    findings = [Finding(CHECK, {"features_that_change": len(features)}, fault)]
    return log.with_mediators(features), findings


def possible_mediators(log: Log) -> list[str]:
    """For a log with propensities: its changing features, if each cluster drew once."""
    config = log.config
    if not (log.cluster and config.columns.features) or config.shape.unit_key:
        return []
    sample = log.sample(SAMPLE_ROWS)
    if sample.cluster is None or sample.propensity is None:
        return []
    later = np.flatnonzero(np.diff(sample.cluster) == 0) + 1
    due = len(later) - sample.propensity[later].sum() * config.shape.has_discrete_actions
    switches = np.count_nonzero(sample.action[later] != sample.action[later - 1])
    is_drawn_once = due >= MIN_MISSED_DRAWS and switches < FEW_SWITCHES * due
    return sorted(changing_features(sample)) if is_drawn_once else []
