"""Has a mean of events, such as a rating, also judged on just the decisions that have one."""

from wouldbe.logs import Log
from wouldbe.logs.recounts import Way


def with_means_of_events(log: Log) -> Log:
    """The others hold the default, so more raters would pass for better ratings."""
    written, ways = log.written, {}
    for name in written.deciding_metrics if written.rewards else ():
        metric = written.metrics[name]
        source = written.rewards and written.rewards.columns.get(metric.column)
        is_said = metric.per or metric.total
        if source and source.aggregate == "mean" and source.default == 0 and not is_said:
            column = log.mapping.log.bind(metric.column, "").sql
            ways[name] = Way("events", f"({column} = 0)", is_mean=True)
    return log.recounted(ways)
