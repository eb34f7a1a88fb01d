"""The headline for every kind of log: DR with a recalibrated model and capped weights.

    ψ = V′ + min(w, τ) (r − q′)        q′ = β₀ + β₁ q

β = (0, 1) gives DR, (0, 0) IPS, and (E r, 0) SNIPS to first order. So with the β of least variance
it is asymptotically no worse than any of them (Kallus and Uehara, 2019).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from wouldbe.estimators.scores import Estimator, Scores
from wouldbe.inference.terms import Terms
from wouldbe.util.arrays import Floats, Ints

HEADLINE = "calibrated_dr"
MAX_CAP = 1e30  # where the search starts; its square must be within a float
KEEP_BELOW = 0.01  # the p-value of its improvement at which a recalibration replaces DR's (0, 1)


class Tuning(NamedTuple):
    cap: float = np.inf  # τ
    coefficients: tuple[tuple[float, float], ...] = ()  # β for each fold; by default (0, 1)

    def recalibrate(self, s: Scores, constant: Floats | float, model: Floats) -> Floats:
        if not self.coefficients:
            return model
        intercept, slope = np.transpose(self.coefficients).take(s.fold, axis=1)
        return np.asarray(intercept * constant + slope * model)


class Tunings(NamedTuple):
    """For one policy and outcome. Its baseline is scored alike, so that their errors cancel."""

    point: Tuning = Tuning()
    end_caps: tuple[float, float] = (np.inf, np.inf)  # for the lower and the upper end
    baseline_coefficients: tuple[tuple[float, float], ...] = ()

    def at(self, side: int, of_baseline: bool = False) -> Tuning:
        """`side` is −1 or 1 for an end of the policy's value or gain, and 0 for the estimate."""
        cap = self.end_caps[side > 0] if side else self.point.cap
        return Tuning(cap, self.baseline_coefficients if of_baseline else self.point.coefficients)

    @property
    def caps(self) -> set[float]:
        return {self.point.cap, *self.end_caps}


def calibrated_dr(s: Scores, tuning: Tuning) -> Terms:
    """E[V′ + min(w, τ) (r − q′)]."""
    constant, model = s.constant_parts, s.model_parts
    direct = tuning.recalibrate(s, constant.direct, model.direct)
    predicted = tuning.recalibrate(s, constant.predicted, model.predicted)
    return [s.mean(direct + s.capped(tuning.cap).weight * (s.reward - predicted))]


def calibrate(
    own: Scores,
    baseline: Scores | None,
    cap: float,
    cluster: Ints | None,
    sample_weight: Floats | None,
) -> Tuning:
    """For each fold, the β with the least variance of value plus gain on the other folds."""
    corners = [
        Tuning(cap, (beta,) * (own.fold.max(initial=0) + 1)) for beta in ((0, 1), (1, 1), (0, 2))
    ]
    unit = np.arange(len(own.reward)) if cluster is None else cluster

    def influences(s: Scores) -> Floats:
        terms = (calibrated_dr(s, corner)[0] for corner in corners)
        rows = (term.influence(term.totals(sample_weight)) for term in terms)
        weight = 1 if sample_weight is None else sample_weight
        return np.array([np.bincount(unit, each * weight) for each in rows])

    value, fold = influences(own), np.zeros(unit.max(initial=-1) + 1, int)
    fold[unit] = own.fold
    targets = np.array([value] if baseline is None else [value, value - influences(baseline)])
    changes = [
        _change_from_dr(targets[:, :, fold != k]) for k in range(len(corners[0].coefficients))
    ]
    return Tuning(cap, tuple((a, 1 + b) for a, b in changes) if np.any(changes) else ())


def choose_cap(s: Scores, scale: float, tail: float) -> float:
    """The largest τ at which no unit holds more than 1 / ln(1 / tail) of Σ (min(w, τ) − 1)².

    So the cap bites only on weights too rare to be drawn ln(1 / tail) times, which is to say those
    that could be missed altogether with chance `tail`. `scale` is the log's size over the sample's.
    """
    cap = MAX_CAP
    for _ in range(100):
        spread = scale * np.sum((s.unit_peaks(s.capped(cap).weight) - 1) ** 2)
        cap, before = min(cap, 1 + float(np.sqrt(spread / -np.log(tail)))), cap
        if cap > 0.99 * before:
            break
    return cap


def _change_from_dr(influences: Floats) -> tuple[float, float]:
    """Regresses DR's influence on its two control variates. The array is targets × 3 × clusters."""
    dr, controls = influences[:, 0], influences[:, 1:] - influences[:, :1]
    score = np.einsum("tkn,tn->kn", controls, dr)
    gram, total = np.einsum("tkn,tjn->kj", controls, controls), score.sum(axis=1)
    if not np.isfinite(gram).all() or gram.max(initial=0) <= 1e-20 * np.sum(dr**2):
        return 0.0, 0.0
    size = np.sqrt(np.diag(gram)).clip(1e-300)  # the two have different units
    score, total, gram = score / size[:, None], total / size, gram / size / size[:, None]
    if chdtrc(2, total @ np.linalg.pinv(score @ score.T, 1e-9) @ total) >= KEEP_BELOW:
        return 0.0, 0.0
    # Where the model is nearly constant its slope is ill determined, so it stays from 0 to 2.
    slope = np.clip(-(np.linalg.pinv(gram, 1e-9) @ total)[1], -size[1], size[1])
    intercept = -(total[0] + gram[0, 1] * slope)
    return float(intercept / size[0]), float(slope / size[1])


ESTIMATORS = {
    HEADLINE: Estimator(
        calibrated_dr,
        "DR with its model rescaled for the rows that the policy weights most, and with weights "
        "capped where they are too rare to be drawn. Its interval allows for the cap.",
    )
}
