"""Estimators for one decision a row. `Scores` gives the notation; E is the mean over rows."""

import numpy as np

from wouldbe.estimators.scores import Estimator, Scores
from wouldbe.inference.terms import Ratio, Terms


def dm(s: Scores) -> Terms:
    """E[Σ π q]."""
    return [Ratio(s.v_hat)]


def ips(s: Scores) -> Terms:
    """E[w r] (Horvitz and Thompson, 1952)."""
    return [Ratio(s.weight * s.reward)]


def clipped_ips(s: Scores, cap: float) -> Terms:
    """E[min(w, cap) r] (Ionides, 2008)."""
    return [Ratio(np.minimum(s.weight, cap) * s.reward)]


def snips(s: Scores) -> Terms:
    """E[w r] / E[w] (Swaminathan and Joachims, 2015)."""
    return [Ratio(s.weight * s.reward, s.weight)]


def dr(s: Scores) -> Terms:
    """E[Σ π q + w (r − q)] (Dudík, Langford and Li, 2011)."""
    return [Ratio(s.dr_term)]


def clipped_dr(s: Scores, cap: float) -> Terms:
    """E[Σ π q + min(w, cap) (r − q)]."""
    return [Ratio(s.v_hat + np.minimum(s.weight, cap) * s.residual)]


def sndr(s: Scores) -> Terms:
    """E[Σ π q] + E[w (r − q)] / E[w]."""
    return [Ratio(s.v_hat), Ratio(s.weight * s.residual, s.weight)]


def matched(s: Scores) -> Terms:
    """The mean reward of the rows where the logger did what the policy would."""
    agrees = (s.weight > 0).astype(float)
    return [Ratio(agrees * s.reward, agrees)]


def adaptive_dr(s: Scores) -> Terms:
    """E[h Γ] / E[h] for DR's scores Γ (Zhan, Hadad, Hirshberg and Athey, 2021)."""
    assert s.stabilising_weight is not None
    return [Ratio(s.stabilising_weight * s.dr_term, s.stabilising_weight)]


ESTIMATORS = {
    "dm": Estimator(
        dm,
        "The reward model alone. Its interval leaves out the model's error, so it never decides.",
        needs=("model",),
        sees_weights=False,
    ),
    "ips": Estimator(ips, "Rewards reweighted by the propensities: unbiased, and noisy."),
    "clipped_ips": Estimator(
        clipped_ips, "IPS with capped weights: steadier, and biased toward zero.", threshold="clip"
    ),
    "snips": Estimator(snips, "IPS over the mean weight: steadier, and nearly unbiased."),
    "dr": Estimator(
        dr,
        "The reward model, corrected by its reweighted errors. Unbiased whatever the model, "
        "if the propensities are right.",
        needs=("model",),
    ),
    "clipped_dr": Estimator(
        clipped_dr, "DR with capped weights: leans more on the model.", ("model",), "clip"
    ),
    "sndr": Estimator(sndr, "DR with its correction divided by the mean weight.", ("model",)),
    "matched": Estimator(
        matched,
        "A biased shortcut: the mean reward where logger and policy agree, which ignores why "
        "they agree. It never decides.",
        needs=("deterministic",),
        sees_weights=False,
    ),
    "adaptive_dr": Estimator(
        adaptive_dr,
        "DR that counts a day for more when the logger explored more. Suits a logger that learns, "
        "if the policy's value holds still over time.",
        needs=("model", "days"),
    ),
}
