"""Estimators for slates. A slate is an episode whose steps are its positions, so most are shared.

At position k, ρ is the item's weight given those above, w = ρ_0 … ρ_k, and W is a slate's last w.
v is the weight of that item at that position, whatever else the slate holds. G is the slate's
total reward, E the mean over slates, and Ê_w the mean weighted by w.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wouldbe.estimators import episodes
from wouldbe.estimators.episodes import LOG_HUGE, EpisodeScores
from wouldbe.estimators.scores import Capped, Estimator, Parts, Scores
from wouldbe.inference.steps import StepMeans, logarithm
from wouldbe.inference.terms import Ratio, Terms
from wouldbe.inference.weights import UnitWeights
from wouldbe.util.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class SlateScores(EpisodeScores):
    """For a headline that weights a reward by the items down to it. `marginal_weight` is v."""

    below: Ints  # how many positions follow this one
    own_v: Floats  # V and Q of the row's own reward, for a headline without the cascade
    own_q: Floats
    own_imputed: Floats | None  # the part of that V on unsupported items, if they have their own Q

    @property
    def draw(self) -> Floats:
        """v − 1 if that is known, and otherwise the terms of W − 1."""
        if self.marginal_weight is None:
            return self.prefix_weight * super().draw
        return self.marginal_weight - 1

    def slate_total(self, values: Floats) -> Floats:
        """On every row, the sum over its slate."""
        return np.asarray(np.bincount(self.unit, values)[self.unit], float)

    def weight_down_to(self, depth: int) -> Floats:
        """On every row, its slate's w at that position, or at the last of a shorter slate."""
        ahead = np.minimum(depth - self.step, self.below)
        return np.asarray(
            np.exp(np.minimum(self.log_weight[np.arange(len(ahead)) + ahead], LOG_HUGE))
        )

    @property
    def additive_weight(self) -> Floats:
        """1 + Σ (v − 1), on every row."""
        assert self.marginal_weight is not None
        return 1 + self.slate_total(self.marginal_weight - 1)

    @property
    def rewards_ahead(self) -> Any:
        return 1.0 + self.below


class RowwiseScores(SlateScores):
    """For a headline that gives each reward one weight."""

    @property
    def row_weight(self) -> Floats:
        raise NotImplementedError

    @cached_property
    def model_parts(self) -> Parts:
        imputed = self.lost * self.own_v if self.own_imputed is None else self.own_imputed
        return Parts(self.own_v, self.own_q, imputed)

    @cached_property
    def constant_parts(self) -> Parts:
        return Parts(1.0, 1.0, self.lost)

    @property
    def state_value(self) -> Floats:
        return self.own_v

    @property
    def prediction_error(self) -> Floats:
        return self.reward - self.own_q

    @property
    def rewards_ahead(self) -> Any:
        return 1.0

    def capped(self, cap: float) -> Capped:
        return Capped(1.0, np.minimum(self.row_weight, cap))

    def excess(self, cap: float) -> Floats | None:
        drawn = np.maximum(self.row_weight - cap, 0)
        return drawn if drawn.any() else None


class WholeSlateScores(RowwiseScores):
    """Every reward is weighted by the whole slate."""

    @cached_property
    def row_weight(self) -> Floats:
        return self.weight_down_to(self.horizon)

    @property
    def lost(self) -> Floats:
        return self.slate_total(self._leaving)


class ItemScores(RowwiseScores):
    """A reward is weighted by its own item alone. `weight` is v too."""

    @property
    def row_weight(self) -> Floats:
        return self.weight

    def unit_ends(self, values: Floats) -> Floats:
        return np.asarray((self.slate_total(values) / (self.step + 1))[self.last])

    def unit_weights(self, row_index: Ints, sample_weight: Floats | None) -> UnitWeights:
        """The mean v of each slate."""
        counted = None if sample_weight is None else sample_weight[self.last]
        return UnitWeights(self.unit_ends(self.weight), row_index[self.step == 0], counted)

    def unsupported_share(self) -> Ratio:
        return Scores.unsupported_share(self)

    def unsupported_logged(self) -> Terms:
        return Scores.unsupported_logged(self)

    def accounted_mass(self) -> Terms:
        return Scores.accounted_mass(self)


def iips(s: SlateScores) -> Terms:
    """E[Σ v r] (Li, Abbasi-Yadkori, Kveton, Muthukrishnan, Vinay and Wen, 2018)."""
    assert s.marginal_weight is not None
    return s.per_unit(s.marginal_weight * s.reward)


def sniips(s: SlateScores) -> Terms:
    """Σ Ê_v[r]."""
    assert s.marginal_weight is not None
    return [StepMeans(s.step, logarithm(s.marginal_weight), s.reward)]


def pseudo_inverse(s: SlateScores) -> Terms:
    """E[(1 + Σ (v − 1)) G], for a logger that fills each position independently (Swaminathan,
    Krishnamurthy, Agarwal, Dudík, Langford, Jose and Zitouni, 2017)."""
    return s.per_unit(s.additive_weight * s.reward)


ESTIMATORS = {
    # E[W G]
    "sips": Estimator(
        episodes.tis,
        "The slate's reward times its whole weight: assumes nothing of users, and is very noisy.",
        ("paths",),
    ),
    "snsips": Estimator(episodes.sntis, "sips over the mean weight: steadier.", ("paths",)),
    # E[Σ w r] (McInerney, Brost, Chandar, Mehrotra and Carterette, 2020)
    "rips": Estimator(
        episodes.pdis,
        "Each reward weighted by the items down to it. Biased if items below it matter.",
        ("paths",),
    ),
    "snrips": Estimator(
        episodes.snpdis, "rips over the mean weight at each position: steadier.", ("paths",)
    ),
    # E[V_0] + E[Σ w δ] (Kiyohara, Saito, Matsuhiro, Narita, Shimizu and Yamamoto, 2022)
    "cascade_dr": Estimator(
        episodes.dr,
        "The reward model, corrected by its errors with the weights of rips. Unbiased whatever "
        "the model, unless items below a reward matter.",
        ("paths", "model"),
    ),
    "iips": Estimator(
        iips,
        "Each reward weighted by its own item and position. Biased if other items matter.",
        ("marginals",),
    ),
    "sniips": Estimator(
        sniips, "iips over the mean weight at each position: steadier.", ("marginals",)
    ),
    "pseudo_inverse": Estimator(
        pseudo_inverse,
        "The slate's reward times a sum of item weights. Biased unless each item adds its own "
        "part to that reward.",
        ("marginals", "independent positions"),
    ),
}
