"""The diagnostic tables that every kind of log has for each policy."""

from collections.abc import Iterator
from itertools import pairwise

from wouldbe.config import LOGGER
from wouldbe.inference.weights import EDGES
from wouldbe.questions import CLIPS
from wouldbe.result import Chart, Table
from wouldbe.study import Study

MAX_ACTIONS_SHOWN = 20


def policy_tables(study: Study, policy: str) -> Iterator[tuple[str, Table]]:
    yield "weights", _weights(study, policy)
    if policy in study.scored.usage.mix:
        yield "action_mix", _action_mix(study, policy)
    if study.kind.clipped(policy) and not study.value(policy, study.config.primary).no_point:
        yield "clipping", _clipping(study, policy)


def projected_volumes(study: Study, policy: str) -> dict[str, float]:
    """How many of the log's decisions the policy would give to each action."""
    usage = study.scored.usage
    outside = usage.gaps[policy].by_action if policy in usage.gaps else {}
    return dict(outside) | dict(zip(study.log.actions, usage.mix[policy].tolist(), strict=True))


def _weights(study: Study, policy: str) -> Table:
    weights, unit = study.tally(policy).weights, study.kind.unit
    labels = ["0", *(f"{low:g}–{high:g}" for low, high in pairwise(EDGES)), f"over {EDGES[-1]:g}"]
    bins = list(zip(labels, weights.shares, map(weights.share_of, weights.log_masses), strict=True))
    return Table(
        title="Importance weights",
        note=f"A weight is how much likelier the policy was than the logger to make the logged "
        f"{unit}. Trust falls when a small share of {unit}s holds a large share of the weight.",
        section="support",
        rows=[
            {"weight": b, f"share_of_{unit}s": n, "share_of_weight": w} for b, n, w in bins if n > 0
        ],
        chart=Chart(kind="bars", x="weight", y=[f"share_of_{unit}s", "share_of_weight"]),
    )


def _action_mix(study: Study, policy: str) -> Table:
    logged, own = projected_volumes(study, LOGGER), projected_volumes(study, policy)
    busiest = sorted(own, key=lambda a: -max(own[a], logged.get(a, 0)))[:MAX_ACTIONS_SHOWN]
    shown = {*busiest, *study.config.capacity}
    return Table(
        title="Action mix",
        note="Each action's share of decisions, and the volume that the policy would have given it "
        "over this log. The further the policy is from the logger, the fewer rows speak for it."
        + (f" The {len(busiest)} busiest actions are shown." if len(busiest) < len(own) else ""),
        section="support",
        rows=[
            {
                "action": action,
                "logger_share": logged.get(action, 0) / study.decisions,
                "policy_share": volume / study.decisions,
                "projected_volume": round(volume),
            }
            for action, volume in own.items()
            if action in shown
        ],
        chart=Chart(kind="bars", x="action", y=["logger_share", "policy_share"]),
    )


def _clipping(study: Study, policy: str) -> Table:
    names, primary = list(study.kind.clipped(policy)), study.config.primary
    return Table(
        title="Clipping sweep",
        note="The policy's value with its weights capped. A line that is still moving at the "
        "largest caps means that a few heavy rows carry the estimate.",
        section="sensitivity",
        rows=[
            {
                "cap": cap,
                **{n: study[study.ask.estimate(n, policy, primary, cap)].value for n in names},
            }
            for cap in CLIPS
        ],
        chart=Chart(kind="lines", x="cap", y=names, log_x=True),
    )
