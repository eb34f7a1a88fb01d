"""Finds rewards that come too late to count, more for one action than for the others."""

from collections.abc import Iterator

import numpy as np

from wouldbe.config.sources import Rewards
from wouldbe.logs import Log
from wouldbe.util.wording import percent
from wouldbe.validation.losses import action_name, by_action, uneven_losses
from wouldbe.validation.suite import Finding

AGE_QUANTILES = ((np.arange(100) + 0.5) / 100).tolist()


def unripe_findings(log: Log, settings: Rewards) -> Iterator[Finding]:
    if not (settings.time and log.period):
        return
    sums = by_action(
        log,
        "unripe",
        as_of=log.period.as_of,
        grid=AGE_QUANTILES,
        has_window=bool(settings.window),
        adds_up=any(column.aggregate == "sum" for column in settings.columns.values()),
    )
    size, fault = 0.0, ""
    for gap in uneven_losses(sums)[:1]:
        fate, remedy = "have yet to come", "Set `rewards.window`, so that young decisions wait"
        if settings.window:
            fate, remedy = "come after the window", "Widen `rewards.window`"
        size = gap.size
        fault = (
            f"At least {percent(gap.own)} of the rewards for {action_name(log, gap.action)} "
            f"{fate}, against {percent(gap.others)} for the others, which favours whatever pays "
            f"sooner. {remedy}: it must outlast nearly every reward's delay."
        )
    fine = "No action is shown to lose more of its rewards to delay than the others."
    yield Finding("unripe_rewards", {"gap_in_share_unripe": size}, fault, fine)
