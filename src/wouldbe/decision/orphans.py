"""Whether reward events that name no decision could turn a verdict."""

from collections.abc import Iterator

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.config.schema import denominator
from wouldbe.diagnostics.weights import spend
from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.result import Reason
from wouldbe.util.wording import percent


def orphan_doubts(estimates: Estimates, policy: str) -> Iterator[Reason]:
    """Events that name no decision may be other traffic's, or this log's with their ids lost.

    No log can tell which, so a verdict must stand either way. An even loss keeps a gain's sign,
    and matters only against a cost, a margin or a minimum gain.
    """
    if not (share := estimates.facts.orphan_share) or estimates.is_baseline(policy):
        return
    seen = _outcome(estimates, policy, 1)
    if seen and share < 1 and seen != _outcome(estimates, policy, 1 / (1 - share)):
        message = (
            f"The gains point to `{seen}`, but {percent(share)} of reward events name no logged "
            "decision. If they are this log's and lost their ids, the verdict could be another."
        )
        yield Reason(code="reward_orphans", message=message)


def _outcome(estimates: Estimates, policy: str, scale: float) -> str | None:
    """What the gains would settle, had every action `scale` times its reward events."""
    config, written, clearance = estimates.config, estimates.facts.written, {}
    tail = verdict_tail(config.decision.confidence, candidates=1)
    for name in config.deciding_metrics:
        metric = written.metrics[name]
        top, bottom = (
            scale if text in estimates.facts.from_events else 1
            for text in (metric.column, metric.per)
        )
        cost = _cost(estimates, policy, name) - _cost(estimates, config.baseline, name)
        gain = np.array(estimates.gain(policy, name).interval(tail))
        restored = (top * (gain + cost) - cost) / bottom
        clearance[name] = metric.sign * (restored - config.turning_gain(name))
    if clearance[config.primary].max() < 0:
        return "reject"
    return "launch" if all(ends.min() >= 0 for ends in clearance.values()) else None


def _cost(estimates: Estimates, policy: str, name: str) -> float:
    """What the actions' costs take off the policy's value."""
    if not (metric := estimates.facts.written.metrics[name]).cost:
        return 0.0
    units = estimates.aggregates(LOGGER).weights.units / estimates.facts.rows  # for each decision
    if metric.per:
        units *= estimates[estimates.estimands.outcome_value(policy, denominator(name))].value
    return float(spend(estimates, policy, metric.deductions) / units)
