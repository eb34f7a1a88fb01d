"""When a policy's training ends, in the log's own time, and which rows come later."""

from datetime import UTC, time

import numpy as np
import pandas as pd

from wouldbe.config import Config, Policy
from wouldbe.config.registered import Registered, in_utc
from wouldbe.logs.chunk import Chunk
from wouldbe.logs.expressions import log_columns_read
from wouldbe.logs.relation import Relation
from wouldbe.logs.selection import time_span
from wouldbe.util.arrays import Bools

LAST_ZONE = "Etc/GMT+12"  # where a day ends last, for times with many offsets


def after_training(policy: Policy, chunk: Chunk) -> Bools:
    if not (cut := policy.trained_until) or chunk.time is None:
        return np.ones(len(chunk), bool)
    cut = cut.astimezone(UTC).replace(tzinfo=None) if cut.tzinfo else cut
    later = chunk.time > np.datetime64(cut)
    # A unit is held out whole or not at all.
    return later if chunk.unit is None else (np.bincount(chunk.unit, ~later) == 0)[chunk.unit]


def _after_registrations(config: Config, log: Relation) -> Config:
    """Judges each registered version on the later rows, if the log has some."""
    versions = {name: p for name, p in config.policies.items() if isinstance(p, Registered)}
    if not (versions and config.columns.time):
        return config
    end = in_utc(time_span(log, log.bind(config.columns.time, "columns.time").time)[1])
    policies = {
        name: policy.model_copy(update={"trained_until": policy.registered})
        for name, policy in versions.items()
        if end and policy.registered < end
    }
    return config.model_copy(update={"policies": config.policies | policies})


def with_whole_days(config: Config, log: Relation) -> Config:
    """A day is over only once it has ended both in UTC and in the zone of the log's times."""
    config = _after_registrations(config, log)
    days = {
        name: pd.Timestamp(cut)
        for name, policy in config.policies.items()
        if (cut := policy.trained_until) and cut.time() == time.max and not cut.tzinfo
    }
    if not (days and config.columns.time):
        return config
    zoned = log_columns_read(log, config.columns.time) & log.clocks.keys()
    zones = ["UTC", *(log.zones.get(column, LAST_ZONE) for column in zoned)]
    policies = dict(config.policies)
    for name, day in days.items():
        ends = (day.tz_localize(z, ambiguous=False, nonexistent="shift_forward") for z in zones)
        policies[name] = policies[name].model_copy(
            update={"trained_until": max(ends).to_pydatetime()}
        )
    return config.model_copy(update={"policies": policies})
