"""The only list of estimators: for each kind of log, by the name that configs and results use."""

from wouldbe.estimators import bandit, calibrated, catalogue, episodes, kernel, slates, tuned

_OWN = {
    "bandit": bandit.ESTIMATORS | tuned.ESTIMATORS | catalogue.ESTIMATORS,
    "episodes": episodes.ESTIMATORS,
    "slates": slates.ESTIMATORS,
    "continuous": kernel.ESTIMATORS,
}
ESTIMATORS = {kind: calibrated.ESTIMATORS | own for kind, own in _OWN.items()}
