"""Estimators for episodes.

At step k, ρ is the one-step weight, w = ρ_0 … ρ_k, and δ = r + γ V(next) − Q is the model's error.
G is the discounted return and W an episode's last w. With a Markov state, u is how much likelier
the policy is than the logger to be in that state at that step. E is the mean over episodes, and
Ê_w the mean weighted by w.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wouldbe.estimators.scores import Estimator, Scores
from wouldbe.inference.floor import Noise
from wouldbe.inference.steps import (
    StepMeans,
    is_last,
    logarithm,
    running_sum,
    unit_mean,
)
from wouldbe.inference.terms import Ratio, Terms
from wouldbe.inference.weights import UnitWeights
from wouldbe.util.arrays import Bools, Floats, Ints

LOG_HUGE = 70.0  # diagnostics take fourth powers of weights, which must stay within a float
MEMORY = 2  # steps of history that the test of a Markov state looks back over


@dataclass(frozen=True, kw_only=True)
class EpisodeScores(Scores):
    """`weight` is ρ, `predicted` is Q and `expected` is V."""

    step: Ints
    gamma: float
    horizon: int  # the most steps that an episode is known to take
    log_weight: Floats  # log w
    log_arrival: Floats | None = None  # log u
    is_marginal: bool = False  # whether the headline's weights are u ρ, in place of w
    blend: tuple[float, ...] = ()  # MAGIC's share of the correction by step; the last goes on
    first_predicted: Floats | None = None  # the mean return by first action, on last rows
    first_expected: Floats | None = None  # the same, averaged under the policy

    @cached_property
    def first(self) -> Floats:
        return np.asarray(self.step == 0, float)

    @cached_property
    def last(self) -> Bools:
        return is_last(self.step)

    @cached_property
    def discount(self) -> Floats:
        return (self.gamma ** np.arange(self.step.max(initial=0) + 1.0))[self.step]

    @cached_property
    def residual(self) -> Floats:
        following = np.where(self.last, 0, np.roll(self.expected, -1))
        return self.reward + self.gamma * following - self.predicted

    @cached_property
    def returns(self) -> Floats:
        """G, on last rows."""
        return running_sum(self.step, self.discount * self.reward)

    @cached_property
    def final_weight(self) -> Floats:
        """W on last rows, and 0 on the others."""
        return np.exp(np.where(self.last, self.log_weight, -np.inf))

    @cached_property
    def marginalised(self) -> Floats:
        assert self.log_arrival is not None
        return np.exp(self.log_arrival) * self.weight

    @property
    def log_before(self) -> Floats:
        """log w of the step before."""
        return np.where(self.step == 0, 0, np.roll(self.log_weight, 1))

    @property
    def log_reach(self) -> Floats:
        """The log of the headline's weight on reaching a row, before its action."""
        if self.is_marginal and self.log_arrival is not None:
            return self.log_arrival
        return self.log_before

    @cached_property
    def reach(self) -> Floats:
        return np.exp(np.minimum(self.log_reach, LOG_HUGE))

    def unit_weights(self, row_index: Ints, sample_weight: Floats | None) -> UnitWeights:
        """The headline's weight at each episode's last step."""
        logs = self.log_reach[self.last] + logarithm(self.weight[self.last])
        scale = float(logs.max()) if np.isfinite(logs).any() else 0.0
        scale = scale if abs(scale) > LOG_HUGE else 0.0
        counted = None if sample_weight is None else sample_weight[self.last]
        return UnitWeights(np.exp(logs - scale), row_index[self.step == 0], counted, scale)

    def noise(self, baseline: Self | None = None) -> Noise:
        """It foresees the weights of one more step; `episodes.trust` allows for whole paths."""
        own, square = self.discount * self.reach, self.expected_square
        if baseline is None:
            expected = None if square is None else own**2 * square
            return Noise(own * self.weight, self.residual, expected)
        other, apart = baseline.discount * baseline.reach, self.expected_square_of_gain
        leverage = own * self.weight - other * baseline.weight
        if square is None or apart is None or baseline.expected_square is None:
            return Noise(leverage, self.residual)
        alone = own * square - other * baseline.expected_square
        return Noise(leverage, self.residual, (own - other) * alone + own * other * apart)

    def mean(self, values: Floats) -> Ratio:
        """E[Σ_k values]."""
        return Ratio(values, self.first)

    def per_unit(self, values: Floats) -> Terms:
        return [self.mean(self.discount * values)]

    def unsupported_share(self) -> Terms:
        return [self.mean(self._leaving)]

    def unsupported_exposure(self) -> Terms:
        """Once it has left the logger's paths, every later reward is unknown too."""
        left = np.maximum(self.horizon - self.step, 1)
        rewards = left if self.gamma == 1 else (1 - self.gamma**left) / (1 - self.gamma)
        return self.per_unit(self._leaving * rewards)

    def unsupported_imputed(self) -> Terms:
        return self.per_unit(self.reach * self.or_zeros(self.imputed))

    def unsupported_logged(self) -> Terms:
        """The logger takes over for the rest of the episode."""
        whole = self.returns[self.last][np.cumsum(self.step == 0) - 1]
        return [self.mean(self._leaving * (whole - self.returns + self.discount * self.reward))]

    def accounted_mass(self) -> Terms:
        """One, less what each step loses. With w for weights, that is E[W] plus what left."""
        return [self.mean(self.first + self.reach * (self.weight - 1) + self._leaving)]

    def remembered(self) -> Terms:
        """How far `drl` moves if the last few actions are weighted one by one. With a Markov
        state they tell nothing that the state does not, so this is 0 in expectation."""
        reach = self.reach
        for _ in range(MEMORY):
            reach = np.where(self.step == 0, 1, np.roll(reach * self.weight, 1))
        return self.per_unit((reach - self.reach) * self.weight * self.residual)

    @property
    def _leaving(self) -> Floats:
        return self.reach * self.or_zeros(self.unsupported)


