"""When a `trained_until` that is a bare date ends, in the log's own time."""

from datetime import time

import pandas as pd

from wouldbe.config import Config
from wouldbe.logs.expressions import log_columns_read
from wouldbe.logs.relation import Relation

LAST_ZONE = "Etc/GMT+12"  # where a day ends last, for times with many offsets


def with_whole_days(config: Config, log: Relation) -> Config:
    """A day is over only once it has ended both in UTC and in the zone of the log's times."""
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
