"""The only list of estimators: for each kind of log, by the name that configs and results use."""

from wouldbe.estimators import bandit, catalogue, episodes, kernel, slates, tuned

ESTIMATORS = {
    "bandit": bandit.ESTIMATORS | tuned.ESTIMATORS | catalogue.ESTIMATORS,
    "episodes": episodes.ESTIMATORS,
    "slates": slates.ESTIMATORS,
    "continuous": kernel.ESTIMATORS,
}
