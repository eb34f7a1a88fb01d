"""Open Bandit Pipeline's side of `speed.py`. Runs in the peers' own environment."""

import json
import sys
import time

import numpy as np
import pandas as pd
from obp import ope
from sklearn.ensemble import HistGradientBoostingRegressor


def main(path, actions):
    started = time.perf_counter()
    log = pd.read_parquet(path)
    action, reward, propensity = (log[c].to_numpy() for c in ("action", "reward", "propensity"))
    model = ope.RegressionModel(HistGradientBoostingRegressor(), n_actions=actions)
    context = log.filter(regex=r"^x\d").to_numpy()
    q = model.fit_predict(context, action, reward, n_folds=3, random_state=0)
    estimators = [
        ope.DirectMethod(),
        ope.InverseProbabilityWeighting(),
        ope.InverseProbabilityWeighting(lambda_=12, estimator_name="clipped_ips"),
        ope.SelfNormalizedInverseProbabilityWeighting(),
        ope.DoublyRobust(),
        ope.DoublyRobust(lambda_=12, estimator_name="clipped_dr"),
        ope.SelfNormalizedDoublyRobust(),
    ]
    feedback = {"action": action, "reward": reward, "pscore": propensity, "position": None}
    evaluation = ope.OffPolicyEvaluation(feedback | {"context": context}, estimators)
    one, rows, errors = np.eye(actions), np.arange(len(log)), {}
    for name, picked, epsilon in [
        ("uniform", 0 * action, 1.0),
        ("first", 0 * action, 0.0),
        ("rule", np.where(log.x0 > 0, 1, 2), 0.0),
        ("soft_rule", np.where(log.x1 > 0.5, 3, 0), 0.3),
        ("model", log.model_choice, 0.0),
        ("soft_model", log.model_choice, 0.15),
    ]:
        target = (1 - epsilon) * one[picked] + epsilon / actions
        evaluation.summarize_off_policy_estimates(target[:, :, None], q, random_state=0)
        paused = time.perf_counter()
        residual = reward - q[rows, action, 0]
        scores = (target * q[:, :, 0]).sum(axis=1) + target[rows, action] / propensity * residual
        errors[name] = scores.std() / np.sqrt(len(log))
        started += time.perf_counter() - paused  # the standard error is ours to compute
    print(json.dumps({"seconds": time.perf_counter() - started, "errors": errors}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
