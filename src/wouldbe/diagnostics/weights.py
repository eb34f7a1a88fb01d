"""What a policy's importance weights look like, and how far its estimate leans on the largest."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from wouldbe.config import LOGGER
from wouldbe.estimation.estimands import CLIPS
from wouldbe.estimation.estimates import Estimates
from wouldbe.inference.weights import EDGES, WeightSummary
from wouldbe.result import Diagnostics, TableData

MAX_ACTIONS_SHOWN = 20


def weight_diagnostics(estimates: Estimates, policy: str) -> Diagnostics:
    estimands, aggregates = estimates.estimands, estimates.aggregates(policy)
    weights, fitted = aggregates.weights, estimands.fitted
    fraction = weights.ess / max(weights.units, 1)
    can_match = "matched" in fitted.scorer.kind.registry and not estimands.why_not(
        "matched", policy
    )
    return Diagnostics(
        ess=weights.ess,
        ess_fraction=fraction,
        mean_weight=weights.mean,
        max_weight=weights.largest,
        top_weight_share=weights.top_share,
        zero_weight_share=weights.shares[0],
        unsupported_mass=aggregates.unsupported_share,
        risk=_risk(fraction),
        share_above_10=weights.share_above(10),
        matched_share=weights.share_above(0) if can_match else None,
        effective_events=None if fitted.usual_value is None else aggregates.effective_events,
        top_weight_at=estimates.facts.heaviest.get(policy),
    )


def weight_tables(estimates: Estimates, policy: str) -> dict[str, TableData]:
    config, usage = estimates.config, estimates.scored.usage
    tables = {"weights": _histogram(estimates.aggregates(policy).weights, config.shape.unit)}
    if policy in usage.volumes:
        tables["action_mix"] = _action_mix(estimates, policy)
    clipped = estimates.estimands.method(policy).clipped
    if clipped and not estimates.value(policy, config.primary).no_point:
        at_caps = estimates.estimands.clipping
        sweep = {n: [estimates[each].value for each in at_caps(n, policy)] for n in clipped}
        tables["clipping"] = TableData.of_columns({"cap": CLIPS, **sweep})
    return tables


def disagreement(estimates: Estimates, policy: str) -> TableData:
    estimands, headline = estimates.estimands, estimates.estimands.method(policy).headline
    values = {
        name: estimates[estimands.textbook(name, policy, estimates.config.primary)].value
        for name in estimands.fitted.scorer.estimators
        if not estimands.why_not(name, policy)
    }
    own = values.pop(headline)
    rows = [{"estimator": name, "difference": value - own} for name, value in values.items()]
    return TableData(rows, {"headline": headline})


def projected_volumes(estimates: Estimates, policy: str) -> dict[str, float]:
    """How many of the log's decisions the policy would give to each action."""
    usage, actions = estimates.scored.usage, estimates.facts.actions
    outside = usage.unsupported[policy].by_action if policy in usage.unsupported else {}
    volumes, judged = usage.volumes[policy], usage.judged.get(policy)
    if policy in usage.reached:
        [volumes] = usage.reached[policy].sums
        judged = float(volumes.sum())
    volumes = volumes * (usage.volumes[LOGGER].sum() / judged if judged else 1)
    return dict(outside) | dict(zip(actions, volumes.tolist(), strict=True))


def spend(estimates: Estimates, policy: str, costs: Mapping[str, float]) -> float:
    """What the policy's actions cost, per decision."""
    volumes = projected_volumes(estimates, policy)
    return sum(volumes.get(a, 0) * cost for a, cost in costs.items()) / estimates.facts.decisions


def _risk(ess_fraction: float) -> Literal["low", "moderate", "elevated", "high"]:
    if ess_fraction > 0.6:
        return "low"
    return "moderate" if ess_fraction > 0.3 else "elevated" if ess_fraction > 0.1 else "high"


def _histogram(weights: WeightSummary, unit: str) -> TableData:
    labels = ["0", *(f"{low:g}–{high:g}" for low, high in pairwise(EDGES)), f"over {EDGES[-1]:g}"]
    bins = zip(labels, weights.shares, map(weights.share_of, weights.log_masses), strict=True)
    rows = [
        {"weight": b, f"share_of_{unit}s": n, "share_of_weight": w} for b, n, w in bins if n > 0
    ]
    return TableData(rows, {"unit": unit})


def _action_mix(estimates: Estimates, policy: str) -> TableData:
    logged, own = (projected_volumes(estimates, each) for each in (LOGGER, policy))
    busiest = sorted(own, key=lambda a: -max(own[a], logged.get(a, 0)))[:MAX_ACTIONS_SHOWN]
    shown, decisions = {*busiest, *estimates.config.capacity}, estimates.facts.decisions
    rows = [
        {
            "action": action,
            "logger_share": logged.get(action, 0) / decisions,
            "policy_share": volume / decisions,
            "projected_volume": round(volume),
        }
        for action, volume in own.items()
        if action in shown
    ]
    return TableData(rows, {"busiest": len(busiest) if len(busiest) < len(own) else None})
