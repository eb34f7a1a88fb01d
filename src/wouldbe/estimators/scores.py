"""What an estimator is given, and how one is registered."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from wouldbe.inference.floor import Noise
from wouldbe.inference.terms import Ratio, Terms
from wouldbe.inference.weights import UnitWeights
from wouldbe.util.arrays import Floats, Ints

Need = Literal[
    "model",
    "deterministic",
    "days",
    "categories",
    "markov",
    "paths",
    "marginals",
    "independent positions",
]


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One policy π and one outcome, row by row, under the logger μ and the reward model q."""

    reward: Floats  # r
    weight: Floats  # w = π(a | x) / μ(a | x)
    q_hat: Floats  # q(x, a)
    v_hat: Floats  # Σ_b π(b | x) q(x, b)
    unsupported: Floats | None = None  # π's mass on actions that μ could not take
    imputed: Floats | None = None  # the part of `v_hat` that comes from those actions
    second_moment: Floats | None = None  # Σ_b π² / μ
    gain_second_moment: Floats | None = None  # Σ_b (π − baseline)² / μ
    marginal_weight: Floats | None = None  # w, of something coarser than the action
    true_value: Floats | None = None  # Σ_b π(b | x) E[r | x, b], in a simulation
    stabilising_weight: Floats | None = None  # h, larger in periods when the logger explored more

    @cached_property
    def residual(self) -> Floats:
        return self.reward - self.q_hat

    def take(self, rows: Ints) -> Self:
        """The same scores on some whole units."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray)})

    def unit_weights(self, row_index: Ints, sample_weight: Floats | None) -> UnitWeights:
        return UnitWeights(self.weight, row_index, sample_weight)

    def noise(self, baseline: Self | None = None) -> Noise:
        """The headline's noise: of the value or, given a baseline, of the gain."""
        if baseline is None:
            return Noise(self.weight, self.residual, self.second_moment)
        return Noise(self.weight - baseline.weight, self.residual, self.gain_second_moment)

    def per_unit(self, values: Floats) -> Terms:
        """The mean over units of a quantity that adds up over their rows."""
        return [Ratio(values)]

    # The series of `auxiliary` that differ between kinds.

    def unsupported_share(self) -> Ratio:
        return Ratio(self.or_zeros(self.unsupported))

    def unsupported_rewards(self) -> Terms:
        return self.per_unit(self.or_zeros(self.unsupported))

    def unsupported_imputed(self) -> Terms:
        return self.per_unit(self.or_zeros(self.imputed))

    def unsupported_logged(self) -> Terms:
        return self.per_unit(self.or_zeros(self.unsupported) * self.reward)

    def accounted_mass(self) -> Terms:
        return [Ratio(self.weight if self.unsupported is None else self.weight + self.unsupported)]

    def smoothing_bias(self) -> Terms:
        return self.per_unit(self.or_zeros(None))

    def or_zeros(self, values: Floats | None) -> Floats:
        return np.zeros_like(self.reward) if values is None else values


@dataclass(frozen=True)
class Estimator:
    terms: Callable[..., Terms]  # of the scores and, if it has one, a threshold
    note: str
    needs: tuple[Need, ...] = ()
    threshold: Literal["clip"] | Callable[[Any, Floats | None, float], float] | None = None
    """The config's `clip`, or a tuner of (a sample's scores, its weights, its share of the log)."""
    sees_weights: bool = True  # if so, its interval allows for weights that were not drawn
    threshold_is: Literal["cap", "share", "offset"] = "cap"

    def threshold_fault(self, threshold: float) -> str | None:
        if self.threshold is None:
            return "this estimator takes no threshold."
        if self.threshold_is == "share" and not 0 <= threshold < 1:
            return "must be at least 0 and below 1."
        return "must be above 0." if self.threshold_is == "cap" and threshold <= 0 else None
