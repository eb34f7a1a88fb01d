"""How much of a candidate's error each look may spend. No outcome has a say in it."""

import math
from datetime import date, datetime, timedelta

from wouldbe.config import Config

FIRST_SHARE = 0.5  # a lone candidate's first look uses the end of its two-sided interval
EVEN_DOUBLINGS, PER_DOUBLING = 4, 1 / 6  # of what the first look left
EARLY_PACE = 0.1  # before `decision.by`, as a share of the usual pace
SETTLING_SHARE = 0.9  # the rest is kept, so that later nights can still give a verdict


def share_of_rest(config: Config, growth: tuple[float, float], days: tuple[date, date]) -> float:
    """The share of the unspent error that goes to a look.

    `growth` is the information before it and with it, as multiples of the first look's, and `days`
    are the days that the looks before it had reached, and that it reaches.
    """
    usual = 1 - _unspent(growth[1]) / _unspent(growth[0])
    if not (by := config.decision.by):
        return usual
    # A run in the small hours of that day has a log that ends on its eve, so both days settle.
    eve = by - timedelta(1)
    if settling := sum(days[0] < day <= days[1] for day in (eve, by)):
        return 1 - (1 - SETTLING_SHARE) ** settling
    return usual * EARLY_PACE if days[1] < eve else usual


def day_reached(config: Config, end: str | None) -> date:
    """The day on which a log that ends then can be judged: its rewards have had their time."""
    wait = (config.rewards and config.rewards.window) or timedelta(0)
    return (datetime.fromisoformat(end) + wait).date() if end else date.min


def _unspent(growth: float) -> float:
    """Falls evenly for the first doublings, and then ever more slowly, so it never runs out."""
    doublings = math.log2(growth)
    if doublings <= EVEN_DOUBLINGS:
        return 1 - PER_DOUBLING * doublings
    rest = 1 - PER_DOUBLING * EVEN_DOUBLINGS
    return rest / (1 + PER_DOUBLING / rest * (doublings - EVEN_DOUBLINGS))
