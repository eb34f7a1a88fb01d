"""Linear models of the state, cheap enough to fit at every step of every fold."""

from typing import Any, Protocol

import numpy as np

from wouldbe.models.encoding import Inputs
from wouldbe.util.arrays import Floats, Ints


class Basis(Protocol):
    one: Floats  # the coefficients that predict 1 everywhere

    def fit(self, x: Any, target: Floats, weight: Floats) -> Floats:
        """Coefficients, shrunk toward zero."""

    def predict(self, x: Any, coefficients: Floats) -> Floats: ...


class Cells:
    """A mean for each state; `x` is the state's number."""

    PRIOR = 1.0  # rows. Light, since `drl`'s bias is the product of two models' biases

    def __init__(self, states: int) -> None:
        self.one = np.ones(states)

    def fit(self, x: Ints, target: Floats, weight: Floats) -> Floats:
        overall = weight @ target / (weight.sum() + self.PRIOR)
        sums = np.bincount(x, weight * (target - overall), len(self.one))
        return np.asarray(overall + sums / (np.bincount(x, weight, len(self.one)) + self.PRIOR))

    def predict(self, x: Ints, coefficients: Floats) -> Floats:
        return coefficients[x]


class Smooth:
    """A ridge on the encoded features and on bumps around some of the sample's states."""

    MAX_BUMPS, EPISODES_A_BUMP = 32, 25
    PENALTIES = np.array([0.3, 3.0, 30.0, 300.0, 3000.0])

    def __init__(self, inputs: Inputs, straight: int, episodes: int, seed: int) -> None:
        self.columns = slice(1, straight)
        points = inputs.linear[:, self.columns]
        bumps = min(self.MAX_BUMPS, episodes // self.EPISODES_A_BUMP)
        self.centres = np.random.default_rng(seed).choice(points, bumps, replace=False)
        self.reach = float(points.var(axis=0).sum()) or 1.0
        self.one = np.eye(1, inputs.linear.shape[1] + bumps)[0]

    def encode(self, inputs: Inputs) -> Floats:
        points = inputs.linear[:, self.columns]
        lengths = (points**2).sum(axis=1)[:, None] + (self.centres**2).sum(axis=1)
        bumps = np.exp((2 * points @ self.centres.T - lengths) / self.reach)
        return np.hstack([inputs.linear, bumps])

    def fit(self, x: Floats, target: Floats, weight: Floats) -> Floats:
        """The penalty is chosen by generalised cross-validation."""
        weighted = x.T * weight
        spectrum, axes = np.linalg.eigh(weighted @ x)
        along = axes.T @ (weighted @ target)
        inverses = 1 / (spectrum.clip(0) + self.PENALTIES[:, None])
        explained = (along**2 * inverses * (2 - spectrum * inverses)).sum(axis=1)
        spare = np.maximum(len(x) - 1.4 * inverses @ spectrum, 1e-9)  # 1.4 curbs its overfitting
        best = np.argmin((weight @ target**2 - explained) / spare**2)
        return np.asarray(axes @ (along * inverses[best]))

    def predict(self, x: Floats, coefficients: Floats) -> Floats:
        return x @ coefficients
