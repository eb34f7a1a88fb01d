"""The variance that a trial would have, from the log's residuals. docs/trials.md explains it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from wouldbe.estimation.groups import DAYS
from wouldbe.estimation.units import Units, weighted_mean
from wouldbe.estimators.calibrated import Tuning, calibrated_dr
from wouldbe.estimators.scores import Scores
from wouldbe.inference.allowances import POOLED_DF
from wouldbe.inference.power import TrialVariance
from wouldbe.inference.terms import Ratio
from wouldbe.scoring.fitting import USUAL_SHARE
from wouldbe.util.arrays import Floats

CELLS = 128  # drawn on each side of a gain, to show how the other arms overlap it
RARE, FREAK = 4, 2  # a freak is over twice the fourth largest value
SHOWN = 2.0  # standard errors, for what a cluster's units have in common to count


@dataclass(frozen=True)
class Clusters:
    name: str
    count: int
    are_assigned: bool = False  # whether one draw served all of a cluster's units
    turnover: float = 0.0  # 0 if the same ones keep coming back, and 1 if they come and go


class _Side(NamedTuple):
    """Where a candidate is likelier than the baseline to act as logged, or the reverse."""

    weight: Floats
    squares: Floats  # of the residuals

    @property
    def ess(self) -> float:
        return _ess(self.weight)

    @property
    def level(self) -> float:
        return weighted_mean(self.squares, self.weight)


@dataclass(frozen=True)
class VarianceMeter:
    """Measures a `TrialVariance` for any candidate and metric."""

    units: Units
    is_pooled: bool
    favourite: Floats | None  # the weight of the policy that never explores
    clusters: Clusters | None
    population: float

    def variance(self, policy: str, metric: str) -> TrialVariance:
        own = (self._by_action if self.is_pooled else self._by_arm)(policy, metric)
        estimates = self.units.estimates
        limits, observed = estimates.estimands.limits(metric), estimates.scored.observed[metric]
        if limits.is_binary or (limits.is_declared and observed.is_constant):
            own = replace(own, event=limits.ceiling - limits.floor)
        outcome, counts = self.units.outcomes(metric), self.units.counts(policy)
        if outcome.min() == 0 and weighted_mean(outcome == 0, counts) > USUAL_SHARE:
            # A gain is then more events of the same sizes, and so more variance.
            mean = weighted_mean(outcome, counts)
            growth = weighted_mean(_squares(outcome), counts) / (mean or np.inf) - 2 * mean
            own = replace(own, growth=growth if np.isfinite(own.seen_gain) else 0.0)
        return self._with_groups(self._with_clusters(own, policy, metric), policy, metric)

    def _by_action(self, policy: str, metric: str) -> TrialVariance:
        units, config = self.units, self.units.config
        pair, counts = (policy, config.baseline), units.counts(policy)
        apart = units.weight(policy) - units.weight(config.baseline)
        sides = [
            _Side(
                counts * np.maximum(sign * apart, 0), _squares(units.total(name, metric, _residual))
            )
            for sign, name in zip((1, -1), pair, strict=True)
        ]
        # Each side holds the same mass, so the better drawn one measures it. If neither policy
        # was drawn much, all that they were not seen to share is taken to lie apart.
        drawn = max(sides, key=lambda side: side.ess).weight.sum() / counts.sum()
        unshared = 1 - weighted_mean(np.minimum(*map(units.weight, pair)), counts)
        mass = _shrunk(drawn, max(_ess(counts * units.weight(n)) for n in pair), unshared)
        levels, df, trust = _levels(sides, counts)
        cells = [
            self._cells(side, name, np.abs(apart)) for side, name in zip(sides, pair, strict=True)
        ]
        own, other = (units.total(name, metric, _direct) for name in pair)
        return TrialVariance(
            np.concatenate([mass * a * share for a, (_, share) in zip(levels, cells, strict=True)]),
            np.vstack([arms for arms, _ in cells]),
            _variance(own - other, counts),
            df,
            own_cells=len(cells[0][1]),
            seen_gain=trust * units.estimates.gain(policy, metric).estimate,
        )

    def _cells(self, side: _Side, name: str, apart: Floats) -> tuple[Floats, Floats]:
        """A systematic sample of a side's units, by their part in its noise, and their shares."""
        if not side.weight.any():
            return self._alone(name), np.ones(1)
        running = np.cumsum(side.weight * (side.squares + side.level if side.level else 1))
        rows = np.searchsorted(running, (np.arange(CELLS) + 0.5) / CELLS * running[-1])
        rows = rows.clip(max=len(apart) - 1)
        columns = [self.units.weight(arm)[rows] for arm in self.units.config.scored_policies]
        columns.append(np.zeros(CELLS) if self.favourite is None else self.favourite[rows])
        arms, counts = np.unique((columns / apart[rows]).T, axis=0, return_counts=True)
        return arms, counts / CELLS

    def _alone(self, name: str) -> Floats:
        """A cell that no other arm informs."""
        return np.array([[*(arm == name for arm in self.units.config.scored_policies), 0]], float)

    def _by_arm(self, policy: str, metric: str) -> TrialVariance:
        """Each arm's whole outcomes, less what was known of them before its first action."""
        units, config = self.units, self.units.config
        pair, counts = (policy, config.baseline), units.counts(policy)
        outcome, sides = units.outcomes(metric), []
        for name, other in (pair, pair[::-1]):
            weight = counts * units.weight(name)
            # The logger's own value may hold its action, so the other's stands for the context.
            known = units.total(other if config.is_logger(name) else name, metric, _direct)
            known = known - weighted_mean(known, counts)
            slope = weighted_mean(known * outcome, counts) / (_variance(known, counts) or np.inf)
            residual = outcome - known * (slope if config.is_logger(name) else 1)
            sides.append(_Side(weight, _squares(residual - weighted_mean(residual, weight))))
        levels, df, trust = _levels(sides, counts)
        arms, gain = np.vstack(list(map(self._alone, pair))), units.estimates.gain(policy, metric)
        return TrialVariance(levels, arms, 0.0, df, seen_gain=trust * gain.estimate)

    def _with_clusters(self, own: TrialVariance, policy: str, metric: str) -> TrialVariance:
        """Adds the products of the scores of two units that share a cluster."""
        if not (clusters := self.clusters):
            return own
        units, counts = self.units, self.units.counts(policy)
        cap = units.estimates.estimands.fitted.tunings[policy, metric].point.cap
        first, second = (
            units.total(name, metric, lambda s: _score(s, cap))
            for name in (policy, units.config.baseline)
        )
        terms = counts * (first - second - weighted_mean(first - second, counts))
        products = units.products(terms)
        if not products.sum() > SHOWN * np.sqrt(products @ products) * (not clusters.are_assigned):
            return own
        per_unit = products.sum() / counts.sum() / (1 - 1 / max(len(products), 2))
        df = min(own.df, _ess(np.abs(products)) * 3)  # a normal total's square counts for a third
        lasting, passing = (1 - clusters.turnover) / self.population, clusters.turnover
        if not clusters.are_assigned:
            between = own.between + passing * per_unit
            return replace(own, between=between, floor=lasting * per_unit, df=df)
        excess = products.sum() / np.sum(terms**2 / np.maximum(counts, 1))
        effect = 1 + passing * excess
        relative_floor = lasting * excess / effect
        return replace(own, noise=own.noise * effect, relative_floor=relative_floor, df=df)

    def _with_groups(self, own: TrialVariance, policy: str, metric: str) -> TrialVariance:
        """Days that differ add to each unit's variance, since more units bring more days."""
        estimates = self.units.estimates
        gain = estimates.estimands.gain(policy, metric, estimates.estimands.scope(policy)).point
        for name, sums in estimates.groups.differing(gain).items():
            excess = max(sums.measurement(0).se ** 2 - sums.squares.sum(), 0)
            own = replace(
                own,
                between=own.between + excess * sums.sizes.sum() * (name is DAYS),
                floor=own.floor + excess * (name is not DAYS),
                df=min(own.df, max(sums.effective_groups - 1, 1)),
            )
        return own


