"""When the rows that judge a policy were logged, which tells what two looks have in common."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wouldbe.estimation.estimates import Estimates

HOUR = 3_600


@dataclass(frozen=True)
class Traffic:
    rows: dict[int, int]  # by the hour since 1970; empty if the log has no time

    def between(self, start: str | None, end: str | None) -> int:
        """The rows in the hours that lie wholly between these times. None sets no limit."""
        first = _hours(start) if start else -np.inf
        last = _hours(end) if end else np.inf
        return sum(rows for hour, rows in self.rows.items() if first <= hour <= last - 1)


def traffic_of(estimates: Estimates) -> dict[str, Traffic]:
    config = estimates.config
    scopes = {name: estimates.estimands.scope(name) for name in config.policies}
    counts: dict[object, Counter[int]] = {scope: Counter() for scope in scopes.values()}
    for load in estimates.scored.parts if config.columns.time else ():
        if (chunk := load()).time is None:
            continue
        for scope in set(scopes.values()):
            times = chunk.time[chunk.within(scope).rows] if scope else chunk.time
            hours = times[~np.isnat(times)].astype("datetime64[h]").astype(int)
            found, rows = np.unique(hours, return_counts=True)
            counts[scope].update(dict(zip(found.tolist(), rows.tolist(), strict=True)))
    return {name: Traffic(dict(counts[scope])) for name, scope in scopes.items()}


def _hours(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp() / HOUR
