"""The layers of the reward model. Each fits what the layers before it left unexplained."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingRegressor

from wouldbe.errors import ConfigError
from wouldbe.logs.chunk import Chunk
from wouldbe.models.encoding import Inputs
from wouldbe.models.ridge import gcv, ridge_path
from wouldbe.models.user_models import NamedColumns, fit_weighted
from wouldbe.util.arrays import Bools, Floats, Ints, at_action, row_dot, rows_of
from wouldbe.util.private import private
from wouldbe.util.threads import without_openmp


class Examples(NamedTuple):
    inputs: Inputs
    action: Ints
    target: Floats
    weight: Floats  # mean 1

    @classmethod
    def of(cls, sample: Chunk, inputs: Inputs, target: Floats) -> "Examples":
        return cls(inputs, sample.action, target, sample.counts / sample.counts.mean())

    def take(self, rows: Any) -> "Examples":
        return Examples(self.inputs.take(rows), *(column[rows] for column in self[1:]))


@dataclass
class Layer:
    actions: int
    name = ""
    reads: ClassVar[Collection[str]] = Inputs._fields

    @property
    def passes(self) -> int:
        """The passes over the rows that a table takes. A costlier layer must help more."""
        return 1

    def fit(self, examples: Examples) -> Self:
        raise NotImplementedError

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        """The prediction for one action a row."""
        raise NotImplementedError

    def table(self, inputs: Inputs) -> Floats:
        """Rows by actions, or anything that broadcasts to it."""
        rows = len(inputs.linear)
        return np.array([self.at(inputs, np.full(rows, a)) for a in range(self.actions)]).T

    def mixed(self, inputs: Inputs, shares: Floats) -> Floats:
        """Σ_a shares[a] q(x, a)."""
        table = self.table(inputs)
        return table[:, 0] * shares.sum() if table.shape[1] == 1 else table @ shares


class ActionMeans(Layer):
    """Each action's mean, shrunk toward the overall mean by as much as its noise warrants."""

    name, reads = "action means", ()

    def fit(self, examples: Examples) -> Self:
        _, action, target, weight = examples
        self.means = np.zeros(self.actions)
        if len(target):
            overall = np.average(target, weights=weight)
            counts = np.bincount(action, weight, self.actions)
            sums = np.bincount(action, weight * (target - overall), self.actions)
            seen, noise = counts > 0, np.average((target - overall) ** 2, weights=weight)
            signal = (np.sum(sums[seen] ** 2 / counts[seen]) - noise * seen.sum()) / counts.sum()
            self.means += overall + (sums / (counts + noise / signal) if signal > 0 else 0)
        return self

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        return self.means[action]

    def table(self, inputs: Inputs) -> Floats:
        return self.means[None, :]


