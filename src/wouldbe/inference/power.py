"""The variance that a trial would have, and the size and shares that give it enough power.

Arm j plays policy π_j on a share s_j of units, so the trial as a whole plays m = Σ s_j π_j. With σ²
the outcome's variance given the context and the action, a gain from n units has variance V / n + F:

    V = Var(v_k − v_0) + E Σ_a (π_k − π_0)² σ² / m

F comes from the clusters, and more of their units do not lessen it. docs/trials.md has the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import nctdtr, ndtri, stdtrit

from wouldbe.util.arrays import Floats

POWER = 0.8
HELD_BACK = 0.02  # the most of sound verdicts that the checks and gates are allowed to cost
MAX_UNITS = 1e15
LEAST_KEPT = 1e-3  # of an arm's first share, so that no variance is infinite
MAX_SOUGHT = 50  # arms, since the search for shares takes time as their cube
CERTAIN_Z = 40.0  # beyond this the power is 1, and SciPy's series may not converge


@dataclass(frozen=True)
class TrialVariance:
    """Of one candidate's gain in one metric. A cell stands for some contexts and an action."""

    noise: Floats  # by cell: its part of E Σ |π_k − π_0| σ²
    arms: Floats  # cells by arms: π_j / |π_k − π_0|
    between: float  # the part of V that no shares can change
    df: float  # with which the log has measured V
    own_cells: int = 1  # the first so many are those where the candidate is the likelier
    growth: float = 0.0  # of their noise with the gain, as a count of events has
    seen_gain: float = 0.0  # the gain that their noise already reflects
    event: float = 0.0  # the size of an adverse outcome that a trial may never meet, if known
    floor: float = 0.0  # F, with as many clusters as the log has
    relative_floor: float = 0.0  # F / V, in its place, where whole clusters are assigned

    def at_gain(self, gain: float) -> "TrialVariance":
        """The variance if that were the true gain."""
        own, others = np.split(self.noise, [self.own_cells])
        if not (self.growth and own.any()):
            return self
        scale = max(1 + self.growth * (gain - self.seen_gain) / own.sum(), 0.5)
        return replace(self, noise=np.append(own * scale, others), seen_gain=gain)

    def per_unit(self, shares: Floats) -> float:
        return self.between + float(self.noise @ (1 / (self.arms @ shares)))

    def slopes(self, shares: Floats) -> Floats:
        """The gradient of `per_unit`."""
        return np.asarray(-self.noise / (self.arms @ shares) ** 2 @ self.arms)

    def of_gain(self, shares: Floats, units: float, clusters: float = 1.0) -> float:
        """`clusters` is their number, as a multiple of the log's."""
        per_unit = self.per_unit(shares)
        return per_unit / units + (self.floor + self.relative_floor * per_unit) / clusters


class Question(NamedTuple):
    """Which side of its bar is a gain on, when in truth it lies `margin` from it?"""

    variance: TrialVariance
    margin: float


def power(
    questions: Sequence[Question], shares: Floats, tail: float, units: float, clusters: float = 1.0
) -> float:
    """The chance that all are settled. The noncentral t allows for the variances being estimates.

    See Julious and Owen (2006). The questions are taken to be independent.
    """
    chance = 1 - HELD_BACK
    for variance, margin in questions:
        z = margin / max(np.sqrt(variance.of_gain(shares, units, clusters)), 1e-300)
        # Where clusters set a floor, the trial's own bound is Student's over them.
        bar = -(stdtrit(variance.df * clusters, tail) if variance.floor else ndtri(tail))
        chance *= float(nctdtr(variance.df, bar, z)) if z < CERTAIN_Z else 1.0
    return chance


def least_with_power(power_at: Callable[[float], float], low: float = 1.0) -> float:
    """The least number, from `low` up, at which a rising power is enough; else infinity."""
    if power_at(low) >= POWER:
        return low
    if not power_at(low * MAX_UNITS) >= POWER:
        return np.inf
    log = brentq(lambda x: power_at(low * np.exp(x)) - POWER, 0, np.log(MAX_UNITS), xtol=1e-5)
    return float(low * np.exp(log))


def best_shares(
    needs: Sequence[TrialVariance], start: Floats, limits: Sequence[tuple[Floats, float]]
) -> Floats:
    """The shares under which the largest of `needs` is least. Arms that `start` omits stay out.

    A need is a variance so scaled that `per_unit` gives the units for its question.
    Each limit is what a share of each arm uses of something, and the most that all may use.
    Every need is convex in the shares, so a local search finds the best.
    """
    free, scale = np.flatnonzero(start), largest_need(needs, start)
    if len(free) > MAX_SOUGHT:
        return start
    uses, most = (np.array(each) for each in zip(*limits, strict=True))

    def shares(x: Floats) -> Floats:
        moved = start.copy()
        moved[free] *= x[:-1]
        return moved

    def slack(x: Floats) -> Floats:
        at = shares(x)
        return np.asarray(x[-1] - np.log([each.per_unit(at) / scale for each in needs]))

    def slopes_of_slack(x: Floats) -> Floats:
        at = shares(x)
        relative = np.array([each.slopes(at) / each.per_unit(at) for each in needs])
        return np.column_stack([-(relative * start)[:, free], np.ones(len(needs))])

    found = minimize(
        lambda x: x[-1],
        np.append(np.ones(len(free)), 0.0),
        jac=lambda x: np.eye(len(x))[-1],
        method="SLSQP",
        bounds=[(LEAST_KEPT, 1 / each) for each in start[free]] + [(None, None)],
        constraints=[
            {"type": "eq", "fun": lambda x: shares(x).sum() - 1},
            {"type": "ineq", "fun": lambda x: 1 - uses @ shares(x) / most},
            {"type": "ineq", "fun": slack, "jac": slopes_of_slack},
        ],
        options={"ftol": 1e-5},
    )
    return shares(found.x) if found.success else start


def largest_need(needs: Sequence[TrialVariance], shares: Floats) -> float:
    return max(each.per_unit(shares) for each in needs)


def covariance(variances: Sequence[TrialVariance], arms: Sequence[int], shares: Floats) -> Floats:
    """Of several candidates' gains, from one unit. `arms` are the baseline's and then theirs."""
    rows = []
    for own, each in enumerate(variances):
        apart = each.arms[:, arms[1:]] - each.arms[:, arms[:1]]
        rows.append(each.noise * apart[:, own] / (each.arms @ shares) @ apart)
    matrix = np.array(rows)
    return np.asarray((matrix + matrix.T) / 2 + np.diag([each.between for each in variances]))
