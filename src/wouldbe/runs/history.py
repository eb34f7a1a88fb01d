"""What earlier runs add to a result: gains night by night, changed verdicts, kept promises."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import NormalDist

from wouldbe.config import Config
from wouldbe.result import Cell, Check, TableData
from wouldbe.runs.drift import drift_check, drift_table
from wouldbe.runs.periods import Period, periods_of
from wouldbe.runs.records import PolicySummary, Record

NIGHTS_SHOWN = 90
# A rule deployed with 15% uniform exploration lies at most 0.18 from that logger.
SAME_POLICY, OTHER_POLICY = 0.2, 0.4
Row = dict[str, Cell]


def nights_up_to(record: Record, records: Sequence[Record]) -> list[Record]:
    """One evaluated run for each set of rows, in the order of their data, ending at `record`."""
    if record.summary is None:
        return []
    latest = {
        _extent(other): other
        for other in records
        if other.summary
        and other.summary.metric == record.summary.metric
        and _extent(other) != _extent(record)
        and other.started < record.started
        and other.order < record.order
    }
    return [*sorted(latest.values(), key=lambda r: r.order), record][-NIGHTS_SHOWN:]


def history_of(
    nights: Sequence[Record], config: Config
) -> tuple[dict[str, TableData], list[Check]]:
    if len(nights) < 2:
        return {}, []
    additive = not (config.columns.weight or config.metrics[config.primary].per)
    periods = periods_of(nights, additive)
    tables = {
        "gain_by_night": _gain_table(nights),
        "verdict_changes": _changes_table(nights),
        "drift": drift_table(periods),
        "predicted_and_earned": _earnings_table(nights, periods, config.decision.confidence),
    }
    return {key: table for key, table in tables.items() if table.rows}, [drift_check(periods)]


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


def _candidates(record: Record) -> dict[str, PolicySummary]:
    policies = record.summary.policies if record.summary else {}
    return {name: policy for name, policy in policies.items() if not policy.is_baseline}


def _gain_table(nights: Sequence[Record]) -> TableData:
    names = list(_candidates(nights[-1]))
    axis = "night"
    while axis in names:
        axis += " "
    rows: list[Row] = []
    for night in nights if names else []:
        gains = {name: policy.gain.estimate for name, policy in _candidates(night).items()}
        rows.append({axis: night.night, **{name: gains.get(name) for name in names}})
    return TableData(rows)


def _changes_table(nights: Sequence[Record]) -> TableData:
    rows = [
        {"night": now.night, "policy": name, "from": old, "to": new}
        for before, now in pairwise(nights)
        for name, old, new in verdict_changes(before, now)
    ]
    return TableData(rows)


def _earnings_table(
    nights: Sequence[Record], periods: Sequence[Period], confidence: float
) -> TableData:
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    names = dict.fromkeys(name for night in nights for name in _candidates(night))
    return TableData([row for name in names for row in _earnings(name, nights, periods, z)])


def _earnings(
    name: str, nights: Sequence[Record], periods: Sequence[Period], z: float
) -> Iterator[Row]:
    """A candidate is the logger in a period where its importance weights are all near 1."""
    live = [p for p in periods if p.distances.get(name, math.inf) < SAME_POLICY]
    if not live:
        return
    first, last = live[0], live[-1]
    before = [
        night
        for night, period in zip(nights, periods[: periods.index(first)], strict=False)
        if name in _candidates(night)
        and period.distances.get(name, 0) > OTHER_POLICY
        and not (period.end and first.start and period.end > first.start)
    ]
    if not before or last.reward is None or last.reward_se is None:
        return
    value = _candidates(before[-1])[name].value
    if value.estimate is None or value.se is None:
        return
    yield {
        "policy": name,
        "predicted on": before[-1].night,
        "predicted": value.estimate,
        "low": value.low,
        "high": value.high,
        "earned on": last.night,
        "earned": last.reward,
        "within noise": abs(last.reward - value.estimate)
        <= z * math.hypot(value.se, last.reward_se),
    }
