"""Layers that know an action by a description of it, and so share effects across actions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wouldbe.models.encoding import Inputs
from wouldbe.models.learners import Examples, Layer, UserLayer
from wouldbe.models.ridge import fit_ridge
from wouldbe.util.arrays import Floats, Ints, row_dot

MAX_ALONE, MAX_PRODUCTS = 200, 200  # terms of each sort
PENALTIES = np.geomspace(0.03, 3e5, 15)
BUMPS = 9


@dataclass
class Bilinear(Layer):
    """A ridge on zᵀ W f(a): the features z, the action's description f, and their products.

    Both z and f start with a one. Only the most promising products enter.
    """

    straight: int  # columns of z before the hinges

    def describe(self, action: NDArray[Any]) -> Floats:
        raise NotImplementedError

    def fit(self, examples: Examples) -> Self:
        inputs, action, target, weight = examples
        z, f = inputs.linear, self.describe(action)
        self.effects = np.zeros((z.shape[1], f.shape[1]))
        if not len(target):
            return self
        terms = np.zeros(self.effects.shape, bool)
        terms[:MAX_ALONE, 0] = terms[0, :MAX_ALONE] = True
        self._solve(z, f, terms, target, weight)
        if self.straight > 1:
            left = z[:, : self.straight] * (weight * (target - self.at(inputs, action)))[:, None]
            evidence = (left.T @ f) ** 2 / ((left**2).T @ f**2 + 1e-300)
            evidence[0] = evidence[:, 0] = 0
            best = np.argsort(-evidence, axis=None, kind="stable")[:MAX_PRODUCTS]
            terms[np.unravel_index(best, evidence.shape)] = True
            self._solve(z, f, terms, target, weight)
        return self

    def _solve(self, z: Floats, f: Floats, terms: Any, target: Floats, weight: Floats) -> None:
        mean, (of_z, of_f) = np.average(target, weights=weight), np.nonzero(terms)
        design = (z.T[of_z] * np.ascontiguousarray(f.T)[of_f]).T
        self.effects[terms] = fit_ridge(design, target - mean, weight, PENALTIES)
        self.effects[0, 0] += mean

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        return row_dot(inputs.linear @ self.effects, self.describe(action))


@dataclass
class ActionFeatures(Bilinear):
    described: Floats  # actions by f
    name = "action features"

    def describe(self, action: Ints) -> Floats:
        return self.described[action]

    def table(self, inputs: Inputs) -> Floats:
        return np.asarray(self.described @ (inputs.linear @ self.effects).T).T

    def mixed(self, inputs: Inputs, shares: Floats) -> Floats:
        return np.asarray(inputs.linear @ (self.effects @ (shares @ self.described)))


@dataclass
class Curve(Bilinear):
    """A smooth response to a number: a parabola, and bumps across the range."""

    low: float
    high: float
    name = "response curve"

    def describe(self, action: Floats) -> Floats:
        place = (action.clip(self.low, self.high) - self.low) / (self.high - self.low or 1)
        bumps = np.exp(-0.5 * (place * (BUMPS - 1) - np.arange(BUMPS)[:, None]) ** 2)
        line = 6 * (place - 0.5)
        return np.array([np.ones(len(place)), line, line**2 / 2 - 1, *bumps]).T


@dataclass
class DescribedUserLayer(UserLayer):
    """The user's estimator, on the encoded features and the action's description."""

    describe: Callable[[NDArray[Any]], Floats]

    def _columns(self, inputs: Inputs, action: Ints) -> Floats:
        return np.hstack([inputs.linear[:, 1 : self.straight], self.describe(action)[:, 1:]])
