"""The result as a data frame."""

from typing import Any

import pandas as pd

from wouldbe.result import Diagnostics, Estimate, MetricResult, PolicyResult, Result

LABELS = ["policy", "metric", "verdict", "is_baseline", "estimator"]
QUANTITIES = ("value", "gain", "relative_gain")
SUFFIXES = {"estimate": "", "se": "_se", "low": "_low", "high": "_high"}
NUMBERS = [
    *(quantity + suffix for quantity in QUANTITIES for suffix in SUFFIXES.values()),
    *(name for name in Diagnostics.model_fields if name not in ("risk", "top_weight_at")),
]


def to_frame(result: Result) -> pd.DataFrame:
    """One row for each policy and metric. What could not be computed is NaN."""
    rows = [
        {"policy": name, "metric": metric_name, **_row(policy, metric)}
        for name, policy in result.policies.items()
        for metric_name, metric in policy.metrics.items()
    ]
    frame = pd.DataFrame(rows, columns=[*LABELS, *NUMBERS, "risk", "guardrail", "reasons"])
    return frame.astype(dict.fromkeys(NUMBERS, float))


def _row(policy: PolicyResult, metric: MetricResult) -> dict[str, Any]:
    row = policy.diagnostics.model_dump() | {
        "verdict": policy.verdict,
        "is_baseline": policy.is_baseline,
        "estimator": metric.estimator,
        "guardrail": metric.guardrail,
        "reasons": ", ".join(reason.code for reason in policy.reasons),
    }
    for quantity in QUANTITIES:
        estimate: Estimate = getattr(metric, quantity)
        row |= {quantity + suffix: getattr(estimate, part) for part, suffix in SUFFIXES.items()}
    return row
