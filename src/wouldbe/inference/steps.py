"""Weighted means step by step, for units of several rows: episodes, or slates.

Rows come in whole units, in step order, so `step` alone says where each unit starts and ends.
Nothing is padded to the longest unit, and weights stay logarithms until they are shares.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wouldbe.util.arrays import Bools, Floats, Ints, factorized


@dataclass(frozen=True)
class StepTotals:
    means: Floats  # by step; 0 where there is no weight
    log_masses: Floats  # by step: the weight of all units, ended ones included
    log_final: float  # the mass at any later step, when every unit has ended

    @property
    def value(self) -> float:
        """A step with no weight at all has no mean, so then the sum is unknown too."""
        is_known = len(self.means) and np.isfinite(self.log_masses).all()
        return float(self.means.sum()) if is_known else np.nan

    def of(self, step: Ints, weighted: Floats) -> "StepTotals":
        """The totals under the same weights of other values, each times its row's share."""
        return StepTotals(sums_by(step, weighted, len(self.means)), self.log_masses, self.log_final)

    def __add__(self, other: "StepTotals") -> "StepTotals":
        both = [each._extended(max(len(self.means), len(other.means))) for each in (self, other)]
        log_masses = np.logaddexp(both[0].log_masses, both[1].log_masses)
        left, right = (each.means * share(each.log_masses, log_masses) for each in both)
        return StepTotals(left + right, log_masses, np.logaddexp(self.log_final, other.log_final))

    def _extended(self, horizon: int) -> "StepTotals":
        more = 0, horizon - len(self.means)
        log_masses = np.pad(self.log_masses, more, constant_values=self.log_final)
        return StepTotals(np.pad(self.means, more), log_masses, self.log_final)


class StepMeans(NamedTuple):
    """Σ_k (Σ w x / Σ w at step k). A unit that has ended keeps its last w, with x = 0."""

    step: Ints
    log_weight: Floats  # log w; −inf for none
    values: Floats  # x
    log_carried: Floats | None = None  # on last rows, if the weight kept is not that row's own

    def totals(self, sample_weight: Floats | None) -> StepTotals:
        shares, masses = self.shares(sample_weight)
        return masses.of(self.step, shares * self.values)

    def shares(self, sample_weight: Floats | None) -> tuple[Floats, StepTotals]:
        """Each row's share of its step's weight, and the totals of values that are all 0."""
        log_weight, last = self.log_weight, np.flatnonzero(is_last(self.step))
        log_carried, horizon = self._log_carried[last], int(self.step.max(initial=-1)) + 1
        if sample_weight is not None:
            counted = logarithm(sample_weight)
            log_weight, log_carried = log_weight + counted, log_carried + counted[last]
        _, _, ending = _scaled_sums(self.step[last], log_carried, horizon)
        ended = np.logaddexp.accumulate(np.append(-np.inf, ending))
        scaled, peaks, going = _scaled_sums(self.step, log_weight, horizon)
        log_masses = np.logaddexp(going, ended[:-1])
        scaled *= share(peaks, log_masses)[self.step]
        return scaled, StepTotals(np.zeros(horizon), log_masses, ended[-1])

    def influence(self, totals: StepTotals) -> Floats:
        if np.isnan(totals.value):
            return np.full(len(self.step), np.nan)
        influence = np.exp(self.log_weight - totals.log_masses[self.step])
        influence *= self.values - totals.means[self.step]
        last = np.flatnonzero(is_last(self.step))
        for sign in (1, -1):  # an ended unit dilutes each later mean by its share of that step
            log_rates = logarithm(np.maximum(sign * totals.means, 0)) - totals.log_masses
            later = np.logaddexp.accumulate(np.append(log_rates[1:], -np.inf)[::-1])[::-1]
            influence[last] -= sign * np.exp(self._log_carried[last] + later[self.step[last]])
        return influence

    @property
    def _log_carried(self) -> Floats:
        return self.log_weight if self.log_carried is None else self.log_carried


