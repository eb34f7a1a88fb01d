"""Which rows are decisions to evaluate: those in the window, once each, with their rewards."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from wouldbe.config import Config
from wouldbe.errors import ConfigError, DataError
from wouldbe.logs.parts import column_key
from wouldbe.logs.relation import Relation
from wouldbe.validation.judge import Finding

NO_TIME = timedelta(0)


@dataclass(frozen=True)
class Period:
    """Decisions in (start, end] are judged on what was known at `as_of`. UTC, without a zone."""

    as_of: datetime
    start: datetime | None
    end: datetime


def time_span(relation: Relation, time: str) -> tuple[datetime | None, datetime | None]:
    [(first, last)] = relation.database.run("span", view=relation.view, time=time, until=None)
    return first, last


def apply_window(
    log: Relation, config: Config, as_of: datetime | None, last_event: datetime | None
) -> tuple[Period | None, list[Finding]]:
    """Moves `log` to a view of the window. By default, `as_of` is the latest time in the data."""
    columns = config.columns
    maturity = (config.rewards and config.rewards.window) or NO_TIME
    is_cut = bool(as_of or config.window or maturity)
    if is_cut and columns.time is None:
        raise ConfigError("columns.time: an as-of date needs it.")
    time = log.bind(columns.time, "columns.time").time if columns.time else None
    first, last = time_span(log, time) if time else (None, None)
    period, findings = None, []
    if first and last:
        now = _in_utc(as_of) if as_of else max(last, last_event or last)
        end = now - maturity
        period = Period(now, end - config.window if config.window else None, end)
        if last > now:
            [(_, last)] = log.database.run("span", view=log.view, time=time, until=now)
        if last and (as_of or last_event):
            findings.append(_freshness(config, now, last))
    unit = columns.episode or columns.slate
    log.derive(
        "windowed",
        period=period if is_cut else None,
        time=time,
        unit=unit and log.bind(unit, f"columns.{config.kind[:-1]}").key,
        is_episode=config.kind == "episodes",
    )
    log.is_ordered &= not (is_cut and unit)
    if period and is_cut and not log.count():
        raise DataError.of("freshness", _empty_window(period, first, last))
    return period, findings


def drop_repeats(log: Relation, config: Config) -> list[Finding]:
    """Moves `log` to a view with one row for each id."""
    if config.columns.id is None:
        return []
    name, key = config.columns.id, log.bind(config.columns.id, "columns.id").key
    folders = {column_key(folder) for part in log.parts for folder in part.partitions}
    compared = [column for column in log.types if column_key(column) not in folders]
    if not log.database.run("any_repeat", view=log.view, key=key):
        return [Finding("repeats", 0, "", f"No two rows share a {name!r}.")]
    values = {"view": log.view, "key": key, "compared": compared}
    [(repeats, conflicts, pair)] = log.database.run("repeats", **values)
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
        fault = (
            f"{conflicts:,} values of {name!r} stand on rows that differ, such as "
            f"{log.locate(pair[0])} and {log.locate(pair[1])} (in {column!r}). An id must name one "
            "row: keep one version of each, or map `columns.id` to a column that does."
        )
        findings = [Finding("conflicting_repeats", conflicts, fault)]
    else:
        fault = f"{repeats:,} rows repeat an earlier row with the same {name!r} and were dropped."
        findings = [Finding("repeats", repeats, fault)]
    log.derive("without", table="repeats")
    log.is_ordered = False
    return findings


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _freshness(config: Config, now: datetime, last: datetime) -> Finding:
    said = f"The last decision is from {_when(last)}"
    age = f"{(now - last) / timedelta(days=1):.1f} days before {_when(now)}"
    fault = f"The feed has stopped. {said}, {age}, so this result is not fresh."
    return Finding("freshness", (now - last) / config.stale_after, fault, f"{said}.")


def _empty_window(period: Period, first: datetime | None, last: datetime | None) -> str:
    start = f"after {_when(period.start)} and " if period.start else ""
    empty = f"No decision was made {start}by {_when(period.end)}"
    if period.end < period.as_of:
        empty += ", which is as late as rewards have had time to arrive"
    if last and period.start and last <= period.start:
        return f"{empty}. The feed has stopped: the last is from {_when(last)}."
    return f"{empty}; the log begins at {_when(first)}. Check the as-of date and the windows."


def _when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
