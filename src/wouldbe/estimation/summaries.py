"""The estimates, in the types of the result."""

import numpy as np

from wouldbe.estimation.estimates import Estimates
from wouldbe.estimators.calibrated import HEADLINE
from wouldbe.inference.weights import MIN_ESS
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
    config, scopes = estimates.config, estimates.estimands.segments(policy)
    sign, results = config.metrics[config.primary].sign, []
    candidates = max(sum(not estimates.is_baseline(name) for name in config.policies), 1)
    for (column, value), scope in scopes.items():
        aggregates, gain = (
            estimates.aggregates(policy, scope),
            estimates.gain(policy, config.primary, scope),
        )
        ends = gain.interval(config.decision.tail / len(scopes) / candidates)
        is_worse = max(sign * end for end in ends) < 0
        results.append(
            SegmentResult(
                column=column,
                value=value,
                rows=aggregates.rows,
                ess=aggregates.weights.ess,
                unsupported_mass=aggregates.unsupported_share,
                gain=estimates.stated(gain),
                harmed=bool(is_worse and aggregates.capped_weights.ess >= MIN_ESS),
            )
        )
    return results


def metric_summary(estimates: Estimates, name: str) -> MetricSummary:
    metric = estimates.config.metrics[name]
    definition = metric.column + (", with the actions' costs" if metric.cost else "")
    return MetricSummary(
        goal=metric.goal,
        definition=f"{definition} per {metric.per}" if metric.per else definition,
        guardrail=metric.guardrail,
        logged=estimates.stated(estimates.logged(name)),
        baseline=estimates.stated(estimates.value(estimates.config.baseline, name)),
    )


def comparisons(estimates: Estimates) -> list[Comparison]:
    return [
        Comparison(policy=a, against=b, difference=estimates.stated(estimates.difference(a, b)))
        for a, b in estimates.estimands.pairs()
    ]
