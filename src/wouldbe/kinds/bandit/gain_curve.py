"""A `score` policy's gain over the baseline, had its cut-off been any other.

The band holds at every cut-off at once, so also at one that these rows chose. The curve can
therefore use the rows that the cut-off was learned from.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wouldbe.config import Config
from wouldbe.inference.allowances import Extent
from wouldbe.inference.bands import CurveSums
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.learning.ranking import Ranking, first_reached, totals_by_cut_off
from wouldbe.logs.training import after_training
from wouldbe.policies.decisions import Decisions
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import TableData
from wouldbe.util.arrays import Floats
from wouldbe.util.merging import Mergeable


@dataclass(frozen=True)
class GainCurve(Mergeable):
    """Totals over decisions. Each array has an entry for each of the ranking's cut-offs."""

    gain: CurveSums
    treated: Floats
    spend: Floats
    unsupported: Floats  # its mass and the baseline's
    second_moment: Floats  # Σ (π − baseline)² / μ, times the row's weight squared
    squared_residuals: float
    rewards: Extent

    @classmethod
    def of(cls, ranking: Ranking, decisions: Decisions, scored: ScoredChunk) -> Self:
        config, logging, chunk = decisions.config, decisions.logging, decisions.logging.chunk
        own, baseline = (scored[name, config.primary] for name in (ranking.name, config.baseline))
        policy, cut_offs = config.policies[ranking.name], np.array(ranking.curve)
        weight = chunk.counts * after_training(policy, chunk)
        weight = weight * scored.held_out.get(config.baseline, True)
        priority, pair = ranking.priority(chunk), [ranking.treat.action, ranking.otherwise.action]
        first, is_treated = first_reached(priority, cut_offs), priority >= ranking.cut_off
        move = (1 - policy.epsilon) * np.array([1.0, -1.0])  # in π, when a row becomes treated

        def by_cut_off(as_judged: Floats, change: Floats, weight: Floats = weight) -> Floats:
            """Totals a quantity that moves by `change` when its row becomes treated."""
            untreated = weight @ (as_judged - is_treated * change)
            return np.asarray(untreated + totals_by_cut_off(first, weight * change, len(cut_offs)))

        assert own.q_table is not None
        drawn = (chunk.action[:, None] == pair) @ move
        effect = own.q_table[:, pair] @ move + drawn * own.residual / logging.propensity
        untreated = own.dr_term - baseline.dr_term - is_treated * effect
        cluster = np.arange(len(chunk)) if chunk.cluster is None else chunk.cluster
        clusters = int(cluster[-1]) + 1
        cells = np.bincount(
            first * clusters + cluster, weight * effect, (len(cut_offs) + 1) * clusters
        )
        totals = cells.astype(float, copy=False).reshape(-1, clusters)[:-1]
        totals[0] += np.bincount(cluster, weight * untreated)
        for point in range(1, len(totals)):
            totals[point] += totals[point - 1]

        table, zeros = decisions.choices[ranking.name].table, np.zeros(len(chunk))
        assert table is not None
        costs = np.array([config.metrics[config.primary].cost.get(a, 0) for a in decisions.actions])
        zero, second_moment = logging.zero_propensity, np.zeros(len(cut_offs))
        other = decisions.with_table(config.baseline).table
        if own.gain_second_moment is not None and other is not None and logging.inverse is not None:
            apart = table[:, pair] - other[:, pair] - is_treated[:, None] * move
            growth = ((2 * apart + move) * logging.inverse[:, pair]) @ move
            second_moment = by_cut_off(own.gain_second_moment, growth, weight**2)
        return cls(
            CurveSums.of(totals, np.bincount(cluster, weight).astype(float)),
            totals_by_cut_off(first, weight, len(cut_offs)),
            by_cut_off(table @ costs, zeros + costs[pair] @ move),
            by_cut_off(own.lost + baseline.lost, zeros if zero is None else zero[:, pair] @ move),
            second_moment,
            float(weight @ own.residual**2),
            Extent.of(own.reward),
        )

    def table(self, ranking: Ranking, config: Config) -> TableData:
        decisions, metric = self.gain.weight, config.metrics[config.primary]
        pooled = self.second_moment * self.squared_residuals / decisions**3
        gain, low, high = self.gain.band(config.decision.confidence, pooled)
        unsupported = self.unsupported.clip(0) / decisions
        room = unsupported * (self.rewards.high - self.rewards.low)
        squares = np.diag(self.gain.products)[:-1]
        is_baseline = (squares <= 1e-20 * squares.max()) & (room < 1e-12)  # to within rounding
        hidden = np.where(unsupported > MAX_UNSUPPORTED, np.nan, 0)
        gains = {"gain": gain, "low": low - room, "high": high + room}
        columns = {
            "share": self.treated / decisions,
            "spend": (self.spend / decisions).round(12) + 0.0,
            **{key: np.where(is_baseline, 0, each) + hidden for key, each in gains.items()},
            "cut_off": np.array(ranking.curve),
        }
        return TableData.of_columns(
            {k: [x if np.isfinite(x) else None for x in v.tolist()] for k, v in columns.items()},
            marked=ranking.curve.index(ranking.cut_off),
            treat=ranking.treat.label,
            metric=config.primary,
            goal=metric.goal,
            is_at_limit=ranking.is_at_limit,
            has_gaps=bool(np.isnan(hidden).any()),
        )
