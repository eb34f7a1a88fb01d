"""The estimator that weights by an action's category, and the test of what it assumes."""

import numpy as np
from scipy.special import chdtrc

from wouldbe.estimators.scores import Estimator, Scores
from wouldbe.inference.terms import Ratio, Terms
from wouldbe.util.arrays import Floats, Ints


def mips(s: Scores) -> Terms:
    """E[π(e | x) / μ(e | x) r], for the action's category e (Saito and Joachims, 2022)."""
    assert s.marginal_weight is not None
    return [Ratio(s.marginal_weight * s.reward)]


def sums_by_action(action: Ints, surplus: Floats, actions: int) -> Floats:
    """Σt, Σt² and Σt⁴ for each action, which add up across chunks."""
    squares = surplus * surplus
    return np.array([np.bincount(action, t, actions) for t in (surplus, squares, squares**2)])


def direct_effect_p_value(sums: Floats, category: Ints) -> float:
    """Whether actions of one category earn alike. NaN if no category offers a comparison.

    t is a row's reward, centred, and reweighted to a logger that is uniform within the category.
    With no direct effect, Σ t_i t_j (1{same action} − 1 / size) over pairs of rows in a category
    has mean zero. Unlike an F test, this holds when most actions have a row or two.
    """
    size = np.bincount(category)
    first, second, fourth = sums
    firsts, seconds, fourths = (np.bincount(category, each) for each in sums)
    share = 1 / size[category]
    excess = np.sum(first**2 - second) - np.sum((firsts**2 - seconds) / size)
    variance = 2 * np.sum((1 - 2 * share) * (second**2 - fourth))
    variance += 2 * np.sum((seconds**2 - fourths) / size**2)
    expected = np.sum((1 - share) * second)
    if not variance > 1e-12 * expected**2 > 0:
        return np.nan
    freedom = 2 * expected**2 / variance
    return float(chdtrc(freedom, max(freedom * (1 + excess / expected), 0)))


ESTIMATORS = {
    "mips": Estimator(
        mips,
        "IPS on the action's category: far steadier, and biased if actions of one category "
        "earn differently.",
        needs=("model", "categories"),
        sees_weights=False,
    )
}
