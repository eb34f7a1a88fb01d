"""Holds a candidate that has become the logger to what was predicted of it."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

from wouldbe.result import Cell, Estimate, TableData
from wouldbe.runs.periods import Period, distance_of
from wouldbe.runs.records import Record, Sighting

# A rule deployed with 15% uniform exploration lies at most 0.18 from that logger.
SAME_POLICY, OTHER_POLICY = 0.2, 0.4


class Night(NamedTuple):
    """One candidate on one night."""

    period: Period
    value: Estimate
    distance: float  # from the logger, in the period
    sighting: Sighting | None


def earnings_table(
    nights: Sequence[Record], periods: Sequence[Period], confidence: float
) -> TableData:
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    latest = {
        name: {"policy": name} | row
        for name in dict.fromkeys(name for night in nights for name in night.candidates)
        for version in _versions(_nights_of(name, nights, periods))
        if (row := _earnings(version, z))
    }
    return TableData(list(latest.values()))


def _nights_of(name: str, records: Sequence[Record], periods: Sequence[Period]) -> Iterator[Night]:
    for record, period in zip(records, periods, strict=True):
        if policy := record.candidates.get(name):
            sighting = record.sightings.get(name)
            measured = sighting.on_new_rows if sighting and period.is_addition else None
            if (distance := distance_of(policy) if measured is None else measured) is not None:
                yield Night(period, policy.value, distance, sighting)


def _versions(nights: Iterator[Night]) -> list[list[Night]]:
    """Splits the nights wherever the candidate changed: one version's promise binds no other."""
    versions: list[list[Night]] = []
    for night in nights:
        if not versions or _changed(versions[-1][-1], night):
            versions.append([])
        versions[-1].append(night)
    return versions


def _changed(before: Night, now: Night) -> bool:
    if now.sighting is None:
        return False
    if before.sighting and before.sighting.version != now.sighting.version:
        return True
    # Code and files can change under one config. A launch leaves the old rows as far as they were.
    was = before.sighting.on_new_rows if before.sighting else None
    is_near = now.sighting.on_old_rows is not None and now.sighting.on_old_rows < SAME_POLICY
    return is_near and (before.distance if was is None else was) > OTHER_POLICY


def _earnings(nights: Sequence[Night], z: float) -> dict[str, Cell] | None:
    """A candidate is the logger in a period where its importance weights are all near 1."""
    live = [night for night in nights if night.distance < SAME_POLICY]
    if not live:
        return None
    first, last = live[0].period, live[-1].period
    before = [
        night
        for night in nights[: nights.index(live[0])]
        if night.distance > OTHER_POLICY
        and not (night.period.end and first.start and night.period.end > first.start)
    ]
    if not before or last.reward is None or last.reward_se is None:
        return None
    value = before[-1].value
    if value.estimate is None or value.se is None:
        return None
    return {
        "predicted on": before[-1].period.night,
        "predicted": value.estimate,
        "low": value.low,
        "high": value.high,
        "earned on": last.night,
        "earned": last.reward,
        "within noise": abs(last.reward - value.estimate)
        <= z * math.hypot(value.se, last.reward_se),
    }
