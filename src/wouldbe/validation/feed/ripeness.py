"""Finds deciding metrics whose outcomes have yet to come for the log's youngest decisions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from wouldbe.config.schema import denominator
from wouldbe.logs import Log
from wouldbe.util.wording import percent
from wouldbe.validation.feed.falls import (
    Fall,
    chance_if_even,
    first_low_age,
    pooled,
    steepest_fall,
)
from wouldbe.validation.losses import action_name, by_action
from wouldbe.validation.suite import FEED, Finding

FALL = "least_fall_in_level"
MIN_DAYS = 6
MAX_ACTIONS = 10  # that are tested alone
LEVEL = 0.05  # lenient, since sound logs lie far from the fall that must be shown
SIGNS = {1: "positive", -1: "negative"}


class Series(NamedTuple):
    name: str
    cells: pd.DataFrame  # the rows of daily_levels.sql
    may_shrink: bool  # whether the verdict stands if all actions lose a like share of it


def ripeness_findings(log: Log) -> Iterator[Finding]:
    config, span = log.config, log.span
    if not span or config.shape.unfolds_in_time or (span[1] - span[0]).days + 1 < MIN_DAYS:
        return
    fine = "No deciding metric falls toward the end of the log in a way that could turn a verdict."
    for metric in config.deciding_metrics:
        for outcome in (each for each in (metric, denominator(metric)) if each in config.outcomes):
            falls = [_fall(log, each, outcome) for each in _series(log, metric, outcome)]
            least, fault = max(falls, default=(0.0, ""))
            yield Finding("unripe_outcomes", {FALL: least}, fault, fine)


def _series(log: Log, metric: str, outcome: str) -> Iterator[Series]:
    """The outcome, and the kinds of event that make it up, since fast ones mask slow ones."""
    config, mapping = log.config, log.mapping

    def levels(column: str, sign: int = 0) -> pd.DataFrame:
        as_of = log.period and log.period.as_of
        values = {"mapping": mapping, "column": column, "sign": sign, "as_of": as_of}
        return by_action(log, "daily_levels", **values)

    may_shrink = not (config.turning_gain(metric) or config.metrics[metric].cost)
    if (cells := levels(mapping.outcomes[outcome]))["total"].any():
        yield Series(repr(outcome), cells, may_shrink)
    within = "" if config.outcomes[outcome] == outcome else f" (in the metric {outcome!r})"
    parts = [
        Series(f"the {word} events of {name!r}{within}", cells, False)
        for name, column in _open_ended_columns(log, outcome).items()
        for sign, word in SIGNS.items()
        if (cells := levels(column, sign))["total"].any()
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


def _fall(log: Log, series: Series, outcome: str) -> tuple[float, str]:
    cells = series.cells
    groups = {series.name: cells}
    for action in cells.groupby("action")["decisions"].sum().nlargest(MAX_ACTIONS).index:
        groups[f"{series.name} for {action_name(log, action)}"] = cells[cells["action"] == action]
    falls = {name: steepest_fall(pooled(own), LEVEL / len(groups)) for name, own in groups.items()}
    least = max(fall.least for fall in falls.values())
    if not (fallen := [name for name in groups if not FEED.allows({FALL: falls[name].least})]):
        return least, ""
    if series.may_shrink and chance_if_even(cells) > LEVEL:
        return 0.0, ""
    age = max(max(first_low_age(pooled(groups[name])), falls[name].days - 1) for name in fallen)
    return least, _message(log, outcome, fallen[0], cells, falls[fallen[0]], age)


def _message(log: Log, outcome: str, name: str, cells: pd.DataFrame, fall: Fall, age: int) -> str:
    day = f"{cells['began'][cells['age'] <= age].min():%Y-%m-%d}"
    remedy = f"End the log before {day} at the latest, by `--as-of` or in its source"
    if _open_ended_columns(log, outcome):
        remedy = (
            f"Set a `rewards.window` that outlasts the delay, {age + 1}d or more, or end the "
            f"decisions before {day} and keep all events"
        )
    return (
        f"The level of {name} falls from {day} on: in the last {fall.days} days it is "
        f"{percent(fall.seen)} lower than before. Outcomes that take time look like this until "
        f"they have come, and a gain can change when they do. {remedy}."
    )
