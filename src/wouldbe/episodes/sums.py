"""Sums by step and by state, taken while a chunk is scored. They merge by addition."""

from dataclasses import dataclass

import numpy as np

from wouldbe.estimators.episodes import LOG_HUGE, EpisodeScores
from wouldbe.inference.reducer import merge
from wouldbe.inference.steps import StepMeans, StepTotals, logarithm, share, sums_by
from wouldbe.util.arrays import Floats, Ints


@dataclass(frozen=True)
class StepSums:
    """Of one kind of weight. An episode that has ended counts on, with its last weight."""

    episodes: int
    population: float
    weights: StepTotals
    squares: StepTotals
    reached: StepTotals  # its means are the policy's chance of being under way
    spread: StepTotals  # its means are the variance of ρ, in the states that the policy reaches

    @classmethod
    def of(cls, s: EpisodeScores, log_reach: Floats, sampling: Floats | None) -> "StepSums":
        log_weight, ones = log_reach + logarithm(s.weight), np.ones(len(s.step))
        square = s.weight**2 if s.expected_square is None else s.expected_square
        return cls(
            episodes=int(s.last.sum()),
            population=float((ones if sampling is None else sampling)[s.last].sum()),
            weights=StepMeans(s.step, log_weight, ones).totals(sampling),
            squares=StepMeans(s.step, 2 * log_weight, ones).totals(
                None if sampling is None else sampling**2
            ),
            reached=StepMeans(s.step, log_reach, ones, log_weight).totals(sampling),
            spread=StepMeans(s.step, log_reach, square - 1, log_weight).totals(sampling),
        )

    def __add__(self, other: "StepSums") -> "StepSums":
        return StepSums(**merge(vars(self), vars(other)))

    @property
    def ess(self) -> Floats:
        return share(2 * self.weights.log_masses, self.squares.log_masses)

    @property
    def mean_weight(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(self.weights.log_masses) / self.population

    @property
    def foreseen_ess(self) -> float:
        """n / E[W²]. A sample's own ESS overstates this until its heaviest paths are drawn."""
        added = self.spread.means.clip(0) * np.append(1, self._growth[:-1])
        return float(1 / (1 / self.episodes + self._capped(added).sum()))

    def undrawn(self, gamma: float) -> float:
        """How far the squared weights to be expected exceed those drawn, as a share of those."""
        discount = gamma ** (2 * np.arange(len(self.ess)))
        foreseen = discount @ self._capped(self.reached.means * self._growth)
        drawn = discount @ (self.squares.means / self.ess)
        return max(float(foreseen / drawn) - 1, 0)

    @property
    def _growth(self) -> Floats:
        """Π E[ρ²] up to each step, among the episodes still under way."""
        variance = self.spread.means.clip(0) / np.maximum(self.reached.means, 1e-300)
        return np.asarray(np.exp(np.minimum(np.log1p(variance).cumsum(), LOG_HUGE)))

    def _capped(self, squares: Floats) -> Floats:
        """At worst, all of the policy's mass at a step rests on one episode."""
        return np.minimum(squares / self.episodes, self.reached.means**2)


@dataclass(frozen=True)
class StateSums:
    """Where a policy would be, and what it would do there, in decisions of the whole log."""

    visits: Floats  # by state and action
    unsupported: Floats  # by state

    @classmethod
    def of(
        cls, s: EpisodeScores, table: Floats, state: Ints, states: int, sampling: Floats | None
    ) -> "StateSums":
        counted = np.ones(len(state)) if sampling is None else sampling
        masses = StepMeans(s.step, s.log_reach, counted).totals(sampling).log_masses
        reach = share(s.log_reach, masses[s.step]) * counted * counted[s.last].sum()
        visits = np.column_stack([sums_by(state, reach * each, states) for each in table.T])
        return cls(visits, sums_by(state, reach * s.or_zeros(s.unsupported), states))

    def __add__(self, other: "StateSums") -> "StateSums":
        return StateSums(**merge(vars(self), vars(other)))