@dataclass
class Ridge(Layer):
    """z·β + z·γ_a: shared effects, and each action's shrunken departure from them.

    The γ blocks are eliminated from the normal equations, so the cost is linear in the number of
    actions. Both penalties are chosen by generalised cross-validation.
    """

    straight: int  # columns before the hinges
    name, reads = "ridge", ("linear",)
    MAX_CELLS = 4_000_000
    OWN_PENALTIES, SHARED_PENALTIES = (3.0, 15.0, 100.0, 1e3, 1e5), np.array([1.0, 30.0, 1e3])

    def fit(self, examples: Examples) -> Self:
        inputs, action, target, weight = examples
        width = inputs.linear.shape[1]
        own = int(np.clip(self.MAX_CELLS // (self.actions * width), 1, width))
        order = np.argsort(action.astype(np.min_scalar_type(self.actions)), kind="stable")
        data = rows_of(np.vstack([inputs.linear.T, target]).T, order)
        data *= np.sqrt(weight[order])[:, None]
        blocks = np.split(data, np.cumsum(np.bincount(action, minlength=self.actions))[:-1])
        gram, crosses = data.T @ data, np.array([block[:, :own].T @ block for block in blocks])
        stiffness = np.where(np.arange(own) < self.straight, 1.0, 4.0)
        stiffness[0] = 0.25
        fits = (
            fit
            for penalty in self.OWN_PENALTIES
            for fit in self._solve(gram, crosses, penalty * stiffness, len(target))
        )
        _, self.shared, self.own = min(fits, key=lambda fit: fit[0])
        return self

    def _solve(
        self, gram: Floats, crosses: Floats, penalty: Floats, rows: int
    ) -> list[tuple[float, Floats, Floats]]:
        own = len(penalty)
        absorbed = np.linalg.solve(crosses[:, :, :own] + np.diag(penalty), crosses)
        flat = absorbed.reshape(-1, len(gram))
        reduced = gram - crosses.reshape(flat.shape).T @ flat
        left, right = reduced[:-1, :-1], reduced[:-1, -1]
        own_freedom = np.trace(absorbed[:, :, :own], axis1=1, axis2=2).sum()
        fits = []
        for shared, freedom in zip(*ridge_path(left, right, self.SHARED_PENALTIES), strict=True):
            signed = np.append(-shared, 1)
            departures = absorbed @ signed
            squares = signed @ reduced @ signed - np.sum(departures**2 * penalty)
            fits.append((float(gcv(squares, rows, own_freedom + freedom)), shared, departures))
        return fits

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        if self.actions <= self.own.shape[1]:  # the table is then the smaller array
            return at_action(Ridge.table(self, inputs), action)
        own = inputs.linear[:, : self.own.shape[1]]
        return np.asarray(inputs.linear @ self.shared + row_dot(own, self.own[action]))

    def table(self, inputs: Inputs) -> Floats:
        table = self.own @ inputs.linear[:, : self.own.shape[1]].T
        table += inputs.linear @ self.shared
        return np.asarray(table.T)

    def mixed(self, inputs: Inputs, shares: Floats) -> Floats:
        own = inputs.linear[:, : self.own.shape[1]] @ (shares @ self.own)
        return np.asarray(inputs.linear @ self.shared * shares.sum() + own)


class Interactions(Ridge):
    """A ridge on those products of two features that stand out, overall or under some action."""

    name = "interactions"
    MAX_SCREENED, MAX_KEPT, MAX_ACTIONS = 48, 24, 12

    def fit(self, examples: Examples) -> Self:
        inputs, action, target, weight = examples
        columns = inputs.linear[:, 1 : min(self.straight, self.MAX_SCREENED)]
        groups: list[slice | Bools] = [slice(None)]
        if self.actions <= self.MAX_ACTIONS:
            groups += [action == a for a in range(self.actions)]
        signal = weight * target
        by_group = [_z2(columns[g], signal[g]) for g in groups]
        evidence = np.triu(np.max(by_group, 0))
        best = np.argsort(-evidence, axis=None, kind="stable")[: self.MAX_KEPT]
        by_chance = 2 * np.log(evidence.size * len(groups))
        self.pairs = np.unravel_index(best[evidence.flat[best] > by_chance], evidence.shape)
        return super().fit(examples._replace(inputs=self._products(inputs)))

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        return super().at(self._products(inputs), action)

    def table(self, inputs: Inputs) -> Floats:
        return super().table(self._products(inputs))

    def mixed(self, inputs: Inputs, shares: Floats) -> Floats:
        return super().mixed(self._products(inputs), shares)

    def _products(self, inputs: Inputs) -> Inputs:
        one, columns = inputs.linear[:, :1], inputs.linear[:, 1:]
        products = columns[:, self.pairs[0]] * columns[:, self.pairs[1]]
        return inputs._replace(linear=np.hstack([one, products]))


def _z2(columns: Floats, signal: Floats) -> Floats:
    """The squared z statistic of the signal against each product of two columns."""
    scaled = columns * signal[:, None]
    return np.asarray((scaled.T @ columns) ** 2 / ((scaled**2).T @ columns**2 + 1e-300))


@dataclass
class Trees(Layer):
    """Boosted trees on the features alone: one prediction a row, however many actions."""

    is_text: list[bool]
    seed: int
    name, reads = "trees", ("raw",)

    def fit(self, examples: Examples) -> Self:
        inputs, action, target, weight = examples
        columns, is_text = self._columns(inputs, action)
        self.known = np.asarray(np.isfinite(columns).any(axis=0))
        if not self.known.any():  # the trees need a column, and can bin none that is all gaps
            self.known[0], columns = True, np.zeros_like(columns)
        is_large = len(target) > 20_000
        self.trees = HistGradientBoostingRegressor(
            max_iter=16 if is_large else 30,  # every tree is walked for every row of the log
            learning_rate=0.35 if is_large else 0.1,
            max_leaf_nodes=16 if is_large else 6,
            min_samples_leaf=30,
            max_bins=255 if any(is_text) else 63,
            categorical_features=np.array(is_text)[self.known] if any(is_text) else None,
            early_stopping=False,
            random_state=self.seed,
        ).fit(columns[:, self.known], target, None if np.ptp(weight) == 0 else weight)
        return self

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        columns = self._columns(inputs, action)[0][:, self.known]
        with without_openmp():
            return np.asarray(self.trees.predict(columns))

    def table(self, inputs: Inputs) -> Floats:
        return self.at(inputs, np.zeros(len(inputs.raw), int))[:, None]

    def _columns(self, inputs: Inputs, action: Ints) -> tuple[Floats, list[bool]]:
        return inputs.raw, self.is_text


class ActionTrees(Trees):
    """Boosted trees that also see the action. Prediction costs rows × actions × trees."""

    name = "trees by action"
    table = Layer.table

    @property
    def passes(self) -> int:
        return self.actions

    def _columns(self, inputs: Inputs, action: Ints) -> tuple[Floats, list[bool]]:
        indicators = action[:, None] == np.arange(self.actions)
        return np.hstack([inputs.raw, indicators]), self.is_text + [False] * self.actions


@dataclass
class UserLayer(Layer):
    """The user's scikit-learn estimator, on the encoded features and the action's indicators.

    One that cannot be fitted on that matrix, such as a Pipeline that names columns, gets a frame.
    """

    estimator: Any
    straight: int
    _: KW_ONLY
    named: NamedColumns
    otherwise: Sequence[Layer]  # for a metric that a classifier cannot model
    name = "your estimator"
    is_named, values = False, None
    MAX_CLASSES = 12

    def suits(self, target: Floats) -> bool:
        return not is_classifier(self.estimator) or len(np.unique(target)) <= self.MAX_CLASSES

    def fit(self, examples: Examples) -> Self:
        inputs, action, target, weight = examples
        estimator = self.estimator
        if is_classifier(estimator):
            self.values = np.unique(target)
            target = cast(Any, np.searchsorted(self.values, target))
            estimator = estimator if target.any() else DummyClassifier()
        try:
            self.fitted = fit_weighted(estimator, self._columns(inputs, action), target, weight)
        except Exception as first:
            self.is_named = True
            try:
                self.fitted = fit_weighted(estimator, self.named(inputs, action), target, weight)
            except Exception as second:
                if repr(first) == repr(second):  # so the columns are not at fault
                    raise
                one, other = (type(e).__name__ + private(f": {e}") for e in (first, second))
                raise ConfigError(
                    f"models.reward: it can be fitted neither on a matrix of numbers ({one}) nor "
                    f"on the columns {[*self.named.levels, self.named.action]} ({other})."
                ) from second
        return self

    def at(self, inputs: Inputs, action: Ints) -> Floats:
        columns = (self.named if self.is_named else self._columns)(inputs, action)
        with warnings.catch_warnings():  # LightGBM makes names up for a matrix, then misses them
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            if not is_classifier(self.fitted):
                return np.ravel(self.fitted.predict(columns)).astype(float)
            classes = self.fitted.classes_
            values = classes if self.values is None else self.values[classes]
            return np.asarray(self.fitted.predict_proba(columns) @ values, float)

    def _columns(self, inputs: Inputs, action: Ints) -> Floats:
        indicators = action[:, None] == np.arange(self.actions)
        return np.hstack([inputs.linear[:, 1 : self.straight], indicators])
