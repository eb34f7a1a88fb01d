"""Series that are no estimate of a policy's value, but that its bounds and checks need."""

from wouldbe.estimators.scores import Scores
from wouldbe.inference.terms import Terms


def logged_value(s: Scores) -> Terms:
    return s.per_unit(s.reward)


def true_value(s: Scores) -> Terms:
    return s.per_unit(s.or_zeros(s.true_value))


def unsupported_share(s: Scores) -> Terms:
    """The chance that the policy, in one unit, goes where the logging policy could not."""
    return [s.unsupported_share()]


def unsupported_rewards(s: Scores) -> Terms:
    """The number of rewards in one unit that are unknown for that reason."""
    return s.unsupported_rewards()


def unsupported_imputed(s: Scores) -> Terms:
    """The value with which the reward model credits those rewards."""
    return s.unsupported_imputed()


def unsupported_logged(s: Scores) -> Terms:
    """The value that the logging policy earned in their place."""
    return s.unsupported_logged()


def accounted_mass(s: Scores) -> Terms:
    """The mean weight plus the unsupported share: 1 in expectation, under right propensities."""
    return s.accounted_mass()


def smoothing_bias(s: Scores) -> Terms:
    return s.smoothing_bias()
