"""Checks events that name only a user, since many owe nothing to the decision that takes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from wouldbe.logs import Log
from wouldbe.logs.arms import reads_rewards
from wouldbe.util.wording import number, percent
from wouldbe.validation.feed.unripe import unripe_findings
from wouldbe.validation.losses import LEVEL, Gap, action_name, by_action
from wouldbe.validation.suite import FEED, TRIAL, Finding

HOUR = 3600
FEW_LATE = 0.02


def attribution_findings(log: Log, is_summed: bool = False) -> Iterator[Finding]:
    """`is_summed` says that each user's total decides."""
    config, events = log.written, log.reward_events
    metrics = [config.metrics[name] for name in config.deciding_metrics]
    texts = [text for metric in metrics for text in (metric.column, metric.per) if text]
    if not (
        events and log.period and any(reads_rewards(config, log.mapping.log, t) for t in texts)
    ):
        return
    users = _query(log, "users").iloc[0]
    # If each user has one episode and it takes every event, which step does so is of no account.
    is_whole = users["units"] == users["users"] and config.shape.unfolds_in_time
    is_whole &= events.fates["late"] <= FEW_LATE * events.fates["counted"]
    uneven = [] if is_whole else gaps(log, "total" if is_summed else "covered")
    yield (coverage := _coverage_finding(log, uneven))
    if events.is_dated:
        fault = (
            f"The events have dates and no times, and {percent(users['crowded'])} of them fall on "
            "a day with several decisions for their user. Give their times, or their decision's id."
        )
        yield Finding("reward_attribution", {"share_on_crowded_days": users["crowded"]}, fault)
    else:
        yield _early_finding(log, events.fates["counted"] / log.rows)
    # An early next decision leaves no time for late events, which is then no sign of delay.
    if (window := events.settings.window) and FEED.allows(coverage.quantities):
        # An action that earns more has a smaller share of late events too, if those are organic.
        # So their number must differ as well: soon after the window, or as far as the log shows.
        horizons = 2 * window.total_seconds(), float(np.nan_to_num(users["age"]))
        is_moved = any(gaps(log, "late", horizon=each) for each in horizons)
        yield from unripe_findings(log, events.settings, by_number=is_moved)


def users_keep_their_action(log: Log) -> bool:
    return TRIAL.allows({"share_in_two_arms": _query(log, "users")["mixed"].iloc[0]})


def gaps(log: Log, measure: str, level: float = LEVEL, **values: Any) -> list[Gap]:
    """The actions that differ from the others by attribution_gaps.sql, widest first."""
    means = _query(log, "attribution_gaps", measure=measure, **values)
    noise = -ndtri(level / (2 * max(len(means), 1))) * np.sqrt(means["variance"].clip(lower=0))
    real = means[(means["own"] - means["others"]).abs() > noise + 1e-9 * means["own"].abs()]
    found = map(Gap, real["action"], real["own"], real["others"])
    return sorted(found, key=lambda gap: (-round(gap.size, 3), -gap.own))


def _query(log: Log, query: str, **values: Any) -> pd.DataFrame:
    events, period = log.reward_events, log.period
    assert events
    assert period
    window = events.settings.window and events.settings.window.total_seconds()
    values |= {"mapping": log.mapping, "as_of": period.as_of, "is_dated": events.is_dated}
    return by_action(log, query, window=window, **values)


def _coverage_finding(log: Log, found: list[Gap]) -> Finding:
    size, fault = 0.0, ""
    for gap in found[:1]:
        size, name = gap.size / max(gap.own, gap.others), action_name(log, gap.action)
        fault = (
            f"The action changes when a user's next decision comes, so {name} "
            f"is credited with the events of {number(gap.own / HOUR)} hours, and the others with "
            f"those of {number(gap.others / HOUR)}. Events that would have come anyway then pass "
            "for a gain. Join them by their decision's id, shorten `rewards.window` to the least "
            "time between a user's decisions, or compare totals in a trial by user, with `arms`."
        )
    fine = "No action is shown to be credited with events over a longer time than the others."
    return Finding("reward_attribution", {"gap_in_time_covered": size}, fault, fine)


def _early_finding(log: Log, events_a_decision: float) -> Finding:
    size, fault = 0.0, ""
    for gap in gaps(log, "early")[:1]:
        size = gap.size / max(events_a_decision, gap.size)
        fault = (
            f"{percent(gap.own)} of users' first decisions for {action_name(log, gap.action)} come "
            f"just after an event, against {percent(gap.others)} for the others. An action cannot "
            "act before it is drawn: check both time zones."
        )
    fine = "The events just before a decision do not depend on its action."
    return Finding("early_rewards", {"share_early": size}, fault, fine)
