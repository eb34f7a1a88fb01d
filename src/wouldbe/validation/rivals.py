"""Compares a trial's arms where no control is named: one poor arm lets any other beat their mix."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from wouldbe.config import denominator
from wouldbe.logs import Log
from wouldbe.util.arrays import Floats
from wouldbe.util.wording import listing
from wouldbe.validation.suite import Finding


def rival_findings(log: Log) -> Iterator[Finding]:
    """`log` is read by arm. An arm need not be among the policies, so the estimators cannot say."""
    config, arms = log.config, log.actions
    if len(arms) < 3 or not config.is_logger(config.baseline):
        return
    (means, variances), allowed = _means(log), max(-config.decision.min_gain, 0)
    for name, policy in config.policies.items():
        if policy.always not in arms:
            continue
        own = arms.index(policy.always)
        lead = config.metrics[config.primary].sign * (means - means[own])
        noise = -ndtri(config.decision.tail) * np.sqrt(variances + variances[own])
        if better := [repr(arms[k]) for k in np.flatnonzero(lead > noise + allowed)]:
            fault = (
                f"{name!r} is shown to do worse in {config.primary!r} than {listing(better)}, "
                "whatever it gains over the mix of all arms."
            )
            yield Finding("better_arm", {"arms_that_beat_it": len(better)}, fault, policy=name)


def _means(log: Log) -> tuple[Floats, Floats]:
    """Each arm's primary metric, net of costs, and its variance by cluster."""
    primary, arms = log.config.primary, len(log.actions)
    costs = np.array([log.config.metrics[primary].deductions.get(arm, 0) for arm in log.actions])
    sums = np.zeros((5, arms))
    for chunk in log.chunks():
        cluster = np.arange(len(chunk)) if chunk.cluster is None else chunk.cluster
        cells, cell = np.unique(cluster * arms + chunk.action, return_inverse=True)
        net = chunk.outcomes[primary] - costs[chunk.action]
        top = np.bincount(cell, chunk.counts * net)
        bottom = np.bincount(cell, chunk.counts * chunk.outcomes.get(denominator(primary), 1))
        terms = top, bottom, top**2, top * bottom, bottom**2
        sums += [np.bincount(cells % arms, each, arms) for each in terms]
    top, bottom, tops, products, bottoms = sums
    with np.errstate(all="ignore"):  # an arm without rows beats none
        means = top / bottom
        return means, np.maximum(tops - 2 * means * products + means**2 * bottoms, 0) / bottom**2
