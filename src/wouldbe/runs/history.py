"""What earlier runs add to a result: gains night by night, changed verdicts, kept promises."""

from collections.abc import Sequence
from itertools import pairwise

from wouldbe.config import Config
from wouldbe.result import Cell, Check, TableData
from wouldbe.runs.drift import drift_check, drift_table
from wouldbe.runs.earnings import earnings_table
from wouldbe.runs.periods import periods_of
from wouldbe.runs.records import Record

NIGHTS_SHOWN = 90
TABLES = (
    "gain_by_night",
    "gain_ranges_by_night",
    "verdict_changes",
    "drift",
    "predicted_and_earned",
)
Row = dict[str, Cell]


def nights_around(record: Record, records: Sequence[Record]) -> list[Record]:
    """One evaluated run for each set of rows, in the order of their data.

    They are the newest that leave room for `record` and the night before it.
    """
    if record.summary is None:
        return []
    latest = {
        _extent(other): other
        for other in [*records, record]
        if other.summary and other.summary.metric == record.summary.metric
    }
    nights = sorted(latest.values(), key=lambda night: night.order)
    first = max(min(len(nights) - NIGHTS_SHOWN, nights.index(record) - 1), 0)
    return nights[first : first + NIGHTS_SHOWN]


def history_of(
    record: Record, nights: Sequence[Record], config: Config
) -> tuple[dict[str, TableData], list[Check]]:
    """The tables show all the nights. The check compares `record` with the night before it."""
    if len(nights) < 2:
        return {}, []
    periods, place = periods_of(nights, config), nights.index(record)
    tables = {
        "gain_by_night": _gain_table(list(record.candidates), nights),
        "gain_ranges_by_night": _ranges_table(list(record.candidates), nights),
        "verdict_changes": _changes_table(nights),
        "drift": drift_table(periods),
        "predicted_and_earned": earnings_table(nights, periods, config.decision.confidence),
    }
    checks = [drift_check(periods[: place + 1])] if place else []
    return {key: table for key, table in tables.items() if table.rows}, checks


def newest_night(records: Sequence[Record]) -> Record | None:
    """The last run on the newest data, which is no backfill."""
    return max((r for r in records if r.summary), key=lambda r: r.order, default=None)


def night_to_amend(record: Record, records: Sequence[Record]) -> Record | None:
    """The newest night, if `record` adds an earlier one to its history. A rerun adds none."""
    others = [other for other in records if other.summary and other.id != record.id]
    newest = newest_night(others)
    if not newest or newest.order < record.order or _extent(record) in map(_extent, others):
        return None
    return newest if record in nights_around(newest, [*others, record]) else None


def run_to_show(records: Sequence[Record]) -> Record | None:
    """The newest night of the config that last gave a result, unless newer logs were refused."""
    reported = [record for record in records if record.has_result]
    if not reported:
        return records[-1] if records else None
    own = [record for record in reported if record.name == reported[-1].name]
    if (newest := newest_night(own)) is None:
        return own[-1]
    refused = [
        record
        for record in own[own.index(newest) :]
        if record.status == "refused"
        and not (record.as_of and record.as_of.isoformat() < newest.order[0])
    ]
    return refused[-1] if refused else newest


def novelty_check(record: Record, records: Sequence[Record], repeat: bool) -> Check:
    """Says so if these decisions were evaluated before. `repeat`: the user asked for that."""
    same = [r for r in records if r.summary and _extent(r) == _extent(record)]
    if not same:
        return Check(name="new_rows", status="pass", message="No earlier run saw these same rows.")
    seen = f"run {same[0].id} of {same[0].started:%Y-%m-%d %H:%M} UTC"
    if repeat:
        return Check(name="new_rows", status="pass", message=f"A rerun on the rows of {seen}.")
    message = f"No new rows: {seen} evaluated the same decisions, so this is not a fresh result."
    return Check(name="new_rows", status="warn", message=message)


def verdict_changes(before: Record, now: Record) -> list[tuple[str, str, str]]:
    """Each policy whose verdict changed, with the old verdict and the new."""
    old, new = (record.summary.verdicts if record.summary else {} for record in (before, now))
    return [(name, old[name], new[name]) for name in new if old.get(name, new[name]) != new[name]]


def _extent(record: Record) -> object:
    """This key is equal for runs on the same decisions, even if their files have changed."""
    if record.summary and (data := record.summary.data).end:
        return data.start, data.end, data.units
    return record.fingerprint


def _gain_table(names: Sequence[str], nights: Sequence[Record]) -> TableData:
    axis = "night"
    while axis in names:
        axis += " "
    rows: list[Row] = []
    for night in nights if names else []:
        gains = {name: policy.gain.estimate for name, policy in night.candidates.items()}
        rows.append({axis: night.night, **{name: gains.get(name) for name in names}})
    return TableData(rows)


def _ranges_table(names: Sequence[str], nights: Sequence[Record]) -> TableData:
    rows: list[Row] = []
    for night in nights:
        for name, policy in night.candidates.items():
            gain = policy.stated_gain
            low, high = (None, None) if gain.estimate is None else (gain.low, gain.high)
            row: Row = {"night": night.night, "policy": name, "verdict": policy.verdict}
            rows.append(row | {"gain": gain.estimate, "low": low, "high": high})
    return TableData([row for row in rows if row["policy"] in names])


def _changes_table(nights: Sequence[Record]) -> TableData:
    rows = [
        {"night": now.night, "policy": name, "from": old, "to": new}
        for before, now in pairwise(nights)
        for name, old, new in verdict_changes(before, now)
    ]
    return TableData(rows)