def _levels(sides: list[_Side], counts: Floats) -> tuple[Floats, float, float]:
    """Each side's noise, drawn toward both sides' as far as it is unsure.

    Also gives their joint degrees of freedom, and the share of their difference that is kept.
    """
    differing = counts * (sides[0].weight + sides[1].weight > 0)
    squares = sides[1].squares
    kurtosis = weighted_mean(squares**2, differing) / (
        weighted_mean(squares, differing) ** 2 or np.inf
    )
    dfs = np.array([2 * side.ess / max(kurtosis - 1, 2) for side in sides])
    levels = np.array([side.level for side in sides])
    pooled = weighted_mean(levels, dfs) if dfs.any() else weighted_mean(squares, counts)
    # Where the policies differ, rare events may all have been missed: allow for one.
    one_event = weighted_mean(squares, counts * squares) / max(differing.sum(), 1)
    levels = np.maximum(
        _shrunk(levels, dfs, pooled), min(one_event, weighted_mean(squares, counts))
    )
    df = max(min(dfs.sum(), 4 * (dfs.min() + POOLED_DF)), 2)
    return levels, df, float(_shrunk(1, dfs.min(), 0))


def _squares(values: Floats) -> Floats:
    """Winsorised, so that one freak value, which a trial would seldom meet, does not size it."""
    squares = values**2
    usual_top = np.partition(squares, -RARE)[-RARE] if len(squares) > RARE else 0
    # With fewer events than that, the events are all the variance that there is.
    return np.minimum(squares, FREAK**2 * usual_top) if usual_top > squares.mean() else squares


def _residual(s: Scores) -> Floats:
    return s.residual


def _direct(s: Scores) -> Floats:
    return np.asarray(s.model_parts.direct)


def _score(s: Scores, cap: float) -> Floats:
    [term] = calibrated_dr(s, Tuning(cap))
    assert isinstance(term, Ratio)
    return term.numerator


def _shrunk(own: Any, df: Any, prior: float) -> Any:
    return (df * own + POOLED_DF * prior) / (df + POOLED_DF)


def _variance(values: Floats, weights: Floats) -> float:
    return weighted_mean((values - weighted_mean(values, weights)) ** 2, weights)


def _ess(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (np.sum(weights**2) or np.inf))
