"""Finds deciding metrics whose outcomes have yet to come for the log's youngest decisions."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

import pandas as pd

from wouldbe.config.schema import denominator
from wouldbe.logs import Log
from wouldbe.logs.clocks import possible_clock
from wouldbe.util.wording import by_clock, percent
from wouldbe.validation.feed.falls import (
    DAY,
    SHORT_PERIOD,
    Fall,
    chance_if_even,
    chance_if_no_steeper,
    first_low_age,
    pooled,
    seasons,
    steepest_fall,
)
from wouldbe.validation.losses import action_name, by_action
from wouldbe.validation.suite import FEED, Finding

FALL, EVEN_FALL, UNEVEN_FALL = "least_fall_in_level", "even_fall_in_level", "uneven_fall_in_level"
MIN_DAYS = 6  # for a log to be read in days
MAX_ACTIONS = 10  # that are tested alone
LEVEL = 0.05  # lenient, since sound logs lie far from the fall that must be shown
UNEVEN_LEVEL = 0.004  # strict, since sound logs may well trend
SIGNS = {1: "positive", -1: "negative"}


class Series(NamedTuple):
    name: str
    cells: pd.DataFrame  # the rows of daily_levels.sql
    hours: int  # in a period
    if_even: str | None  # what a fall counts as if all actions share it; None if it turns nothing


class Shown(NamedTuple):
    quantity: str
    size: float
    action: int | None  # None for all together
    fall: Fall


def ripeness_findings(log: Log) -> Iterator[Finding]:
    config, span = log.config, log.span
    if clock := possible_clock(log.mapping):
        yield from islice(_unmapped_findings(log, clock), 1)
    if not span or span[1] - span[0] < timedelta(days=1):
        return
    fine = "No deciding metric falls toward the end of the log in a way that could turn a verdict."
    for metric in config.deciding_metrics:
        for outcome in (each for each in (metric, denominator(metric)) if each in config.outcomes):
            sizes, fault = dict.fromkeys([FALL, EVEN_FALL, UNEVEN_FALL], 0.0), ""
            for series in _series(log, metric, outcome):
                shown = falls_shown(series.cells, series.hours, series.if_even)
                for each in shown:
                    sizes[each.quantity] = max(sizes[each.quantity], each.size)
                if fallen := [
                    each for each in shown if not FEED.allows({each.quantity: each.size})
                ]:
                    fault = _message(log, outcome, series, fallen)
            yield Finding("unripe_outcomes", sizes, fault, fine)


def _unmapped_findings(log: Log, clock: str) -> Iterator[Finding]:
    """By a column that only could be the decisions' time, only an uneven fall counts."""
    for metric in log.config.deciding_metrics:
        for series in _series(log, metric, metric, clock):
            for each in falls_shown(series.cells, series.hours, if_even=None):
                sizes = {each.quantity: each.size}
                if each.quantity == UNEVEN_FALL and not FEED.allows(sizes):
                    fault = by_clock(clock, _message(log, metric, series, [each]))
                    yield Finding("unripe_outcomes", sizes, fault)


def falls_shown(cells: pd.DataFrame, hours: int, if_even: str | None) -> list[Shown]:
    """The falls of all actions together and of each, and again those steeper than the others'."""
    season = seasons(cells["latest"].max(), cells["age"].max(), hours)
    actions = cells.groupby("action")["decisions"].sum().nlargest(MAX_ACTIONS).index
    level, likes = LEVEL / (len(actions) + 1), None if hours == DAY else season
    falls = {each: steepest_fall(_levels(cells, each), level, likes) for each in (None, *actions)}
    # A few days say too little of the swings between days to judge a fall that all actions share.
    kind = None if hours != DAY else if_even if chance_if_even(cells) > LEVEL else FALL
    return [Shown(kind, fall.least, each, fall) for each, fall in falls.items() if kind] + [
        Shown(UNEVEN_FALL, falls[each].seen, each, falls[each])
        for each in actions
        if falls[each].least > 0
        and chance_if_no_steeper(cells, each, season) < UNEVEN_LEVEL / len(actions)
    ]


def _levels(cells: pd.DataFrame, action: int | None) -> pd.DataFrame:
    return pooled(cells if action is None else cells[cells["action"] == action])


def _series(log: Log, metric: str, outcome: str, clock: str | None = None) -> Iterator[Series]:
    """The outcome, and the kinds of event that make it up, since fast ones mask slow ones."""
    config, mapping = log.config, log.mapping

    def levels(column: str, hours: int, sign: int = 0) -> pd.DataFrame:
        as_of = log.period and log.period.as_of
        values = {"mapping": mapping, "column": column, "sign": sign, "as_of": as_of}
        time = clock and mapping.log.bind(clock, "").time
        return by_action(log, "daily_levels", hours=hours, clock=time, **values)

    if_even = None
    if config.turning_gain(metric) or config.metrics[metric].cost:
        # The gates see whether more of the metric could turn the verdict.
        if_even = FALL if config.metrics[metric].per else EVEN_FALL
    hours, cells = DAY, levels(mapping.outcomes[outcome], DAY)
    if cells["age"].max() + 1 < MIN_DAYS:
        hours, cells = SHORT_PERIOD, levels(mapping.outcomes[outcome], SHORT_PERIOD)
    if cells["total"].any():
        yield Series(repr(outcome), cells, hours, if_even)
    # Where most rows earn until something happens, as with retention, the zeros have yet to come.
    if 0 < cells["zeros"].sum() < cells["weight"].sum() / 2:
        zeros = cells.assign(total=cells["zeros"], squares=cells["zeros_squares"])
        kind = if_even if metric == config.primary else FALL  # a level says nothing of its zeros
        yield Series(f"the zeros of {outcome!r}", zeros, hours, kind)
    within = "" if config.outcomes[outcome] == outcome else f" (in the metric {outcome!r})"
    parts = [
        Series(f"the {word} events of {name!r}{within}", cells, hours, FALL)
        for name, column in _open_ended_columns(log, outcome).items()
        for sign, word in SIGNS.items()
        if (cells := levels(column, hours, sign))["total"].any()
    ]
    if len(parts) > 1:
        yield from parts


def _open_ended_columns(log: Log, outcome: str) -> dict[str, str]:
    """The reward columns that the outcome reads and no window closes, as `delays` names them."""
    rewards, text = log.config.rewards, log.config.outcomes[outcome]
    if not rewards or rewards.window:
        return {}
    return {
        name: f"amount{number}"
        for number, name in enumerate(rewards.columns)
        if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE)
    }


def _message(log: Log, outcome: str, series: Series, fallen: list[Shown]) -> str:
    name, cells, hours, _ = series
    action, fall = fallen[0].action, fallen[0].fall
    if action is not None:
        name += f" for {action_name(log, action)}"
    age = max(
        max(first_low_age(_levels(cells, each.action)), each.fall.periods - 1) for each in fallen
    )
    last = f"{fall.periods} days" if hours == DAY else f"{fall.periods * hours} hours"
    day = f"{cells['began'][cells['age'] <= age].min():%Y-%m-%d}"
    remedy = f"End the log before {day} at the latest, by `--as-of` or in its source"
    if _open_ended_columns(log, outcome):
        remedy = (
            f"Set a `rewards.window` that outlasts the delay, {age * hours // DAY + 1}d or more, "
            f"or end the decisions before {day} and keep all events"
        )
    return (
        f"The level of {name} falls from {day} on: in the last {last} it is "
        f"{percent(fall.seen)} lower than before. Outcomes that take time look like this until "
        f"they have come, and a gain can change when they do. {remedy}."
    )
