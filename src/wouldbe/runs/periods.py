"""What each night added to the log.

Totals over a growing log hide a change in its last day, so they are differenced. Only the log's own
totals can be: a candidate may be another policy than it was the night before.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from wouldbe.config import Config
from wouldbe.runs.records import PolicySummary, Record, Summary


@dataclass(frozen=True)
class Period:
    night: str
    start: datetime | None
    end: datetime | None
    units: int
    actions: dict[str, int]
    reward: float | None
    reward_se: float | None
    is_addition: bool = False  # to the night before; otherwise it is the night's whole log

    @property
    def per_day(self) -> float | None:
        if not (self.start and self.end and self.end > self.start):
            return None
        return self.units / ((self.end - self.start).total_seconds() / 86_400)

    def share(self, action: str) -> float:
        return self.actions.get(action, 0) / sum(self.actions.values())


def periods_of(nights: Sequence[Record], config: Config) -> list[Period]:
    """Nights are differenced only where the logged reward is a plain mean."""
    summaries = [(night.night, night.summary) for night in nights if night.summary]
    wholes = [_whole(night, summary, config) for night, summary in summaries]
    in_totals = any(w.units > s.data.units for w, (_, s) in zip(wholes, summaries, strict=True))
    additive = not (config.columns.weight or config.metrics[config.primary].per or in_totals)
    return [
        _added(whole, before) if additive and before and _grew(whole, before) else whole
        for before, whole in zip([None, *wholes], wholes, strict=False)
    ]


def _whole(night: str, summary: Summary, config: Config) -> Period:
    data = summary.data
    return Period(
        night=night,
        start=datetime.fromisoformat(data.start) if data.start else None,
        end=datetime.fromisoformat(data.end) if data.end else None,
        units=data.units if config.shape.unit_key else max(summary.rows, data.units),
        actions=data.action_counts,
        reward=summary.logged.estimate,
        reward_se=summary.logged.se,
    )


def distance_of(policy: PolicySummary) -> float | None:
    """From the logger, in the night's whole log: the mean of (weight - 1)²."""
    if not policy.mean_weight or not policy.ess_fraction:
        return None
    return policy.mean_weight**2 / policy.ess_fraction - 2 * policy.mean_weight + 1


def _grew(now: Period, before: Period) -> bool:
    kept = all(now.actions.get(action, 0) >= count for action, count in before.actions.items())
    return now.start is not None and now.start == before.start and kept and now.units > before.units


def _added(now: Period, before: Period) -> Period:
    units = now.units - before.units
    reward = se = None
    if now.reward is not None and before.reward is not None:
        reward = (now.units * now.reward - before.units * before.reward) / units
    if now.reward_se is not None:
        se = now.reward_se * math.sqrt(now.units / units)  # the whole log's spread, on fewer units
    return Period(
        night=now.night,
        start=before.end,
        end=now.end,
        units=units,
        actions={action: n - before.actions.get(action, 0) for action, n in now.actions.items()},
        reward=reward,
        reward_se=se,
        is_addition=True,
    )
