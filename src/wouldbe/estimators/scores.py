"""What an estimator is given, and how one is registered."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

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


class Parts(NamedTuple):
    """Where a reward model enters the headline, row by row."""

    direct: Any  # the value that it predicts for the policy
    predicted: Any  # what is taken from the reward, to leave a residual
    imputed: Any  # the part of its value that lies on unsupported actions


class Capped(NamedTuple):
    """The headline's weights under a cap, with any discount."""

    prefix: Any  # on reaching the row, before its action
    weight: Floats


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
    fold: Any = None
    # Tables of rows by actions, kept only until a chunk's sums are taken.
    policy_table: Floats | None = None
    weight_table: Floats | None = None  # 0 where an action is unsupported
    q_table: Floats | None = None

    @cached_property
    def residual(self) -> Floats:
        return self.reward - self.q_hat

    @property
    def dr_term(self) -> Floats:
        """Of one decision, with no cap or recalibration."""
        return self.v_hat + self.weight * self.residual

    @property
    def draw(self) -> Floats:
        """w − 1 on supported actions, which has mean zero whatever came before it."""
        return self.weight - (1 if self.unsupported is None else 1 - self.unsupported)

    def take(self, rows: Ints) -> Self:
        """The same scores on some whole units."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray)})

    def without_tables(self) -> Self:
        lean = replace(self, policy_table=None, weight_table=None, q_table=None)
        return replace(lean, second_moment=None, gain_second_moment=None)

    def unit_weights(self, row_index: Ints, sample_weight: Floats | None) -> UnitWeights:
        return UnitWeights(self.weight, row_index, sample_weight)

    def mean(self, values: Floats) -> Ratio:
        """The mean over units of a quantity that adds up over their rows."""
        return Ratio(values)

    def per_unit(self, values: Floats) -> Terms:
        """The same, for a quantity that is discounted as rewards are."""
        return [self.mean(values)]

    # The headline's view of the rows, which differs between kinds.

    @property
    def is_one_step(self) -> bool:
        return True

    @property
    def lost(self) -> Floats:
        """The share of the weight reaching a row that goes on to unsupported actions."""
        return self.or_zeros(self.unsupported)

    @property
    def model_parts(self) -> Parts:
        return Parts(self.v_hat, self.q_hat, self.or_zeros(self.imputed))

    @property
    def constant_parts(self) -> Parts:
        """The parts of a model that predicts 1 everywhere."""
        return Parts(1.0, 1.0, self.lost)

    @property
    def state_value(self) -> Floats:
        return self.v_hat

    @property
    def prediction_error(self) -> Floats:
        """All that the row went on to earn, less the model's prediction of that."""
        return self.residual

    @property
    def rewards_ahead(self) -> Any:
        """The discounted number of rewards that hang on a row's action."""
        return 1.0

    @property
    def unit_outcomes(self) -> Floats:
        return self.reward

    def unit_peaks(self, values: Floats) -> Floats:
        """The largest value in each unit."""
        return values

    def unit_ends(self, values: Floats) -> Floats:
        """The value that stands for each whole unit."""
        return values

    def capped(self, cap: float) -> Capped:
        return Capped(1.0, self.weight if self._largest <= cap else np.minimum(self.weight, cap))

    @cached_property
    def _largest(self) -> float:
        return float(self.weight.max(initial=0))

    def excess(self, cap: float) -> Floats | None:
        """The policy's mass above the cap: by action if the tables are known, else as drawn."""
        return self._excess(1.0, cap)

    def _excess(self, prefix: Any, cap: float) -> Floats | None:
        if self.weight_table is None or self.policy_table is None:
            drawn: Floats = np.maximum(prefix * self.weight - cap, 0)
            return drawn if drawn.any() else None
        if np.max(prefix * self._heaviest, initial=0) <= cap:
            return None
        prefix = np.reshape(prefix, (-1, 1))
        kept = cap / np.maximum(prefix * self.weight_table, cap)
        return np.asarray(prefix * self.policy_table * (1 - kept))

    @cached_property
    def _heaviest(self) -> Any:
        return None if self.weight_table is None else self.weight_table.max(axis=1)

    # The series of `auxiliary` that differ between kinds.

    def unsupported_share(self) -> Ratio:
        return Ratio(self.or_zeros(self.unsupported))

    def unsupported_logged(self) -> Terms:
        return self.per_unit(self.or_zeros(self.unsupported) * self.reward)

    def accounted_mass(self) -> Terms:
        return [Ratio(self.weight if self.unsupported is None else self.weight + self.unsupported)]

    def smoothing_bias(self) -> Terms:
        return self.per_unit(self.or_zeros(None))

    def or_zeros(self, values: Floats | None) -> Floats:
        return np.broadcast_to(0.0, self.reward.shape) if values is None else values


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
