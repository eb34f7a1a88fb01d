"""The day on which nightly runs would give a verdict, if the gain and the traffic stayed."""

import math
from datetime import date, datetime, timedelta

from scipy.special import ndtr, ndtri

from wouldbe.config import Config
from wouldbe.decision import spending
from wouldbe.decision.evidence import PolicyEvidence
from wouldbe.decision.traffic import HOUR
from wouldbe.inference.sequential import passing_rate
from wouldbe.result import Forecast, Look

HORIZON = 365  # days
RECENT = 14  # days: present traffic is their mean


def forecast(config: Config, policy: PolicyEvidence, look: Look, rivals: int) -> Forecast | None:
    """For a candidate whose gain is unclear. None if less than a day's traffic shows its pace."""
    hours, end = policy.traffic.rows, look.extent.end
    if not (hours and end and look.tail) or max(hours) - min(hours) < 23:
        return None
    gain, sign = policy.gains[config.primary], config.metrics[config.primary].sign
    excess = sign * gain.estimate - config.decision.min_gain
    low, high = gain.interval(look.tail)
    reach = gain.estimate - low if sign * excess > 0 else high - gain.estimate
    if not reach > 0:
        return None
    span = math.ceil((max(hours) - min(hours) + 1) / 24)
    since = datetime.fromisoformat(end).timestamp() // HOUR - 24 * min(span, RECENT)
    daily = sum(rows for hour, rows in hours.items() if hour > since) / min(span, RECENT)
    day = _first_day(config, look, -ndtri(look.tail) * abs(excess) / reach, daily, rivals)
    verdict = "launch" if excess > 0 else "reject"
    message = f"At its present gain and traffic, expect `{verdict}` around {day}."
    if day is None:
        message = "At its present gain and traffic, expect no verdict within a year."
        message += " A longer `window` would hold more evidence." if config.window else ""
    return Forecast(day=day, message=message)


def _first_day(config: Config, look: Look, z: float, daily: float, rivals: int) -> date | None:
    """`z` is the gain's distance from `min_gain` tonight, in standard errors."""
    today, error = spending.day_reached(config, look.extent.end), 1 - config.decision.confidence
    most = max(daily * (config.window / timedelta(1)), look.rows) if config.window else math.inf
    rest, rows, growth = 1 - look.spent, float(look.rows), look.growth
    for night in range(1, HORIZON + 1) if daily else ():
        day, rows_before = today + timedelta(night), rows
        rows = min(rows + daily, most)
        overlap = max(rows - daily, 0) / math.sqrt(rows * rows_before)
        grown = growth + look.growth * rows * (1 - overlap**2) / look.information
        share = rest * spending.share_of_rest(config, (growth, grown), (day - timedelta(1), day))
        bar = z * math.sqrt(rows / look.rows)
        is_settling = share >= rest * spending.SETTLING_SHARE - 1e-12
        needed = ndtr(-bar) if is_settling else passing_rate(bar, max(overlap, 1e-9) ** -2)
        if needed <= error * share / rivals:
            return day
        rest, growth = rest - share, grown
    return None
