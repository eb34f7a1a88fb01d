"""Measures how far a level falls toward the end of a log.

Each function takes sums by `age`, in periods before the last decision: `weight` is Σ w, `total`
is Σ w x and `squares` is Σ (w x)², for amounts x that are not negative.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, chdtrc, ndtri, stdtr
from sklearn.isotonic import isotonic_regression

from wouldbe.util.arrays import Bools, Floats, Ints

SUMS = ["weight", "total", "squares"]
TAILS = (2, 3, 5, 7, 14, 28, 56, 112)  # the numbers of last periods that are tried
WEEK, WEEKEND = 7, 2
NEARLY_RIPE = 0.9
DAY, SHORT_PERIOD = 24, 3  # hours
FIT_ROUNDS = 10


class Fall(NamedTuple):
    least: float = 0.0  # a lower confidence bound on the share of the level that is lost
    seen: float = 0.0
    periods: int = 0


def seasons(latest: pd.Timestamp, oldest: int, hours: int) -> Ints:
    """By age, a label that periods share if daily and weekly cycles treat them alike.

    That is the weekday, given two weeks; or else the time of day, on workdays or at weekends.
    """
    age = np.arange(oldest + 1)
    if hours == DAY and len(age) >= 2 * WEEK:
        return age % WEEK
    middles = latest - pd.to_timedelta((age + 0.5) * hours, unit="h")
    return np.asarray(2 * (age * hours % DAY) + (middles.day_of_week >= WEEK - WEEKEND))


def steepest_fall(days: pd.DataFrame, level: float, season: Ints | None = None) -> Fall:
    """Compares the last periods with those of the same `season` before, by default the weekday.

    The bound errs with chance `level`.
    """
    age, (weight, total, squares) = days.index.to_numpy(), days[SUMS].to_numpy().T
    tails = [each for each in TAILS if 2 * each <= len(age)]
    falls = [
        _fall(
            *_likes(age, total / weight, each, season), weight, total, squares, level / len(tails)
        )
        for each in tails
    ]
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


def chance_if_no_steeper(cells: pd.DataFrame, action: int, season: Ints) -> float:
    """The p-value of a score test that the action's share of the outcome does not fall with time.

    The share may differ by season, and swing from one period to the next.
    """
    cells = cells.assign(
        weight=_due(cells), noise=cells["squares"] - cells["total"] ** 2 / cells["decisions"]
    ).query("weight > 0")
    own, rest = (
        cells[side].groupby("age")[["weight", "total", "noise"]].sum()
        for side in (cells["action"] == action, cells["action"] != action)
    )
    age = np.intersect1d(own.index, rest.index)
    (weight, total, noise), (weight_rest, total_rest, noise_rest) = (
        each.loc[age].to_numpy(float).T for each in (own, rest)
    )
    both, label = total + total_rest, season[age.astype(int)]
    if np.count_nonzero(both) < 3:
        return 1.0

    def by_season(values: Floats) -> Floats:
        return np.asarray(np.bincount(label, values)[label] + 1e-100)

    odds = weight / weight_rest
    for _ in range(FIT_ROUNDS):
        share = odds / (1 + odds)
        odds *= by_season(total) / by_season(both * share)
        odds *= by_season(both / (1 + odds)) / by_season(total_rest)
    share = odds / (1 + odds)
    excess, information = total - both * share, both * share * (1 - share)
    rank = age - by_season(information * age) / by_season(information)
    variance = (1 - share) ** 2 * noise + share**2 * noise_rest
    if (spread := rank**2 @ variance) <= 0:
        return 1.0
    left = excess - information * rank * (rank @ excess) / (rank**2 @ information + 1e-100)
    freedom = max(len(age) - len(set(label)) - 1, 1)
    dispersion = (left @ left) / variance.sum() * len(age) / freedom
    score = rank @ excess / np.sqrt(spread * max(dispersion, 1))
    # The floor on the dispersion makes the tails lighter than those of t with `freedom` degrees.
    return float(stdtr(3 * freedom, -score))


def _due(cells: pd.DataFrame) -> pd.Series:
    sums = cells.groupby("action")[SUMS].transform("sum")
    return cells["weight"] * sums["total"] / sums["weight"]


def _likes(age: Ints, levels: Floats, tail: int, season: Ints | None) -> tuple[Bools, Ints]:
    """Which earlier periods are like each of the last ones, and which of the last ones count."""
    if season is not None:
        alike = season[age[:tail], None] == season[age[tail:]]
        return alike, np.flatnonzero(alike.any(axis=1))
    alike = age[:tail, None] % WEEK == age[tail:] % WEEK
    # A day with no earlier like is held against all days, but the lowest two may be a weekend.
    lone = np.flatnonzero(~alike.any(axis=1))
    alike[lone] = True
    return alike, np.setdiff1d(np.arange(tail), lone[np.argsort(levels[lone])[:WEEKEND]])


def _fall(
    alike: Bools, last: Ints, weight: Floats, total: Floats, squares: Floats, level: float
) -> Fall:
    tail = len(alike)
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
    """The variance of a period's log level beyond sampling. Medians pass over holidays."""
    counts = events + 0.5
    steps = np.abs(np.diff(np.log(counts / weight)))
    return float(max((np.median(steps) / ndtri(0.75)) ** 2 / 2 - np.median(1 / counts), 0))
