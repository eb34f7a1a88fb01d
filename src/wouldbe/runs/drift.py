"""Whether the newest period differs from the one before in volume, action mix or reward."""

import math
from collections.abc import Iterator, Sequence

from wouldbe.result import Check, TableData
from wouldbe.runs.periods import Period

NOISE_Z = 4.0  # the check runs nightly, so chance alone must seldom trip it
VOLUME_FACTOR = 2.0
SHARE_SHIFT = 0.05


def drift_check(periods: Sequence[Period]) -> Check:
    before, now = periods[-2:]
    found = [*_volume(before, now), *_action_mix(before, now), *_reward(before, now)]
    if found:
        message = f"Since the run of {before.night}, {'; '.join(found)}."
        return Check(name="drift", status="warn", message=message)
    message = f"Volume, action mix and reward are in line with the run of {before.night}."
    return Check(name="drift", status="pass", message=message)


def drift_table(periods: Sequence[Period]) -> TableData:
    rows = [
        {
            "night": now.night,
            "decisions": now.units,
            "per day": now.per_day and round(now.per_day),
            "logged reward": now.reward,
            "action mix shift": _mix_shift(before, now) if before else None,
        }
        for before, now in zip([None, *periods], periods, strict=False)
    ]
    return TableData(rows)


def _volume(before: Period, now: Period) -> Iterator[str]:
    if before.per_day and now.per_day:
        change = abs(math.log(now.per_day / before.per_day))
        if change > max(math.log(VOLUME_FACTOR), NOISE_Z * _noise(before, now)):
            yield f"volume went from {before.per_day:,.0f} to {now.per_day:,.0f} a day"


def _action_mix(before: Period, now: Period) -> Iterator[str]:
    if not (shifts := _shifts(before, now)):
        return
    action = max(shifts, key=shifts.__getitem__)
    was, became = before.share(action), now.share(action)
    middle = (was + became) / 2
    noise = math.sqrt(middle * (1 - middle)) * _noise(before, now)
    if shifts[action] > max(SHARE_SHIFT, NOISE_Z * noise):
        yield f"the share of {action!r} went from {was:.0%} to {became:.0%}"


def _reward(before: Period, now: Period) -> Iterator[str]:
    if before.reward is None or now.reward is None or not (before.reward_se and now.reward_se):
        return
    if abs(now.reward - before.reward) > NOISE_Z * math.hypot(before.reward_se, now.reward_se):
        yield f"the logged reward went from {before.reward:.4g} to {now.reward:.4g}"


def _noise(before: Period, now: Period) -> float:
    return math.sqrt(1 / before.units + 1 / now.units)


def _shifts(before: Period, now: Period) -> dict[str, float]:
    if not (any(before.actions.values()) and any(now.actions.values())):
        return {}
    return {a: abs(now.share(a) - before.share(a)) for a in before.actions | now.actions}


def _mix_shift(before: Period, now: Period) -> float | None:
    shifts = _shifts(before, now)
    return sum(shifts.values()) / 2 if shifts else None
