"""Estimators for episodes.

At step k, ρ is the one-step weight, w = ρ_0 … ρ_k, and δ = r + γ V(next) − Q is the model's error.
G is the discounted return and W an episode's last w. With a Markov state, u is how much likelier
the policy is than the logger to be in that state at that step. E is the mean over episodes, and
Ê_w the mean weighted by w.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wouldbe.estimators.scores import Capped, Estimator, Parts, Scores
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
    """`weight` is ρ, `q_hat` is Q and `v_hat` is V."""

    step: Ints
    gamma: float
    horizon: int  # the most steps that an episode is known to take
    log_weight: Floats  # log w
    log_state_ratio: Floats | None = None  # log u
    is_marginal: bool = False  # whether the headline's weights are u ρ, in place of w
    blend: tuple[float, ...] = ()  # MAGIC's share of the correction by step; the last goes on
    first_q_hat: Floats | None = None  # the mean return by first action, on last rows
    first_v_hat: Floats | None = None  # the same, averaged under the policy

    @cached_property
    def first(self) -> Floats:
        return np.asarray(self.step == 0, float)

    @cached_property
    def unit(self) -> Ints:
        return np.asarray(np.cumsum(self.step == 0) - 1)

    @cached_property
    def last(self) -> Bools:
        return is_last(self.step)

    @cached_property
    def discount(self) -> Floats:
        return (self.gamma ** np.arange(self.step.max(initial=0) + 1.0))[self.step]

    @cached_property
    def residual(self) -> Floats:
        following = np.where(self.last, 0, np.roll(self.v_hat, -1))
        return self.reward + self.gamma * following - self.q_hat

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
        assert self.log_state_ratio is not None
        return np.exp(self.log_state_ratio) * self.weight

    @cached_property
    def log_before(self) -> Floats:
        """log w of the step before."""
        return np.where(self.step == 0, 0, np.roll(self.log_weight, 1))

    @property
    def log_prefix_weight(self) -> Floats:
        """The log of the headline's weight on reaching a row, before its action."""
        if self.is_marginal and self.log_state_ratio is not None:
            return self.log_state_ratio
        return self.log_before

    @cached_property
    def prefix_weight(self) -> Floats:
        return np.exp(np.minimum(self.log_prefix_weight, LOG_HUGE))

    def unit_weights(self, row_index: Ints, sample_weight: Floats | None) -> UnitWeights:
        """The headline's weight at each episode's last step."""
        logs = self.log_prefix_weight[self.last] + logarithm(self.weight[self.last])
        scale = float(logs.max()) if np.isfinite(logs).any() else 0.0
        scale = scale if abs(scale) > LOG_HUGE else 0.0
        counted = None if sample_weight is None else sample_weight[self.last]
        return UnitWeights(np.exp(logs - scale), row_index[self.step == 0], counted, scale)

    @property
    def is_one_step(self) -> bool:
        return self.horizon == 1

    @cached_property
    def model_parts(self) -> Parts:
        imputed = self.or_zeros(self.imputed)
        return Parts(self.first * self.v_hat, self.reward - self.residual, imputed)

    @cached_property
    def constant_parts(self) -> Parts:
        return Parts(self.first, 1 - self.gamma * ~self.last, self.lost)

    @property
    def prediction_error(self) -> Floats:
        return self.returns_ahead / np.maximum(self.discount, 1e-300) - self.q_hat

    @property
    def returns_ahead(self) -> Floats:
        """The discounted rewards from each row on, summed from the end so that none is lost."""
        ahead = np.bincount(self.unit)[self.unit] - 1 - self.step
        return running_sum(ahead[::-1], (self.discount * self.reward)[::-1])[::-1]

    @property
    def rewards_ahead(self) -> Floats:
        """Once a policy has left the logger's paths, every later reward is unknown too."""
        left = np.maximum(self.horizon - self.step, 1)
        return np.asarray(left if self.gamma == 1 else (1 - self.gamma**left) / (1 - self.gamma))

    @property
    def unit_outcomes(self) -> Floats:
        return self.returns[self.last]

    def unit_peaks(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, np.flatnonzero(self.step == 0))

    def unit_ends(self, values: Floats) -> Floats:
        return (values / np.maximum(self.discount, 1e-300))[self.last]

    def capped(self, cap: float) -> Capped:
        """w_k = min(w_{k−1} ρ_k, τ): mass that passes the cap at one step stays out after it."""
        if cap not in self._capped:
            prefix = self._prefix(cap)
            weight = np.minimum(prefix * self.weight, cap)
            self._capped.clear()  # callers ask for one cap many times, and then for the next
            self._capped[cap] = Capped(self.discount * prefix, self.discount * weight)
        return self._capped[cap]

    def excess(self, cap: float) -> Floats | None:
        excess = self._excess(self._prefix(cap), cap)
        return None if excess is None else np.asarray((excess.T * self.discount).T)

    def _prefix(self, cap: float) -> Floats:
        over = self.log_prefix_weight - np.log(cap)
        if self.is_marginal or not (over > 0).any():
            return np.minimum(self.prefix_weight, cap)
        # Complex numbers sort by their real part first, which restarts the maximum in each unit.
        peak = np.maximum.accumulate(self.unit + 1j * np.maximum(over, 0)).imag
        return np.asarray(np.exp(self.log_prefix_weight - peak))

    @cached_property
    def _capped(self) -> dict[float, Capped]:
        return {}

    def mean(self, values: Floats) -> Ratio:
        """E[Σ_k values]."""
        return Ratio(values, self.first)

    def per_unit(self, values: Floats) -> Terms:
        return [self.mean(self.discount * values)]

    def unsupported_share(self) -> Ratio:
        return self.mean(self._leaving)

    def unsupported_logged(self) -> Terms:
        """The logger takes over for the rest of the episode."""
        return [self.mean(self._leaving * self.returns_ahead)]

    def accounted_mass(self) -> Terms:
        """E[1 + Σ w_before (ρ − 1 + unsupported)], which telescopes to E[W] plus the lost mass."""
        return [self.mean(self.first + self.prefix_weight * (self.weight - 1) + self._leaving)]

    @property
    def _leaving(self) -> Floats:
        return self.prefix_weight * self.or_zeros(self.unsupported)


def history_effect(s: EpisodeScores) -> Terms:
    """How far `drl` moves if the last few actions are weighted one by one.

    With a Markov state they tell nothing that the state does not, so this is 0 in expectation.
    """
    weight = s.prefix_weight
    for _ in range(MEMORY):
        weight = np.where(s.step == 0, 1, np.roll(weight * s.weight, 1))
    return s.per_unit((weight - s.prefix_weight) * s.weight * s.residual)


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
    return [s.mean(s.first * s.v_hat)]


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
    assert s.first_v_hat is not None
    return [s.mean(s.last * s.first_v_hat)]


def first_step_dr(s: EpisodeScores) -> Terms:
    """That, plus E[W (G − g)]."""
    assert s.first_q_hat is not None
    return [*first_step_dm(s), s.mean(s.final_weight * (s.returns - s.first_q_hat))]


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
