"""Other estimates and bounds of a policy's value, from each unit's weight and outcome."""

import numpy as np

TAIL = 0.025


def cressie_read(weight, reward, largest):
    """vw-estimators' estimate and interval, given the largest weight that the log could hold.

    Its sums are set at once, since adding rows one by one takes longer than all the rest.
    """
    from estimators.bandits import cressieread

    largest, earned = max(largest, weight.max(), 1.01), weight * reward
    point = cressieread.EstimatorImpl(0, largest)
    bounds = cressieread.IntervalImpl(0, largest, reward.min(), reward.max(), False)
    for each in (point, bounds):
        each.n, each.sumw, each.sumwsq = len(weight), weight.sum(), weight @ weight
        each.sumr, each.sumwr = reward.sum(), earned.sum()
        each.sumwsqr, each.sumwsqrsq = weight @ earned, earned @ earned
    return point.get(), *bounds.get(2 * TAIL)


def logarithmic_smoothing(weight, reward):
    """The lower bound of Sakhi, Aouali, Alquier and Chopin (2024), at the λ that suits this log."""
    floor = min(reward.min(), 0)
    earned = weight * (reward - floor)
    if not earned.any():
        return floor
    scale = np.sqrt(-2 * np.log(TAIL) / (earned @ earned))
    return floor + (np.log1p(scale * earned).sum() + np.log(TAIL)) / (scale * len(weight))
