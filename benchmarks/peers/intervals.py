"""The peers' value and interval on each log in a folder. Runs in the peers' own environment."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from estimators.bandits import cressieread
from joblib import Parallel, delayed
from obp.ope import DoublyRobust, RegressionModel
from sklearn.ensemble import HistGradientBoostingRegressor


def open_bandit_pipeline(log, target):
    observed = {"action": log.action.to_numpy(), "reward": log.reward.to_numpy()}
    model = RegressionModel(HistGradientBoostingRegressor(), n_actions=target.shape[1])
    predictions = model.fit_predict(
        log.filter(regex=r"^x\d").to_numpy(), **observed, n_folds=3, random_state=0
    )
    inputs = observed | {
        "pscore": log.propensity.to_numpy(),
        "action_dist": target[:, :, None],
        "estimated_rewards_by_reg_model": predictions,
    }
    _, low, high = DoublyRobust().estimate_interval(**inputs, random_state=0).values()
    return DoublyRobust().estimate_policy_value(**inputs), low, high


def cressie_read(log, target):
    """Given the largest weight that the log could hold, and the rewards' observed range."""
    largest = (target / log.filter(regex=r"^p_\d").to_numpy()).max()
    point = cressieread.Estimator(wmin=0, wmax=largest)
    bounds = cressieread.Interval(0, largest, log.reward.min(), log.reward.max())
    chances = target[np.arange(len(log)), log.action]
    for example in zip(log.propensity, log.reward, chances, strict=True):
        point.add_example(*example)
        bounds.add_example(*example)
    return point.get(), *bounds.get()


def both(path):
    log = pd.read_parquet(path)
    target = log.filter(regex=r"^t_\d").to_numpy()
    return open_bandit_pipeline(log, target), cressie_read(log, target)


def main():
    runs = Parallel(n_jobs=-1)(map(delayed(both), sorted(Path(sys.argv[1]).iterdir())))
    names = "Open Bandit Pipeline", "Cressie-Read"
    json.dump(dict(zip(names, zip(*runs, strict=True), strict=True)), sys.stdout, default=float)


if __name__ == "__main__":
    main()
