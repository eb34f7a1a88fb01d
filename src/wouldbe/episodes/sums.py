"""Sums by step and by state, taken while a chunk is scored. They merge by addition."""

from dataclasses import dataclass

import numpy as np

from wouldbe.arrays import Floats, Ints
from wouldbe.estimators.episodes import EpisodeScores
from wouldbe.inference.reducer import merge
from wouldbe.inference.steps import StepMeans, StepTotals, logarithm, share


@dataclass(frozen=True)
class StepSums:
    """Of one kind of weight. An episode that has ended counts on, with its last weight."""

    episodes: int
    population: float
    weights: StepTotals  # its means are the policy's chance of being under way
    squares: StepTotals
    reached: StepTotals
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
        """n / Π_k E[ρ_k²]. A sample's own ESS overstates this until its heaviest paths are drawn."""
        return float(self.episodes * np.exp(-max(np.log1p(self.spread.means.clip(-0.5)).sum(), 0)))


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
        visits = np.column_stack([np.bincount(state, reach * each, states) for each in table.T])
        return cls(visits, np.bincount(state, reach * s.or_zeros(s.unsupported), states) + 0.0)

    def __add__(self, other: "StateSums") -> "StateSums":
        return StateSums(**merge(vars(self), vars(other)))
