"""Series that are no estimate of a policy's value, but that its bounds and checks need."""

from wouldbe.estimators.calibrated import Tuning
from wouldbe.estimators.scores import Scores
from wouldbe.inference.terms import Terms


def logged_value(s: Scores) -> Terms:
    return s.per_unit(s.reward)


def true_value(s: Scores) -> Terms:
    return s.per_unit(s.or_zeros(s.true_value))


def unsupported_rewards(s: Scores, tuning: Tuning) -> Terms:
    """The number of rewards in one unit that are unknown for lack of support."""
    return [s.mean(s.capped(tuning.cap).prefix * s.lost * s.rewards_ahead)]


def unsupported_imputed(s: Scores, tuning: Tuning) -> Terms:
    """The value with which the headline's model credits those rewards."""
    imputed = tuning.recalibrate(s, s.constant_parts.imputed, s.model_parts.imputed)
    return [s.mean(s.capped(tuning.cap).prefix * imputed)]


def shortfall(s: Scores, cap: float) -> Terms:
    """The supported mass that the capped weights lack: in expectation, the mass above the cap."""
    prefix, weight = s.capped(cap)
    return [s.mean(prefix * (1 - s.lost) - weight)]


def unsupported_logged(s: Scores) -> Terms:
    """The value that the logging policy earned in their place."""
    return s.unsupported_logged()


def accounted_mass(s: Scores) -> Terms:
    """The mean weight plus the unsupported share: 1 in expectation, under right propensities."""
    return s.accounted_mass()


def smoothing_bias(s: Scores) -> Terms:
    return s.smoothing_bias()
