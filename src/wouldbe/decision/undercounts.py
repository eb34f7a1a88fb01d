"""Whether outcomes that all actions lack alike could turn a verdict.

Such a loss keeps a gain's sign, and matters only against a cost, a margin or a minimum gain.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.config.schema import denominator
from wouldbe.diagnostics.weights import spend
from wouldbe.estimation.estimates import Estimates
from wouldbe.estimation.groups import days_of, sums_by
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.kinds.scored import EVERYWHERE
from wouldbe.result import Check, Reason
from wouldbe.util.arrays import ratio
from wouldbe.util.wording import percent

MANY_TIMES = 1e6  # nothing bounds how much has yet to come
OLDEST = 0.25  # of the rows


def undercounts(estimates: Estimates, checks: list[Check], policy: str) -> Iterator[Reason]:
    if estimates.is_baseline(policy):
        return
    yield from _orphans(estimates, policy)
    for check in (c for c in checks if c.name == "unripe_outcomes" and c.status == "warn"):
        seen = _outcome(estimates, policy, {})
        ripened = {name: _ripening(estimates, name) for name in estimates.config.deciding_metrics}
        if seen != _outcome(estimates, policy, ripened) or not seen:
            yield Reason(code=check.name, message=check.message)


def _ripening(estimates: Estimates, metric: str) -> float:
    """How many times a metric may yet grow. A guardrail is taken to its oldest rows' level."""
    config, logged = estimates.config, estimates.estimands.logged(metric)
    if metric == config.primary or not config.columns.time:
        return MANY_TIMES
    days = sums_by(estimates.scored.parts, [logged], EVERYWHERE, days_of)[logged]
    is_old = days.shares.cumsum() - days.shares < OLDEST
    lead = days.totals[is_old].sum() / days.shares[is_old].sum()
    return 1 + max(float(ratio(lead, estimates[logged].value, 0.0)), 0)


def _orphans(estimates: Estimates, policy: str) -> Iterator[Reason]:
    """Events that name no decision may be other traffic's, or this log's with their ids lost.

    No log can tell which, so a verdict must stand either way.
    """
    facts = estimates.facts
    if not 0 < (share := facts.orphan_share) < 1:
        return
    scales = {
        n: 1 / (1 - share)
        for n, text in facts.written.outcomes.items()
        if text in facts.from_events
    }
    seen = _outcome(estimates, policy, {})
    if seen and seen != _outcome(estimates, policy, scales):
        message = (
            f"The gains point to `{seen}`, but {percent(share)} of reward events name no logged "
            "decision. If they are this log's and lost their ids, the verdict could be another."
        )
        yield Reason(code="reward_orphans", message=message)


def _outcome(estimates: Estimates, policy: str, scales: Mapping[str, float]) -> str | None:
    """What the gains would settle, had every action so many times each of these outcomes."""
    config, written, clearance = estimates.config, estimates.facts.written, {}
    tail = verdict_tail(config.decision.confidence, candidates=1)
    for name in config.deciding_metrics:
        metric = written.metrics[name]
        top, bottom = scales.get(name, 1), scales.get(denominator(name), 1)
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
