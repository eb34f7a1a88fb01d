"""Keeps the models from adjusting for what an action has already changed.

Where one draw serves all of a cluster's rows, a feature of a later row, such as recent spend, may
be a result of that draw. Adjusting for it would take that part of the effect out of the gain.
"""

import numpy as np

from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.support import MIN_MISSED_DRAWS
from wouldbe.util.wording import listing

SAMPLE_ROWS = 30_000
FEW_SWITCHES = 0.05  # of those that fresh draws would make


def changing_features(chunk: Chunk) -> set[str]:
    """Those that change within some cluster."""
    values = chunk.features.groupby(chunk.cluster).nunique(dropna=False)
    return set(values.columns[(values > 1).any()])


def without_mediators(log: Log, features: list[str]) -> tuple[Log, str]:
    """Also says what was done."""
    names, cluster = listing(map(repr, features)), repr(log.cluster)
    words = f"The models see {names} as on the first row of each value of {cluster}"
    if "time" not in log.mapping:
        words = f"Without `columns.time`, the models do not see {names}"
    why = "what changes within a cluster may follow from its draw"
    return log.read_as(log.config, withheld=features), f"{words}: {why}."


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
