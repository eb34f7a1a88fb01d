"""The propensity model: the logger's distribution over actions, estimated from the features."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from wouldbe.models.encoding import Encoder
from wouldbe.models.folds import MapFolds
from wouldbe.models.learners import Examples
from wouldbe.models.reward import MAX_ACTIONS_FOR_TREES, MIN_FOR_RIDGE, MIN_FOR_TREES
from wouldbe.util.arrays import Bools, Floats, Ints, at_action, rows_of

MAX_ACTIONS_FOR_LOGISTIC = 200


def default_classifiers(
    encoder: Encoder, actions: int, rows: int, seed: int, thorough: bool
) -> dict[str, Any]:
    classifiers = {"action shares": DummyClassifier()}
    if encoder.straight > 1 and rows >= MIN_FOR_RIDGE and actions <= MAX_ACTIONS_FOR_LOGISTIC:
        classifiers["logistic"] = LogisticRegression(C=0.1, tol=1e-4 if thorough else 1e-3)
        if thorough and rows >= MIN_FOR_TREES and actions <= MAX_ACTIONS_FOR_TREES:
            classifiers["trees"] = HistGradientBoostingClassifier(
                max_iter=40,
                max_leaf_nodes=8,
                min_samples_leaf=50,
                l2_regularization=10,
                early_stopping=False,
                random_state=seed,
            )
    return classifiers


@dataclass(frozen=True)
class PropensityModel:
    name: str
    classifiers: list[Any]  # one for each fold; None where the others are empty
    actions: int
    straight: int
    floor: float  # keeps an action that a fold never saw from an infinite weight

    def predict(self, linear: Floats, fold: Ints, eligible: Bools | None = None) -> Floats:
        table = np.full((len(fold), self.actions), self.floor, order="F")
        for index, classifier in enumerate(self.classifiers):
            if classifier is not None and len(rows := np.flatnonzero(fold == index)):
                chances = classifier.predict_proba(rows_of(_columns(linear, self.straight), rows))
                for action, column in zip(classifier.classes_, chances.T, strict=True):
                    table[:, action][rows] = column + self.floor
        if eligible is not None:
            table *= eligible
        return np.asarray(table / table.sum(axis=1, keepdims=True))


def cross_fit_propensities(
    classifiers: dict[str, Any],
    examples: Examples,
    fold: Ints,
    *,
    folds: int,
    actions: int,
    straight: int,
    eligible: Bools | None = None,
    map_folds: MapFolds = map,
) -> tuple[PropensityModel, dict[str, float]]:
    """The classifier with the least out-of-fold log loss, and every one's loss."""
    models, losses = {}, {}
    for name, classifier in classifiers.items():
        fit = partial(_fit_fold, classifier, examples, straight)
        fitted = list(map_folds(fit, [fold != index for index in range(folds)]))
        models[name] = PropensityModel(name, fitted, actions, straight, 0.5 / len(fold))
        table = models[name].predict(examples.inputs.linear, fold, eligible)
        losses[name] = log_loss(at_action(table, examples.action), examples.weight)
    return models[min(losses, key=losses.__getitem__)], losses


def log_loss(propensity: Floats, weight: Floats | None) -> float:
    return float(-np.average(np.log(propensity), weights=weight))


def _fit_fold(classifier: Any, examples: Examples, straight: int, training: Bools) -> Any:
    action, weight = examples.action[training], examples.weight[training]
    if not len(action):
        return None
    weights = {} if np.ptp(weight) == 0 else {"sample_weight": weight}
    model = clone(classifier) if np.ptp(action) else DummyClassifier()
    with warnings.catch_warnings():
        # The out-of-fold loss judges the fit; rare actions are expected.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return model.fit(_columns(examples.inputs.linear[training], straight), action, **weights)


def _columns(linear: Floats, straight: int) -> Floats:
    return linear[:, 1:straight] if straight > 1 else linear[:, :1]
