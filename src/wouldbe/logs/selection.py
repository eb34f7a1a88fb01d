"""Which rows are decisions to evaluate: those in the window, once each."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from wouldbe.config import Config
from wouldbe.errors import ConfigError, DataError
from wouldbe.logs.parts import column_key
from wouldbe.logs.relation import Relation

NO_TIME = timedelta(0)


Timed = tuple[Relation, str]  # a table, and SQL for its rows' time


@dataclass(frozen=True)
class Strays:
    """The rows of one table that are dated far beyond the rest of the data."""

    rows: int
    first: str  # its file and number


@dataclass(frozen=True)
class Period:
    """Decisions in (start, end] are evaluated on what was known at `as_of`. Times are naive UTC."""

    as_of: datetime
    start: datetime | None
    end: datetime
    is_cut: bool  # if not, every row is kept
    last_decision: datetime | None  # None unless a given date or reward events can show it stale
    strays: list[Strays]


@dataclass(frozen=True)
class Conflict:
    ids: int  # how many stand on rows that differ
    rows: list[str]  # two such rows, by file and number
    column: str  # one in which those two differ


@dataclass(frozen=True)
class Repeats:
    rows: int  # dropped, since an earlier row has their id
    conflict: Conflict | None = None


def time_span(
    relation: Relation, time: str, until: datetime | None = None
) -> tuple[datetime | None, datetime | None]:
    [(first, last)] = relation.database.run("span", view=relation.view, time=time, until=until)
    return first, last


def apply_window(
    log: Relation, config: Config, as_of: datetime | None, events: Timed | None
) -> Period | None:
    """Moves `log` to a view of the window. By default, `as_of` is where the data ends."""
    columns = config.columns
    if (as_of or config.window or _maturity(config)) and columns.time is None:
        raise ConfigError("columns.time: an as-of date needs it.")
    time = log.bind(columns.time, "columns.time").time if columns.time else None
    first, last = time_span(log, time) if time else (None, None)
    period = None
    if time and last:
        period = _period((log, time), events, config, as_of and _in_utc(as_of))
        last = time_span(log, time, period.as_of)[1] if last > period.as_of else last
        if as_of or events:
            period = replace(period, last_decision=last)
    is_cut = period is not None and period.is_cut
    key = config.shape.unit_key
    log.derive(
        "windowed",
        period=period if is_cut else None,
        time=time,
        unit=key and log.bind(getattr(columns, key), f"columns.{key}").key,
        is_episode=config.shape.unfolds_in_time,
    )
    log.is_ordered &= not (is_cut and key)
    if period and is_cut and not log.count():
        raise DataError.of("freshness", _empty_window(period, first, last))
    return period


def drop_repeats(log: Relation, config: Config) -> Repeats | None:
    """Moves `log` to a view with one row for each id."""
    if config.columns.id is None:
        return None
    name, key = config.columns.id, log.bind(config.columns.id, "columns.id").key
    folders = {column_key(folder) for part in log.parts for folder in part.partitions}
    compared = [column for column in log.types if column_key(column) not in folders]
    if not log.database.run("any_repeat", view=log.view, key=key):
        return Repeats(0)
    values = {"view": log.view, "key": key, "compared": compared}
    [(repeats, conflicts, pair)] = log.database.run("repeats", **values)
    conflict = None
    if conflicts:
        one, other = log.database.run(
            "values_at",
            view=log.view,
            row_indices=pair,
            values=[log.bind(c, "").label for c in compared],
        )
        column = next(
            (c for c, a, b in zip(compared, one[1:], other[1:], strict=True) if a != b), name
        )
        conflict = Conflict(conflicts, [log.locate(row_index) for row_index in pair], column)
    log.derive("without", table="repeats")
    log.is_ordered = False
    return Repeats(repeats, conflict)


def in_words(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _period(
    decisions: Timed, events: Timed | None, config: Config, given: datetime | None
) -> Period:
    tables, run = [decisions, events] if events else [decisions], decisions[0].database.run
    views = [(relation.view, time) for relation, time in tables]
    silence = config.stale_after.total_seconds()
    [(data_end, has_strays)] = run("data_end", tables=views, min_silence=silence)
    as_of, strays = given or data_end, []
    for relation, time in tables if has_strays else ():
        [(rows, first)] = run(
            "rows_after", view=relation.view, time=time, after=max(as_of, data_end)
        )
        strays += [Strays(rows, relation.locate(first))] if rows else []
    end = as_of - _maturity(config)
    # A rerun gives the first run's as-of date, and must keep the same rows.
    is_cut = bool(config.window or _maturity(config) or as_of != data_end)
    return Period(as_of, end - config.window if config.window else None, end, is_cut, None, strays)


def _maturity(config: Config) -> timedelta:
    """How long a decision waits for its rewards."""
    return (config.rewards and config.rewards.window) or NO_TIME


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _empty_window(period: Period, first: datetime | None, last: datetime | None) -> str:
    start = f"after {in_words(period.start)} and " if period.start else ""
    empty = f"No decision was made {start}by {in_words(period.end)}"
    if period.end < period.as_of:
        empty += ", which is as late as rewards have had time to arrive"
    if last and period.start and last <= period.start:
        return f"{empty}. The feed has stopped: the last is from {in_words(last)}."
    return f"{empty}; the log begins at {in_words(first)}. Check the as-of date and the windows."
