"""Writes the config that will read a planned trial."""

import json
from collections.abc import Collection
from typing import Any

import yaml

from wouldbe.config import LOGGER, Policy
from wouldbe.decision.evidence import Evidence
from wouldbe.util.private import conceal
from wouldbe.util.redaction import redact_document

INCUMBENT = "incumbent"  # the present logger, since in a trial `logging` is all arms together
OF_THE_OLD_LOG = {
    *("propensities", "logging_file", "window", "storage_options", "accept", "suites"),
    *("estimators", "thresholds", "arms", "reward_depends_on", "bandwidth", "markov"),
}
OLD_COLUMNS = {
    *("propensity", "logging_probs", "marginal_propensity", "density", "predictions", "truth")
}


def reading_config(evidence: Evidence, shares: dict[str, float], held: Collection[str]) -> str:
    """`held` names the guardrails that the trial need not show again."""
    planning, baseline = evidence.planning, evidence.config.baseline
    config = planning.written
    exclude: Any = dict.fromkeys([*OF_THE_OLD_LOG, "policies", "models"], True) | {
        "columns": OLD_COLUMNS | (set() if config.shape.has_discrete_actions else {"action"}),
        "decision": {"by"},
        "metrics": {name: {"guardrail"} for name in held},
    }
    kept = config.model_dump(mode="json", exclude_defaults=True, exclude=exclude)
    for name, metric in config.metrics.items():
        if "goal" in metric.model_fields_set:  # some names need it, even at the default
            kept["metrics"][name]["goal"] = metric.goal
    columns = kept["columns"] | {"arm": "arm"}
    if planning.clusters and planning.clusters.are_assigned:
        columns["cluster"] = planning.clusters.name
    labels = {name: name for name in shares}
    if baseline == LOGGER or baseline not in config.policies:
        labels[baseline] = INCUMBENT + "_" * (INCUMBENT in shares)
    policies = {label: _as_served(evidence, name, label) for name, label in labels.items()}
    models = {key: value for key, value in config.models if isinstance(value, str)}
    document = {
        **{"name": None, "logs": None, "arms": None},
        **kept,
        **({"models": models} if models else {}),
        "name": f"{config.name[:190]}-trial",
        "logs": "trial.csv",
        "arms": {labels[name]: share for name, share in shares.items()},
        "columns": columns,
        "policies": {label: policy for label, (policy, _) in policies.items()},
        "baseline": labels[baseline],
    }
    notes = [
        "Save this beside the config that planned it, and point `logs` at the trial's rows alone.",
        "Log each row's arm in the column `arm`.",
        *(f"{label}: {note}" for label, (_, note) in policies.items() if note),
    ]
    comments = "".join(f"# {json.dumps(note, ensure_ascii=False)[1:-1]}\n" for note in notes)
    return comments + yaml.safe_dump(
        redact_document(document), sort_keys=False, allow_unicode=True, width=100
    )


def _as_served(evidence: Evidence, name: str, label: str) -> tuple[dict[str, Any], str]:
    """An arm's policy, which is fixed before the trial, and what must be logged for it."""
    config, always = evidence.planning.written, "On every row, whatever its arm, log"
    policy = config.policies.get(name, Policy(logging=True))
    if policy.logging or policy.otherwise == LOGGER:
        if config.arms or not evidence.planning.is_pooled:
            return {"logging": True}, ""
        if config.columns.logging_probs:
            column = f"{label}_{{action}}"
            return {"probs": column}, f"{always} each action's probability under it in `{column}`."
        column = f"{label}_prob"
        return {"prob": column}, f"{always} the served action's probability under it in `{column}`."
    learned = evidence.policies[name].learned
    exploring = {"epsilon": policy.epsilon} if policy.epsilon else {}
    if learned and learned.sql and conceal(learned.sql) == learned.sql:
        return {"sql": learned.sql} | exploring, ""
    keys = Policy.model_fields.keys() - {"trained_until"}
    form = policy.model_dump(mode="json", exclude_defaults=True, include=keys)
    in_memory = {*config.objects.code, *config.objects.arrays} & set(map(str, form.values()))
    if learned or policy.file or in_memory:
        column = f"{label}_choice"
        choice = "what it would do" + " if it did not explore" * bool(exploring)
        return {"column": column} | exploring, f"{always} {choice} in `{column}`."
    return form, ""
