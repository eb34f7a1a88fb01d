"""The product's nightly bars, applied to means that cost next to nothing to work out."""

from datetime import timedelta

import numpy as np
from scipy.special import ndtri
from worlds.nightly import ACTIONS, CONFIG, DAILY, LAST_DAY, MEAN_REWARD, START, TAIL

from wouldbe.config import load_config
from wouldbe.decision.looks import following
from wouldbe.decision.traffic import Traffic
from wouldbe.inference.intervals import bound
from wouldbe.inference.reducer import Measurement
from wouldbe.result import Extent, Look


def planned_looks(days, window=None, retrained=None, earlier=(), **settings):
    """One of three unrelated candidates' looks, at the end of these days of even traffic."""
    config, looks = load_config(CONFIG | settings), list(earlier)
    for day in days:
        first = max(day - window, 0) if window else 0
        cut = (day - 1) // retrained * retrained if retrained else first
        rows, start, end = DAILY * (day - cut), START + timedelta(first), START + timedelta(day)
        hours = range(int(START.timestamp()) // 3600 + 24 * cut, int(end.timestamp()) // 3600)
        span = {"start": start.isoformat(), "end": (end - timedelta(seconds=1)).isoformat()}
        look = Look(
            number=1,
            share=0.5,
            spent=0.5,
            tail=TAIL,
            questions=[],
            extent=Extent(rows=DAILY * (day - first), **span),
            setup=f"trained until {cut}" if retrained else "fixed",
            rows=rows,
            se=rows**-0.5,
            information=rows,
        )
        looks.append(following(config, looks, look, Traffic(dict.fromkeys(hours, DAILY // 24)), 3))
    return looks


def passing(days, looks, histories, drift=0.0, seed=0):
    """For each history and look, whether a normal mean of the look's rows passes its bar."""
    rng, days = np.random.default_rng(seed), np.array(days)
    daily = rng.normal(drift / np.sqrt(LAST_DAY), size=(histories, days.max()))
    sums = np.pad(daily.cumsum(axis=1), ((0, 0), (1, 0)))
    held = np.array([look.rows // DAILY for look in looks])
    return (sums[:, days] - sums[:, days - held]) / np.sqrt(held) > -ndtri([e.tail for e in looks])


def margins(log, choice, days, looks):
    """By how many standard errors a candidate passes each bar, with the true reward model."""
    residual = (log.reward - (MEAN_REWARD if "user" in log else log.x)).to_numpy()
    score = (len(ACTIONS) * (log.action == choice).to_numpy() - 1) * residual
    tails, rows = np.array([(look.tail, look.rows) for look in looks]).T

    def held(values, group=0, groups=1):
        """Each group's total on the rows of each look."""
        cell = np.arange(len(log)) // DAILY * groups + group
        daily = np.bincount(cell, values, len(log) // DAILY * groups).reshape(-1, groups)
        running = np.pad(daily.cumsum(axis=0), ((1, 0), (0, 0)))
        return running[days] - running[days - rows.astype(int) // DAILY]

    if "user" not in log:
        return (held(score) / np.sqrt(held(score**2))).ravel() + ndtri(tails)
    users = log.user.to_numpy(), log.user.max() + 1
    sums, sizes = held(score, *users), held(None, *users)
    gain = sums.sum(axis=1) / rows
    pull = (sums - gain[:, None] * sizes) / rows[:, None]
    powers = [each.sum(axis=1) for each in (pull * pull, pull * pull * pull, (pull * pull) ** 2)]
    measured = Measurement(gain, np.count_nonzero(sizes, axis=1), *powers)
    return bound(measured, -1, tails) / measured.se
