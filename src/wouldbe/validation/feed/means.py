"""Has a mean, such as a rating or a wait, also judged on just the decisions that have one."""

import numpy as np

from wouldbe.logs import Log
from wouldbe.logs.database import literal
from wouldbe.logs.recounts import Way

SAMPLE_ROWS = 10_000
LOW, FAR = 0.01, 0.1  # real outcomes begin at this quantile, and above this share of their median


def with_means_of_events(log: Log) -> Log:
    """The others hold a placeholder, so more raters would pass for better ratings."""
    ways = {}
    for name in log.written.deciding_metrics:
        metric = log.written.metrics[name]
        if not (metric.per or metric.total) and (blank := _placeholder(log, name)) is not None:
            column = log.mapping.log.bind(metric.column, "").number
            ways[name] = Way("events", f"({column} = {literal(blank)})", is_mean=True)
    return log.recounted(ways)


def _placeholder(log: Log, name: str) -> float | None:
    """The default of a mean of events or, where less is better, a value too good to be real."""
    written, metric = log.written, log.written.metrics[name]
    source = written.rewards and written.rewards.columns.get(metric.column)
    if source and source.aggregate == "mean" and source.default == 0:
        return 0.0
    if metric.goal == "max" or metric.cost or written.shape.unit_key:
        return None
    values = log.sample(SAMPLE_ROWS).outcomes[name]
    least, real = float(values.min()), values[values > values.min()]
    if least > 0 or len(real) <= len(values) / 2:  # a cost that most rows lack is rightly zero
        return None
    low, median = np.quantile(real, [LOW, 0.5])
    step = np.diff(np.unique(real)).min(initial=np.inf)  # a count's zero is but one step down
    return least if low > max(FAR * median, least + 2 * step, 0) else None
