"""Episodes that were still running when the log ended, as marked or as their times show."""

from collections.abc import Iterator

import numpy as np

from wouldbe.errors import DataError
from wouldbe.logs import Log
from wouldbe.logs.clocks import possible_clock
from wouldbe.policies.support import MAX_EXAMPLES
from wouldbe.util.wording import by_clock, count, listing, number, percent
from wouldbe.validation.suite import Finding

# In a log of whole episodes the number due to outlast the last is about exponential with mean 1.
BEYOND_CHANCE = 10


def refuse_truncated(log: Log) -> None:
    """The later rewards of an episode that the log's end cut off are unknown."""
    is_marked = log.config.columns.truncated or log.as_of
    if not (log.written.shape.unfolds_in_time and is_marked):
        return
    starts = [
        c.row_index[c.truncated & (c.step == 0)] for c in log.chunks() if c.truncated is not None
    ]
    if len(cut := np.sort(np.concatenate(starts))):
        message = (
            f"The log's end cuts off {count(len(cut), 'episode')}, such as "
            f"{listing(log.unit_labels(cut[:MAX_EXAMPLES].tolist()))}. Counting them as ended "
            "would lose their later rewards, and leaving out only them would favour short "
            "episodes. Keep just the episodes that began early enough for every one to have ended; "
            "or keep the first N steps of those that began at least N steps before the end, and "
            "unmark them."
        )
        if log.config.rewards and log.config.rewards.window:
            message += (
                " The log counts as ending one `rewards.window` before its last event, so drop "
                "those episodes' decisions and keep all reward events."
            )
        raise DataError.of("truncated", message)


def running_findings(log: Log) -> Iterator[Finding]:
    """Counts the episodes that would outlast the log if they ran as long as the earlier half."""
    if not log.config.shape.unfolds_in_time:
        return
    relation, clock = log.mapping.log, possible_clock(log.mapping)
    if not (log.period or clock):
        return
    values = {"mapping": log.mapping, "clock": clock and relation.bind(clock, "").time}
    spans = relation.database.table(
        "episode_spans", as_of=log.period and log.period.as_of, **values
    )
    began, ended, steps = (spans[name].to_numpy() for name in ("began", "ended", "steps"))
    is_early = began <= np.median(began)
    durations = np.sort((ended - began)[is_early])
    risk = 1 - np.searchsorted(durations, ended.max() - began, "right") / len(durations)
    # With all their steps they have ended, however soon.
    due, lack_steps = risk.sum(), risk @ (steps - steps[is_early].mean()) < 0
    share = float(due / len(began)) if due > BEYOND_CHANCE and lack_steps else 0.0
    fault = (
        f"About {count(round(due), 'episode')} ({percent(share)}) began too late to have ended "
        "when the log did, so their later rewards are missing. Keep just the episodes that began "
        f"at least {number(durations[-1] / 3600)} hours before the end, as long as an earlier one "
        "lasted; or keep the first N steps of those that had time for N."
    )
    fault = by_clock(clock, fault) if clock else fault
    fine = "The episodes had time to end before the log did."
    yield Finding("running_episodes", {"share_still_running": share}, fault, fine)
