"""Measures what a trial's plan needs to know of the log, and hands it on as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wouldbe.config import LOGGER, Config
from wouldbe.estimation.estimates import Estimates
from wouldbe.estimation.trial_variance import Clusters, VarianceMeter
from wouldbe.estimation.units import Units, weighted_mean
from wouldbe.inference.power import TrialVariance
from wouldbe.policies.choices import MANY_ACTIONS
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.util.arrays import Floats

FAVOURED_CONTEXTS = 0.9  # with fewer, the logger has no one action that it explores away from


class Exploring(NamedTuple):
    """The decisions on which the logger did not take its favourite action."""

    share: float
    loss: float  # of the primary metric, per decision, against never exploring
    departures: Floats  # by arm: the share of decisions on which it leaves that favourite


@dataclass(frozen=True)
class Planning:
    written: Config  # as the user gave it, which the reading of a trial changes
    unit: str  # the noun for one of the log's units
    arms: list[str]  # the columns of each variance, which has one more: the logger's favourite
    variances: dict[str, dict[str, TrialVariance]]  # by candidate and deciding metric
    is_pooled: bool  # whether a unit informs every arm that would have acted alike
    units: float
    units_a_day: float
    decisions_a_unit: float  # more than 1 where a unit holds a cluster's totals
    event_rate: float  # 1 unless the primary metric is mostly one value
    clusters: Clusters | None
    exploring: Exploring | None


def measure_for_trials(estimates: Estimates) -> Planning:
    config, units, logged = estimates.config, Units(estimates), estimates.aggregates(LOGGER)
    facts = estimates.facts
    names = [
        name
        for name in config.policies
        if not estimates.is_baseline(name) and not estimates.unsupported(name) > MAX_UNSUPPORTED
    ]
    population, is_logged = logged.weights.population, config.propensities == "logged"
    with np.errstate(all="ignore"):  # a variance that is not finite gives no plan
        clusters = _clusters(units, names)
        is_pooled = (
            config.shape.is_one_choice
            and len(facts.actions) <= MANY_ACTIONS
            and not (clusters and clusters.are_assigned)
            and (is_logged or not config.is_logger(config.baseline))
        )
        favourite, exploring = _exploration(units) if is_pooled and is_logged else (None, None)
        meter = VarianceMeter(units, is_pooled, favourite, clusters, population)
        variances = {n: {m: meter.variance(n, m) for m in config.deciding_metrics} for n in names}
    days = (facts.span[1] - facts.span[0]).days if facts.span else 0
    is_rare = estimates.estimands.fitted.usual_value is not None
    is_by_cluster = (
        facts.rows < facts.rows_read and not facts.written.shape.unit_key
    )  # it holds totals
    return Planning(
        written=facts.written,
        unit="cluster" if is_by_cluster else facts.written.shape.unit,
        arms=config.scored_policies,
        variances=variances,
        is_pooled=is_pooled,
        units=population,
        units_a_day=population / (days + 1) if days else np.nan,
        decisions_a_unit=facts.rows_read / facts.rows if is_by_cluster else 1,
        event_rate=min(max(logged.events[0], 1) / population, 1) if is_rare else 1,
        clusters=clusters or _other_groups(estimates, names),
        exploring=exploring,
    )


def _clusters(units: Units, names: list[str]) -> Clusters | None:
    if not ((name := units.estimates.facts.cluster) and names):
        return None
    draws = units.first_weight(names[0]) - units.first_weight(units.config.baseline)
    others = np.bincount(units.cluster)[units.cluster] - 1
    if not others.any():
        return None
    are_assigned = units.products(draws).sum() > others @ draws**2 / 2
    turnover = 0.0
    if units.time is not None:  # lasting clusters have as many pairs across two halves as within
        is_late = units.time > np.nanmedian(units.time)
        across = units.products(is_late * 2.0 - 1).sum() / others.sum()
        turnover = float(np.clip(across, 0, 1)) if is_late.any() else 0.0
    return Clusters(name, units.estimates.scored.clusters, bool(are_assigned), turnover)


def _other_groups(estimates: Estimates, names: list[str]) -> Clusters | None:
    estimands, primary = estimates.estimands, estimates.config.primary
    gains = (estimands.gain(name, primary, estimands.scope(name)).point for name in names)
    found = (each for gain in gains for each in estimates.groups.differing(gain).items())
    return next((Clusters(n, len(sums.groups)) for n, sums in found if n is not None), None)


def _exploration(units: Units) -> tuple[Floats | None, Exploring | None]:
    """The logger's favourite is the action that it takes more often than not."""
    if (propensity := units.propensity) is None:
        return None, None
    config, counts, is_favourite = units.config, units.counts(LOGGER), propensity > 0.5 + 1e-9
    share = weighted_mean(~is_favourite, counts)
    if not (share and weighted_mean(is_favourite / propensity, counts) > FAVOURED_CONTEXTS):
        return None, None
    reward = units.outcomes(config.primary)
    weight = is_favourite / propensity
    weight /= weighted_mean(weight, counts)
    loss = weighted_mean(reward, counts * weight) - weighted_mean(reward, counts)
    kept = [
        weighted_mean(units.weight(n) * propensity, counts * weight) for n in config.scored_policies
    ]
    return weight, Exploring(share, loss, 1 - np.array([*kept, 1]))
