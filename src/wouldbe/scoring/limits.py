"""Where an outcome can lie: as declared, or as inferred from every row of the log."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.inference.allowances import Extent, Limits
from wouldbe.kinds.base import Scorer
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.logs.chunk import Chunk
from wouldbe.util.merging import Mergeable


@dataclass(frozen=True)
class Observed(Mergeable):
    rows: Extent  # before costs
    units: Extent  # of whole decisions, episodes or slates, net of costs

    @classmethod
    def of(cls, chunk: Chunk, scored: ScoredChunk, outcome: str) -> "Observed":
        return cls(
            Extent.of(chunk.outcomes[outcome]), Extent.of(scored[LOGGER, outcome].unit_outcomes)
        )

    @property
    def is_constant(self) -> bool:
        return self.units.low == self.units.high


def row_range(scorer: Scorer[Any], outcome: str, low: float, high: float) -> tuple[float, float]:
    """What one row can earn net of costs, within the declared bounds or else within these."""
    metric = scorer.kind.config.metrics.get(outcome)
    low, high = (metric and metric.bounds) or (low, high)
    costs = [0, *metric.deductions.values()] if metric else [0]
    return low - max(costs), high - min(costs)


def limits_of(scorer: Scorer[Any], outcome: str, observed: Observed) -> Limits:
    metric, rows, horizon = scorer.kind.config.metrics.get(outcome), observed.rows, scorer.horizon
    is_declared = bool(metric and metric.bounds)
    # A single value says nothing of how large another could be.
    is_binary = rows.is_binary and rows.low < rows.high
    low, high = row_range(
        scorer, outcome, 0 if rows.low >= 0 else -np.inf, 1 if is_binary else np.inf
    )
    if horizon == 1:
        return Limits(low, high, is_binary and (low, high) == (0, 1), is_declared)
    if observed.units.is_binary and not observed.is_constant:
        return Limits(0, 1, is_binary=True)
    return Limits(
        min(low, low * horizon),
        max(high, high * horizon),
        is_declared=is_declared and observed.is_constant,
    )
