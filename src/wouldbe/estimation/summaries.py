"""The estimates, in the types of the result."""

from dataclasses import replace

import numpy as np

from wouldbe.estimation.estimates import Estimates, stated
from wouldbe.estimators.calibrated import HEADLINE
from wouldbe.inference.weights import MIN_ESS
from wouldbe.policies.support import MAX_UNSUPPORTED
from wouldbe.result import Comparison, MetricResult, MetricSummary, SegmentResult


def metric_result(estimates: Estimates, policy: str, metric: str) -> MetricResult:
    estimands, config = estimates.estimands, estimates.config
    estimators = estimands.fitted.scorer.estimators
    result = MetricResult(
        estimator=estimands.method(policy).headline,
        value=estimates.stated(estimates.value(policy, metric)),
        gain=estimates.stated(estimates.gain(policy, metric)),
        relative_gain=estimates.stated(estimates.relative_gain(policy, metric)),
        estimates={name: estimates.by_estimator(name, policy, metric) for name in estimators},
        thresholds={
            name: estimands.fitted.thresholds[name, policy, metric]
            for name, estimator in estimators.items()
            if callable(estimator.threshold) and not estimands.why_not(name, policy)
        },
    )
    if np.isfinite(cap := estimands.fitted.tunings[policy, metric].point.cap):
        result.thresholds[HEADLINE] = cap
    if estimands.lacks_support(policy):
        fallback = map(estimates.stated, estimates.fallback(policy, metric))
        result.fallback_value, result.fallback_gain = fallback
    if config.columns.truth and metric == config.primary and not config.metrics[metric].per:
        scope = estimands.scope(policy)
        own, other = (estimates[estimands.truth(n, scope)].value for n in (policy, config.baseline))
        return MetricResult.model_validate(
            vars(result) | {"true_value": own, "true_gain": own - other}
        )
    return result


def segment_results(estimates: Estimates, policy: str) -> list[SegmentResult]:
    config = estimates.config
    by_column = {name: estimates.scored.segments[policy, name] for name in sorted(config.segments)}
    candidates = max(sum(not estimates.is_baseline(name) for name in config.policies), 1)
    tests = candidates * sum(np.count_nonzero(each.rows) for each in by_column.values())
    tail, sign, results = config.decision.tail, config.metrics[config.primary].sign, []
    for column, own in by_column.items():
        gain, labels = (
            estimates.gain(policy, config.primary, column),
            estimates.facts.segment_values[column],
        )
        bounds = replace(gain, no_point=gain.no_point or "Support is missing here: bounds only.")
        is_worse = np.max(sign * np.array(gain.interval(tail / max(tests, 1))), axis=0) < 0
        columns = np.broadcast_arrays(
            own.rows,
            own.weights.ess,
            np.nan_to_num(own.unsupported.value),
            is_worse & (own.capped_weights.ess >= MIN_ESS),
            gain.estimate,
            gain.point.se,
            *gain.interval(tail),
        )
        by_value = sorted(zip(labels, *(each.tolist() for each in columns), strict=True))
        results += [
            SegmentResult(
                column=column,
                value=value,
                rows=rows,
                ess=ess,
                unsupported_mass=unsupported,
                gain=stated(bounds if unsupported > MAX_UNSUPPORTED else gain, *numbers),
                harmed=harmed,
            )
            for value, rows, ess, unsupported, harmed, *numbers in by_value
            if rows
        ]
    return results


def metric_summary(estimates: Estimates, name: str) -> MetricSummary:
    metric = estimates.config.metrics[name]
    definition = metric.column + (", with the actions' costs" if metric.cost else "")
    return MetricSummary(
        goal=metric.goal,
        definition=f"{definition} per {metric.per}" if metric.per else definition,
        guardrail=metric.guardrail,
        per=written.per if (written := estimates.facts.written.metrics.get(name)) else None,
        logged=estimates.stated(estimates.logged(name)),
        baseline=estimates.stated(estimates.value(estimates.config.baseline, name)),
    )


def comparisons(estimates: Estimates) -> list[Comparison]:
    return [
        Comparison(policy=a, against=b, difference=estimates.stated(estimates.difference(a, b)))
        for a, b in estimates.estimands.pairs()
    ]