@dataclass(frozen=True)
class StepTable:
    """Step means of several values within each group. A step's masses are shared by all groups."""

    means: sparse.csr_array  # steps by groups × values: most steps reach few of the groups
    masses: StepTotals
    groups: int

    @classmethod
    def of(
        cls,
        step: Ints,
        weights: tuple[Floats, StepTotals],
        values: Floats,
        group: Ints,
        groups: int,
    ) -> "StepTable":
        """`weights` come from `StepMeans.shares`."""
        (shares, masses), (pair, pairs) = weights, factorized(step * groups + group)
        adding = sparse.csc_array((shares, pair, np.arange(len(step) + 1)), (len(pairs), len(step)))
        sums = adding @ values  # for each step and group that occur together
        (row, column), width = sums.nonzero(), values.shape[1]
        cells = sums[row, column], (pairs[row] // groups, pairs[row] % groups * width + column)
        return cls(sparse.csr_array(cells, (len(masses.means), groups * width)), masses, groups)

    @property
    def sums(self) -> Floats:
        """Over the steps, by group and value: the amounts of one unit."""
        return np.asarray(self.means.sum(axis=0), float).reshape(self.groups, -1)

    def __add__(self, other: "StepTable") -> "StepTable":
        masses = self.masses + other.masses
        return StepTable(self._within(masses) + other._within(masses), masses, self.groups)

    def _within(self, whole: StepTotals) -> sparse.csr_array:
        step = np.arange(len(self.masses.means))
        shares = share(self.masses.log_masses, whole.log_masses[step])
        return sparse.csr_array((shares, (step, step)), (len(whole.means), len(step))) @ self.means


def unit_mean(step: Ints, log_weight: Floats, values: Floats) -> StepMeans:
    """Σ w x / Σ w over units, with w and x read from each unit's last row."""
    return StepMeans(np.zeros_like(step), np.where(is_last(step), log_weight, -np.inf), values)


def is_last(step: Ints) -> Bools:
    return np.asarray(np.roll(step == 0, -1))


def running_sum(step: Ints, values: Floats) -> Floats:
    """The cumulative sum within each unit."""
    starts = np.flatnonzero(step == 0)
    if len(starts) == len(step):
        return values
    restarted = values.astype(float)  # each start cancels the unit before, so no digits are lost
    restarted[starts[1:]] -= np.add.reduceat(values, starts)[:-1]
    sums = restarted.cumsum()
    drift = np.repeat(sums[starts] - values[starts], np.diff(starts, append=len(step)))
    return np.asarray(sums - drift)


def running_log_product(step: Ints, ratios: Floats) -> Floats:
    """The logarithm of the cumulative product within each unit; −inf from its first zero on."""
    is_zero = ratios == 0
    sums = running_sum(step, np.log(np.where(is_zero, 1, ratios)))
    return np.where(running_sum(step, is_zero * 1.0) > 0, -np.inf, sums) if is_zero.any() else sums


def _scaled_sums(group: Ints, logarithms: Floats, groups: int) -> tuple[Floats, Floats, Floats]:
    """Each weight over its group's largest, and by group the logs of that largest and the sum."""
    peaks: Floats = np.full(groups, -np.inf)
    np.maximum.at(peaks, group, logarithms)
    scaled = np.exp(logarithms - np.where(peaks == -np.inf, 0, peaks)[group])
    return scaled, peaks, peaks + logarithm(sums_by(group, scaled, groups))


def sums_by(group: Ints, values: Floats, groups: int) -> Floats:
    return np.asarray(np.bincount(group, values, groups), float)


def share(log_part: Floats, log_whole: Floats) -> Floats:
    """part / whole; nothing, of nothing."""
    return np.exp(log_part - np.where(log_whole == -np.inf, 0, log_whole))


def logarithm(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)
