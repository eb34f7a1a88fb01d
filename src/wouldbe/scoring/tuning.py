"""Chooses the headline's calibration and caps on a sample, before the whole log is scored."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from wouldbe.estimators.calibrated import Tuning, Tunings, calibrate, choose_cap
from wouldbe.inference.allowances import Limits, NoiseSums
from wouldbe.inference.intervals import Interval
from wouldbe.kinds.base import Scorer
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.scoring.noise import Noise

RAW_REWARD = (0.0, 0.0)
SHRINK = 0.7  # between the caps that are tried for one end


def tune(
    scorer: Scorer[Any], sample: ScoredChunk, policy: str, outcome: str, limits: Limits
) -> Tunings:
    kind = scorer.kind
    config, scale = kind.config, kind.rows / len(sample.row_index)
    own, baseline = sample[policy, outcome], sample[config.baseline, outcome]
    tail, capped = config.decision.tail, [policy, config.baseline]
    capped = [n for n in capped if not (config.is_logger(n) or kind.method(n).is_smoothed)]
    cap = max((choose_cap(sample[n, outcome], scale, tail) for n in capped), default=np.inf)
    if policy not in capped:
        return Tunings(Tuning(cap), (cap, cap))
    is_prob = [config.form(name) == "prob" for name in (policy, config.baseline)]
    shares_model = is_prob[0] == is_prob[1] and not kind.method(config.baseline).is_smoothed
    # For a policy with no model of the actions, the raw rewards are the closest partner.
    is_raw = is_prob[0] and config.is_logger(config.baseline)
    unshared = (RAW_REWARD,) * config.models.folds if is_raw else ()
    if outcome not in config.metrics or config.metrics[outcome].per:
        # A ratio's two parts must move together.
        return Tunings(Tuning(cap), (cap, cap), unshared)
    partner = baseline if shares_model else None
    # A control variate has mean zero only under the true weights.
    is_modelled = kind.method(policy).models_weights and scorer.horizon > 1
    is_exact = config.propensities != "estimated" and not is_modelled
    point = (
        calibrate(own, partner, cap, sample.cluster, sample.sample_weight)
        if is_exact
        else Tuning(cap)
    )
    tunings = Tunings(point, (cap, cap), point.coefficients if shares_model else unshared)
    noise = Noise(own, None if policy == config.baseline else baseline, sample.sample_weight, cap)
    knows_tables = own.weight_table is not None and not scorer.models_logging_policy
    z = -ndtri(tail) / np.sqrt(scale)
    return tunings._replace(end_caps=_end_caps(noise, tunings, limits, z, knows_tables))


def _end_caps(
    noise: Noise, tunings: Tunings, limits: Limits, z: float, knows_tables: bool
) -> tuple[float, float]:
    """For each end, the cap with the least predicted distance from the estimate.

    A lower cap trades noise for room. That pays where the metric's limit is near: undrawn rows
    can hide a large gain in clicks, but no loss beyond the clicks that were predicted.
    """

    def distance(sums: NoiseSums, side: int) -> float:
        room = sums.allowance(side, limits, (0, 0), sums).room
        return float(z * np.sqrt(sums.pooled_variance) + room)

    caps, distances = [tunings.point.cap], list[list[float]]()
    heaviest = min(caps[0], np.max(noise.own.capped(caps[0]).weight, initial=1))
    # A calibration may take a prediction down to the floor, which leaves no room, but then the
    # capped estimate falls by as much. So the model as fitted has its say too.
    models = [tunings, Tunings()] if tunings.point.coefficients else [tunings]
    while True:
        sums = [noise.sums(each, caps[-1]) for each in models]
        if not knows_tables:
            lacking = Interval(noise.shortfall(caps[-1]), np.inf)
            sums = [each.within(lacking) for each in sums]
        distances.append([max(distance(each, side) for each in sums) for side in (-1, 1)])
        is_worse = len(caps) > 1 and np.all(np.array(distances[-1]) >= distances[-2])
        if is_worse or caps[-1] < 2 or not np.isfinite(distances).all():
            low, high = np.argmin(np.nan_to_num(distances, nan=np.inf), axis=0)
            return caps[low], caps[high]
        caps.append(1 + (min(caps[-1], heaviest) - 1) * SHRINK)
