"""One model a step: Q fitted backward from the end, and marginalised weights forward.

Each step fits only its departure from its neighbour's model, so a state that is rare at one step
borrows from the others, and nothing assumes that the world is the same at every step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wouldbe.inference.steps import is_last, logarithm, running_log_product
from wouldbe.kinds.episodes.bases import Basis
from wouldbe.util.arrays import Floats, Ints, at_action, row_dot


@dataclass(frozen=True)
class Paths:
    """Whole episodes, as a basis sees them."""

    basis: Basis
    x: Any
    step: Ints
    action: Ints
    weight: Floats  # of sampling; mean 1
    fold: Ints
    stages: int  # the steps that have a model

    @cached_property
    def by_fold(self) -> list[list[Ints]]:
        """Each fold's rows, by step."""
        return [self._by_step(self.fold == fold) for fold in range(self.fold.max() + 1)]

    def outside(self, fold: int) -> list[Ints]:
        return self._by_step(self.fold != fold)

    def predict(self, models: list[Floats]) -> Floats:
        """Each row from its step's model in the fold that never saw it; 0 at later steps."""
        table = np.zeros((len(self.step), *models[0].shape[2:]))
        for model, steps in zip(models, self.by_fold, strict=False):
            for coefficients, rows in zip(model, steps, strict=False):
                table[rows] = self.basis.predict(self.x[rows], coefficients)
        return table

    def _by_step(self, chosen: Any) -> list[Ints]:
        rows = np.flatnonzero(chosen & (self.step < self.stages))
        rows = rows[np.argsort(self.step[rows], kind="stable")]
        return np.split(rows, np.cumsum(np.bincount(self.step[rows]))[:-1]) if len(rows) else []


def shared_steps(step: Ints) -> int:
    """Beyond these only one episode goes on, and no other can teach a model of it."""
    return max(int(np.count_nonzero(np.bincount(step) > 1)), 1)


def fit_q(
    paths: Paths, policy: Floats, reward: Floats, gamma: float, job: tuple[int, Floats]
) -> Floats:
    """Fitted Q evaluation outside one fold: Q_k ← r + γ Σ_a π(a) Q_{k+1}(next, a).

    The job is the fold and its table of predicted rewards; the result, by step, basis function and
    action, is what Q adds to that table.
    """
    (fold, immediate), basis, actions = job, paths.basis, policy.shape[1]
    model = np.zeros((paths.stages, len(basis.one), actions))
    value, goes_on = np.append(row_dot(policy, immediate), 0), ~is_last(paths.step)
    unexplained = reward - at_action(immediate, paths.action)
    coefficients = np.zeros(model.shape[1:])
    for step, rows in reversed(list(enumerate(paths.outside(fold)))):
        x, action, weight = paths.x[rows], paths.action[rows], paths.weight[rows]
        target = unexplained[rows] + gamma * value[rows + 1] * goes_on[rows]
        left = target - at_action(basis.predict(x, coefficients), action)
        shared = _departure(basis, x, left, weight)
        left -= basis.predict(x, shared)
        coefficients += shared[:, None]
        for taken, own in _groups(action):
            coefficients[:, taken] += basis.fit(x[own], left[own], weight[own])
        model[step] = coefficients
        value[rows] += row_dot(policy[rows], basis.predict(x, coefficients))
    return model


def fit_state_ratios(paths: Paths, ratio: Floats, unsupported: Floats, fold: int) -> Floats:
    """u_k(s) = E[u_{k−1} ρ_{k−1} | s] outside one fold, by step and basis function.

    Each step is scaled to lose only its unsupported mass, or sampling noise would compound.
    """
    basis, passed = paths.basis, np.ones(len(ratio))
    model, coefficients = np.tile(basis.one, (paths.stages, 1)), basis.one
    for step, rows in enumerate(paths.outside(fold)):
        x, weight = paths.x[rows], paths.weight[rows]
        target = passed[rows - 1] if step else np.ones(len(rows))
        left = target - basis.predict(x, coefficients)
        coefficients = coefficients + _departure(basis, x, left, weight)
        state_ratio = basis.predict(x, coefficients).clip(0)
        scale = _scale(float(weight @ target), float(weight @ state_ratio))
        model[step] = coefficients = coefficients * scale
        onward = state_ratio * ratio[rows]
        supported = scale * float((weight * state_ratio) @ (1 - unsupported[rows]))
        passed[rows] = onward * _scale(supported, weight @ onward)
    return model


def log_state_ratios(paths: Paths, models: list[Floats], ratio: Floats) -> Floats:
    """log u. After the last step with a model, it goes on as a plain product of weights."""
    fitted, step, last = paths.predict(models).clip(0), paths.step, paths.stages - 1
    factors = np.select([step < last, step == last], [1.0, fitted], np.roll(ratio, 1))
    return np.where(step < last, logarithm(fitted), running_log_product(step, factors))


def _departure(basis: Basis, x: Any, left: Floats, weight: Floats) -> Floats:
    mean = weight @ left / weight.sum()
    return np.asarray(mean * basis.one + basis.fit(x, left - mean, weight))


def _groups(action: Ints) -> Iterator[tuple[int, Any]]:
    return ((int(taken), action == taken) for taken in np.flatnonzero(np.bincount(action)))


def _scale(wanted: float, found: float) -> float:
    return wanted / found if found > 0 else 0.0
