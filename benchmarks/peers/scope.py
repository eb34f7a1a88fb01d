"""SCOPE-RL's side of `episodes.py`. Runs in the peers' own environment."""

import json
import sys
import time

import numpy as np
from scope_rl.ope import discrete

ESTIMATORS = {
    "tis": discrete.TrajectoryWiseImportanceSampling(),
    "pdis": discrete.PerDecisionImportanceSampling(),
    "sntis": discrete.SelfNormalizedTIS(),
    "snpdis": discrete.SelfNormalizedPDIS(),
    "dr": discrete.DoublyRobust(),
    "wdr": discrete.SelfNormalizedDR(),
    "dm": discrete.DirectMethod(),
}


def main(path, steps, resamples):
    inputs = dict(np.load(path)) | {"step_per_trajectory": steps}
    started, values = time.perf_counter(), {}
    q, target = inputs["state_action_value_prediction"], inputs["evaluation_policy_action_dist"]
    inputs["initial_state_value_prediction"] = (q * target)[::steps].sum(axis=1)
    for name, estimator in ESTIMATORS.items():
        values[name] = estimator.estimate_policy_value(**inputs)
        estimator.estimate_interval(**inputs, n_bootstrap_samples=resamples, random_state=0)
    print(json.dumps({"seconds": time.perf_counter() - started, "values": values}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
