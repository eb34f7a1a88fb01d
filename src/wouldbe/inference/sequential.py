"""Group-sequential bars: how often a statistic that is watched repeatedly first passes one."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from wouldbe.util.arrays import Floats

# Models are refitted at each look, so even the same rows do not give quite the same estimate.
MAX_CORRELATION = 0.99
LOWEST = -7.0  # standard errors: no path that matters lies below
OVERSHOOT = 0.583  # Siegmund's correction for looks that are not continuous
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(128)


def next_tail(tails: Sequence[float], correlations: Sequence[float], error: float) -> float:
    """The tail at which a look passes its bar, when no earlier one did, with chance `error`.

    The earlier looks had these `tails`. `correlations` holds each one's with the look after it.
    The looks are standard normal and a Markov chain, as those of a growing log are, and as any two
    are. This is the recursion of Armitage, McPherson and Rowe, with Lan and DeMets's spending.
    """
    if not tails:
        return error
    steps = np.minimum(correlations, MAX_CORRELATION)
    z, widths = _below(tails[0])
    mass = widths * _density(z)
    for tail, step in zip(tails[1:], steps[:-1], strict=True):
        before, (z, widths), spread = z, _below(tail), np.sqrt(1 - step**2)
        mass = widths * (_density((z[:, None] - step * before) / spread) @ mass) / spread

    def excess(bar: float) -> float:
        return float(mass @ ndtr((steps[-1] * z - bar) / np.sqrt(1 - steps[-1] ** 2))) - error

    if excess(alone := -ndtri(error)) >= 0:  # the earlier looks make no difference
        return error
    return float(ndtr(-brentq(excess, 0, alone))) if excess(0) > 0 else 0.5


def passing_rate(bar: float, growth: float) -> float:
    """Roughly the error that one of many looks at this bar spends, if the log grows by `growth`."""
    step = max(np.log(growth), -2 * np.log(MAX_CORRELATION))
    rate = np.exp(-(bar**2) / 2 - OVERSHOOT * bar * step**0.5) * bar * step / np.sqrt(8 * np.pi)
    return float(min(rate if bar > 1 else 1, ndtr(-bar)))


def _below(tail: float) -> tuple[Floats, Floats]:
    """Points and their widths, for an integral up to the bar."""
    half = (min(-ndtri(tail), -LOWEST) - LOWEST) / 2
    return LOWEST + half * (_NODES + 1), half * _WEIGHTS


def _density(z: Floats) -> Floats:
    density: Floats = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return density