def tis(s: EpisodeScores) -> Terms:
    """E[W G] (Precup, Sutton and Singh, 2000)."""
    return [s.mean(s.final_weight * s.returns)]


def clipped_tis(s: EpisodeScores, cap: float) -> Terms:
    """E[min(W, cap) G]."""
    return [s.mean(np.minimum(s.final_weight, cap) * s.returns)]


def sntis(s: EpisodeScores) -> Terms:
    """Ê_W[G]."""
    return [unit_mean(s.step, s.log_weight, s.returns)]


def pdis(s: EpisodeScores) -> Terms:
    """E[Σ γᵏ w r] (Precup, Sutton and Singh, 2000)."""
    return s.per_unit(np.exp(s.log_weight) * s.reward)


def snpdis(s: EpisodeScores) -> Terms:
    """Σ γᵏ Ê_w[r]."""
    return [StepMeans(s.step, s.log_weight, s.discount * s.reward)]


def dm(s: EpisodeScores) -> Terms:
    """E[V_0], with Q from fitted Q evaluation (Le, Voloshin and Yue, 2019)."""
    return [s.mean(s.first * s.expected)]


def dr(s: EpisodeScores) -> Terms:
    """E[V_0] + E[Σ γᵏ w δ] (Jiang and Li, 2016)."""
    return [*dm(s), *s.per_unit(np.exp(s.log_weight) * s.residual)]


def wdr(s: EpisodeScores) -> Terms:
    """E[V_0] + Σ γᵏ Ê_w[δ] (Thomas and Brunskill, 2016)."""
    return [*dm(s), StepMeans(s.step, s.log_weight, s.discount * s.residual)]


def magic(s: EpisodeScores) -> Terms:
    """WDR, with a falling share of each step's correction (Thomas and Brunskill, 2016)."""
    shares = np.take(s.blend, s.step, mode="clip")
    return [*dm(s), StepMeans(s.step, s.log_weight, shares * s.discount * s.residual)]


def marginal_is(s: EpisodeScores) -> Terms:
    """E[Σ γᵏ u ρ r] (Xie, Ma and Wang, 2019)."""
    return s.per_unit(s.marginalised * s.reward)


def drl(s: EpisodeScores) -> Terms:
    """E[V_0] + E[Σ γᵏ u ρ δ] (Kallus and Uehara, 2020)."""
    return [*dm(s), *s.per_unit(s.marginalised * s.residual)]


def first_step_dm(s: EpisodeScores) -> Terms:
    """E[Σ_a π(a) g(a)], where g is the mean G of the episodes that began with a."""
    assert s.first_expected is not None
    return [s.mean(s.last * s.first_expected)]


def first_step_dr(s: EpisodeScores) -> Terms:
    """That, plus E[W (G − g)]."""
    assert s.first_predicted is not None
    return [*first_step_dm(s), s.mean(s.final_weight * (s.returns - s.first_predicted))]


ESTIMATORS = {
    "tis": Estimator(tis, "Whole returns times whole-episode weights: unbiased, and very noisy."),
    "clipped_tis": Estimator(
        clipped_tis, "TIS with capped weights: steadier, and biased toward zero.", threshold="clip"
    ),
    "sntis": Estimator(sntis, "TIS over the mean weight: steadier, and consistent."),
    "pdis": Estimator(pdis, "Each reward weighted by the actions up to it alone. Unbiased."),
    "snpdis": Estimator(snpdis, "PDIS over the mean weight at each step: steadier, consistent."),
    "dm": Estimator(
        dm,
        "The Q model alone. Its standard error leaves out the model's error, so it never decides.",
        needs=("model",),
        sees_weights=False,
    ),
    "dr": Estimator(
        dr,
        "The Q model, corrected by its reweighted errors. Unbiased whatever the model, if the "
        "propensities are right.",
        needs=("model",),
    ),
    "wdr": Estimator(
        wdr,
        "DR over the mean weight at each step: steadier, and consistent whatever the model.",
        needs=("model",),
    ),
    "magic": Estimator(
        magic,
        "WDR for the early steps and the model for the rest, blended for the least estimated "
        "error. Its standard error leaves out the bias that it accepts, so it never decides.",
        needs=("model",),
    ),
    "marginal_is": Estimator(
        marginal_is,
        "Rewards weighted by the state reached, not by the path to it. Its standard error leaves "
        "out the error of those fitted weights, so it never decides.",
        needs=("markov",),
    ),
    "drl": Estimator(
        drl,
        "DR with weights on the state reached, which stay moderate over long horizons. It "
        "holds only if the features are the whole state.",
        needs=("model", "markov"),
    ),
    "first_step_dm": Estimator(
        first_step_dm,
        "A hand method, and inconsistent: it values following the policy once and the logger "
        "after. It never decides.",
        needs=("model",),
        sees_weights=False,
    ),
    "first_step_dr": Estimator(
        first_step_dr,
        "That hand method, corrected with whole-episode weights. It never decides.",
        needs=("model",),
    ),
}
