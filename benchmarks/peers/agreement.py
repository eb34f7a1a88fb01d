"""The peers' slate and kernel estimates on the logs in a folder. Runs in their own environment."""

import json
import sys
from pathlib import Path

import pandas as pd
from estimators.slates import pseudo_inverse
from obp import ope

OBP = "Open Bandit Pipeline"


def slates(log):
    slots, paths = int(log.position.max()) + 1, log.groupby("slate")[["p", "t"]]
    seen = {"slate_id": log.slate, "position": log.position, "reward": log.reward}

    def value(estimator, suffix, pair, **more):
        names = f"pscore{suffix}", f"evaluation_policy_pscore{suffix}"
        inputs = seen | dict(zip(names, pair.to_numpy().T, strict=True)) | more
        arrays = {key: pd.Series(each).to_numpy() for key, each in inputs.items()}
        return estimator.estimate_policy_value(**arrays)

    whole = "", paths.transform("prod")
    cascade = "_cascade", paths.cumprod()
    by_item = "_item_position", log[["p_slot", "t_slot"]]
    for name, estimator, weights in (
        ("sips", ope.SlateStandardIPS, whole),
        ("snsips", ope.SelfNormalizedSlateStandardIPS, whole),
        ("rips", ope.SlateRewardInteractionIPS, cascade),
        ("snrips", ope.SelfNormalizedSlateRewardInteractionIPS, cascade),
        ("iips", ope.SlateIndependentIPS, by_item),
        ("sniips", ope.SelfNormalizedSlateIndependentIPS, by_item),
    ):
        yield OBP, name, value(estimator(len_list=slots), *weights)
    q, target = (log.filter(regex=rf"^{prefix}_\d").to_numpy() for prefix in "qt")
    model = {
        "action": log.item,
        "q_hat": q.ravel(),
        "evaluation_policy_action_dist": target.ravel(),
    }
    estimator = ope.SlateCascadeDoublyRobust(len_list=slots, n_unique_action=q.shape[1])
    yield OBP, "cascade_dr", value(estimator, *cascade, **model)


def product(log):
    yield from slates(log)
    estimator = pseudo_inverse.Estimator()
    for _, slate in log.groupby("slate"):
        estimator.add_example(slate.p.tolist(), slate.reward.sum(), slate.t.tolist())
    yield "vw-estimators", "pseudo_inverse", estimator.get()


def kernel(log):
    inputs = {
        "reward": log.reward.to_numpy(),
        "pscore": log.density.to_numpy(),
        "action_by_behavior_policy": log.price.to_numpy(),
        "action_by_evaluation_policy": log.target.to_numpy(),
        "estimated_rewards_by_reg_model": log.q.to_numpy(),
    }
    for name, estimator in {
        "ips": ope.KernelizedInverseProbabilityWeighting,
        "snips": ope.KernelizedSelfNormalizedInverseProbabilityWeighting,
        "dr": ope.KernelizedDoublyRobust,
    }.items():
        yield OBP, name, estimator("epanechnikov", float(log.h[0])).estimate_policy_value(**inputs)


if __name__ == "__main__":
    found = [
        (case, *row)
        for case, estimates in {"ranking": slates, "product": product, "kernel": kernel}.items()
        for row in estimates(pd.read_parquet(Path(sys.argv[1]) / f"{case}.parquet"))
    ]
    json.dump(found, sys.stdout, default=float)
