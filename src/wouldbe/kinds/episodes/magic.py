"""MAGIC's blend of j-step returns: WDR for j steps, and the Q model after them."""

import numpy as np
from scipy.optimize import nnls

from wouldbe.estimators.episodes import EpisodeScores, dm
from wouldbe.inference.steps import StepMeans
from wouldbe.inference.terms import Term
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.util.arrays import Floats

MAX_RETURNS = 8
NOISE = 1.645  # a return within so many of WDR's standard errors of it counts as unbiased


def blend(sample: ScoredChunk, s: EpisodeScores, share: float) -> tuple[float, ...]:
    """By step, the share of WDR's correction to keep, for the least estimated squared error.

    `share` is the sample's share of the log, whose variances are smaller by that much.
    """
    assert sample.cluster is not None
    cluster, sampling = sample.cluster, sample.sample_weight

    def measured(term: Term) -> Floats:
        totals = term.totals(sampling)
        influence = term.influence(totals) * (1 if sampling is None else sampling)
        return np.append(totals.value, np.bincount(cluster, influence) * np.sqrt(share))

    horizon, errors = int(s.step.max()) + 1, s.discount * s.residual
    lengths = np.unique(np.append(0, np.geomspace(1, horizon, MAX_RETURNS).round().astype(int)))
    with np.errstate(all="ignore"):
        terms = (StepMeans(s.step, s.log_weight, errors * (s.step < j)) for j in lengths)
        returns = np.array([measured(term) for term in terms]) + measured(dm(s)[0])
    if not np.isfinite(returns).all():
        return (1.0,)
    apart, influence = returns[:, 0] - returns[-1, 0], returns[:, 1:]
    bias = np.sign(apart) * np.maximum(abs(apart) - NOISE * np.linalg.norm(influence[-1]), 0)
    mixture = _least_mixture(np.column_stack([influence, bias]))
    return tuple(((np.arange(horizon)[:, None] < lengths) @ mixture).tolist())


def _least_mixture(errors: Floats) -> Floats:
    """The x ≥ 0 with Σ x = 1 that minimises ‖x errors‖²."""
    root = np.asarray(np.linalg.qr(errors.T, mode="r"))
    system = np.vstack([root / (np.abs(root).max() or 1), np.ones(len(errors))])
    solution, _ = nnls(system, np.eye(len(system))[-1])
    return np.asarray(solution / solution.sum())
