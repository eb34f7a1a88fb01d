"""Kernel weights, which let the one-step estimators judge a continuous action.

No row holds the very number t that a policy would choose, so rows whose action a lies within h
of it stand in (Kallus and Zhou, 2018):

    w = K((a − t) / h) / (h μ(a | x))        K(u) = ¾ (1 − u²) on [−1, 1]

Where the logger's range cuts the window short, K is rescaled to integrate to one over the rest.
The window's centre then lies off t, and the headline fits a line to take out the slope.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import linregress

from wouldbe.estimators import bandit
from wouldbe.estimators.scores import Capped, Estimator, Scores
from wouldbe.inference.terms import Ratio, Terms
from wouldbe.util.arrays import Floats

APART = 2.5  # standard errors, for two bandwidths to disagree


class Window(NamedTuple):
    """Each measured from the policy's action."""

    logged: Floats
    low: Floats  # the ends of the logger's range
    high: Floats
    stretch: Floats | float = 1.0  # of the bandwidth, on each row


@dataclass(frozen=True, kw_only=True)
class KernelScores(Scores):
    linear_weight: Floats  # w of a local line, which slope does not bias
    sharp_weight: Floats  # w of a local parabola, which slope and curvature do not bias
    unseen: Floats | None = None  # mass that the weights are shown not to account for

    def capped(self, cap: float) -> Capped:
        """The bandwidth bounds these weights, so no cap applies."""
        return Capped(1.0, self.linear_weight)

    def excess(self, cap: float) -> Floats | None:
        """As with mass above a cap, only the model values it, so the interval leaves room."""
        return self.unseen

    def smoothing_bias(self) -> Terms:
        """The headline's, from the model's errors (Calonico, Cattaneo and Titiunik, 2014)."""
        return [Ratio((self.linear_weight - self.sharp_weight) * self.residual)]


class KernelWeights(NamedTuple):
    """Each integrates to one."""

    plain: Floats
    linear: Floats  # also removes u
    sharp: Floats  # also removes u and u²


class Stretch(NamedTuple):
    """How the logger's spread grows with the policy's action: with power 1, in proportion."""

    power: float = 0.0
    typical: float = 1.0
    limits: tuple[float, float] = (1.0, 1.0)  # of the actions that it was fitted on

    @classmethod
    def fit(cls, target: Floats, density: Floats) -> "Stretch":
        """In any context, the mean of −log μ is the log of that spread, plus a constant."""
        if target.min() <= 0 or np.ptp(size := np.log(target)) < 1e-9:
            return cls()
        line = linregress(size, -np.log(density))
        if not line.slope > APART * line.stderr:
            return cls()
        return cls(min(line.slope, 1), np.exp(size.mean()), (target.min(), target.max()))

    def __call__(self, target: Floats) -> Floats:
        return np.asarray((target.clip(*self.limits) / self.typical) ** self.power)


def local_linear_dr(s: Scores) -> Terms:
    """E[q(x, t) + w′ (r − q)], where w′ fits a line to the errors near t (Fan, 1992).

    It equals DR where the logger's range holds the whole window.
    """
    weight = s.linear_weight if isinstance(s, KernelScores) else s.weight
    return [Ratio(s.v_hat + weight * s.residual)]


def kernel_weights(window: Window, density: Floats, bandwidth: float) -> KernelWeights:
    weight, linear, sharp = np.zeros((3, len(density)))
    widths = np.broadcast_to(bandwidth * window.stretch, len(density))
    near = np.flatnonzero(np.abs(window.logged) < widths)
    ends = window.logged, window.low, window.high
    u, low, high = (np.clip(each[near] / widths[near], -1, 1) for each in ends)
    spans = np.cumprod([high] * 7, axis=0) - np.cumprod([low] * 7, axis=0)
    spans /= np.arange(1, 8)[:, None]
    m0, m1, m2, m3, m4 = 0.75 * (spans[:5] - spans[2:])  # ∫ uᵏ K over the window
    c0, c1, c2 = m2 * m4 - m3**2, m2 * m3 - m1 * m4, m1 * m3 - m2**2
    plain = 0.75 * (1 - u**2) / (widths[near] * density[near])
    weight[near] = plain / m0
    linear[near] = plain * (m2 - m1 * u) / (m0 * m2 - m1**2)
    sharp[near] = plain * (c0 + c1 * u + c2 * u**2) / (m0 * c0 + m1 * c1 + m2 * c2)
    return KernelWeights(weight, linear, sharp)


def reference_bandwidth(mean_density: float, rows: float) -> float:
    """Silverman's 2.34 σ n^(−1/5), where σ is the logger's spread given the context.

    A normal logger's density averages 1 / (2 √π σ), so σ needs no model.
    """
    return float(2.34 / (2 * np.sqrt(np.pi) * mean_density) * rows**-0.2)


def widest_steady(corrections: Floats) -> int:
    """Lepski's rule (Su, Srinath and Krishnamurthy, 2020), on bandwidths by rows, widest first.

    Picks the first whose mean agrees with that of every narrower one.
    """
    for index, wide in enumerate(corrections):
        gaps = corrections[index + 1 :] - wide
        if np.all(np.abs(gaps.mean(axis=1)) <= APART * gaps.std(axis=1) / np.sqrt(len(wide))):
            break
    return index


_NOTES = {
    "ips": "Rewards near the policy's action, reweighted by kernel and density: noisy, and "
    "smoothed over the kernel's width.",
    "snips": "Kernel IPS over the mean weight: steadier, and smoothed as much.",
    "dr": "The reward model at the policy's action, corrected by its errors nearby.",
}
ESTIMATORS = {
    name: replace(estimator, note=_NOTES.get(name, estimator.note))
    for name, estimator in bandit.ESTIMATORS.items()
    if name in ("dm", "ips", "clipped_ips", "snips", "dr", "clipped_dr", "sndr")
} | {
    "local_linear_dr": Estimator(
        local_linear_dr,
        "DR with a line fitted to the errors nearby, which keeps it true at the end of the "
        "logger's range. The interval allows for the smoothing.",
        needs=("model",),
    )
}
