"""Measures how far a daily level falls toward the end of a log.

Each function takes sums by `age`, in days before the last decision: `weight` is Σ w, `total` is
Σ w x and `squares` is Σ (w x)², for amounts x that are not negative.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtrc, ndtri
from sklearn.isotonic import isotonic_regression

from wouldbe.util.arrays import Floats, Ints

SUMS = ["weight", "total", "squares"]
TAILS = (2, 3, 5, 7, 14, 28, 56, 112)  # the numbers of last days that are tried
WEEK, WEEKEND = 7, 2
NEARLY_RIPE = 0.9


class Fall(NamedTuple):
    least: float = 0.0  # a lower confidence bound on the share of the level that is lost
    seen: float = 0.0
    days: int = 0


def steepest_fall(days: pd.DataFrame, level: float) -> Fall:
    """Compares the last days with the same weekdays before. The bound errs with chance `level`."""
    age, (weight, total, squares) = days.index.to_numpy(), days[SUMS].to_numpy().T
    tails = [each for each in TAILS if 2 * each <= len(age)]
    falls = [_fall(age, weight, total, squares, each, level / len(tails)) for each in tails]
    return max([Fall(), *falls])


def first_low_age(days: pd.DataFrame) -> int:
    """The age from which a monotone fit stays short of the level of the oldest quarter of days."""
    oldest = days.iloc[-max(len(days) // 4, 1) :].sum()
    fit = isotonic_regression(days["total"] / days["weight"], sample_weight=days["weight"])
    low = np.sum(fit < NEARLY_RIPE * oldest["total"] / oldest["weight"])
    return int(days.index[max(low - 1, 0)])


def pooled(cells: pd.DataFrame) -> pd.DataFrame:
    """Sums over actions. Each weighs by its own level, so that a new mix of them is no fall."""
    days = cells.assign(weight=_due(cells)).groupby("age")[SUMS].sum()
    return days[days["weight"] > 0]


def chance_if_even(cells: pd.DataFrame) -> float:
    """The p-value of a score test that all actions' levels follow one curve over the days."""
    cells = cells[_due(cells) > 0]
    days, action = pooled(cells), cells["action"]
    due = _due(cells) * cells["age"].map(days["total"] / days["weight"])
    rank = cells["age"].map(days["total"].cumsum() - days["total"] / 2)
    rank -= (rank * due).groupby(action).transform("sum") / due.groupby(action).transform("sum")
    terms = cells[SUMS].assign(score=rank * cells["total"], spread=rank**2 * due)
    sums = terms.groupby(action).sum().query("spread > 0")
    statistic = sums["score"] ** 2 / (sums["spread"] * sums["squares"] / sums["total"])
    return float(chdtrc(len(sums) - 1, statistic.sum())) if len(sums) > 1 else 0.0


def _due(cells: pd.DataFrame) -> pd.Series:
    sums = cells.groupby("action")[SUMS].transform("sum")
    return cells["weight"] * sums["total"] / sums["weight"]


def _fall(
    age: Ints, weight: Floats, total: Floats, squares: Floats, tail: int, level: float
) -> Fall:
    alike = age[:tail, None] % WEEK == age[tail:] % WEEK
    # A day with no earlier like is held against all days, but the lowest two may be a weekend.
    lone = np.flatnonzero(~alike.any(axis=1))
    alike[lone] = True
    last = np.setdiff1d(np.arange(tail), lone[np.argsort((total / weight)[lone])[:WEEKEND]])
    shares = (weight[last] / (alike[last] @ weight[tail:])) @ alike[last]
    seen, due = total[last].sum(), shares @ total[tail:]
    if not due:
        return Fall()
    # Amounts are counted in units that make them as noisy as Poisson counts.
    unit = max(squares[tail:].sum() / total[tail:].sum(), squares[last].sum() / (seen or 1))
    events, earlier = seen / unit, due**2 / (shares**2 @ squares[tail:])
    if earlier < 1:
        return Fall()
    scale, odds = earlier * unit / due, (events + 0.5) / earlier
    rest = betaincinv(earlier, events + 1, level)
    swing = _swing(weight[tail:], total[tail:] / unit) * (1 / len(last) + 1 / np.sum(shares > 0))
    margin = np.hypot(np.log((1 - rest) / rest / odds), ndtri(level) * np.sqrt(swing))
    return Fall(float(1 - scale * odds * np.exp(margin)), float(1 - seen / due), tail)


def _swing(weight: Floats, events: Floats) -> float:
    """The variance of a day's log level beyond sampling. Medians pass over holidays."""
    counts = events + 0.5
    steps = np.abs(np.diff(np.log(counts / weight)))
    return float(max((np.median(steps) / ndtri(0.75)) ** 2 / 2 - np.median(1 / counts), 0))
