"""Finds rewards that come too late to count, more for one action than for the others."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wouldbe.config.sources import Rewards
from wouldbe.logs import Log
from wouldbe.logs.expressions import log_columns_read
from wouldbe.util.wording import percent
from wouldbe.validation.losses import Gap, action_name, by_action, uneven_losses
from wouldbe.validation.suite import Finding

AGE_QUANTILES = ((np.arange(100) + 0.5) / 100).tolist()
SECOND_LEVEL = 0.01  # of a test that only confirms another


def unripe_findings(log: Log, settings: Rewards, by_number: bool = True) -> Iterator[Finding]:
    """Without `by_number`, only amounts are compared."""
    if not (settings.time and log.period):
        return
    adds_up = any(column.aggregate == "sum" for column in settings.columns.values())
    counted = uneven_losses(_sums(log, settings, adds_up=adds_up)) if by_number else []
    gaps = [*((gap, "the rewards") for gap in counted), *_gaps_in_amounts(log, settings)]
    size, fault = 0.0, ""
    if gaps:
        gap, what = max(gaps, key=lambda each: round(each[0].size, 9))
        fate, remedy = "have yet to come", "Set `rewards.window`, so that young decisions wait"
        if settings.window:
            fate, remedy = "come after the window", "Widen `rewards.window`"
        size = gap.size
        fault = (
            f"At least {percent(gap.own)} of {what} for {action_name(log, gap.action)} "
            f"{fate}, against {percent(gap.others)} for the others, which favours whatever pays "
            f"sooner. {remedy}: it must outlast nearly every reward's delay."
        )
    fine = "No action is shown to lose more of its rewards to delay than the others."
    yield Finding("unripe_rewards", {"gap_in_share_unripe": size}, fault, fine)


def _gaps_in_amounts(log: Log, settings: Rewards) -> Iterator[tuple[Gap, str]]:
    """Of each summed column that a verdict reads, the gaps in the share that comes too late.

    An action that only raises early amounts has a smaller share too, and its gain is real. So the
    amount that a decision misses must differ as well, and the same way.
    """
    metrics = [log.written.metrics[name] for name in log.written.deciding_metrics]
    texts = [text for metric in metrics for text in (metric.column, metric.per) if text]
    read = {name for text in texts for name in log_columns_read(log.mapping.log, text)}
    for (number, (name, column)), sign in product(enumerate(settings.columns.items()), (1, -1)):
        if name not in read or column.aggregate != "sum":
            continue
        sums = partial(_sums, log, settings, amount=f"amount{number}", sign=sign)
        if shares := uneven_losses(sums()):
            missed = uneven_losses(sums(per_decision=True), SECOND_LEVEL)
            ways = {(gap.action, gap.own > gap.others) for gap in missed}
            what = f"the amounts of {name!r}{', by late refunds alone,' if sign < 0 else ''}"
            yield from ((g, what) for g in shares if (g.action, g.own > g.others) in ways)


def _sums(log: Log, settings: Rewards, **values: Any) -> pd.DataFrame:
    assert log.period
    values = {"adds_up": True, "amount": None, "per_decision": False} | values
    values |= {"as_of": log.period.as_of, "has_window": bool(settings.window)}
    return by_action(log, "unripe", grid=AGE_QUANTILES, **values)
