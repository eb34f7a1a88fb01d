"""All that the logs say of each policy, gathered for the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wouldbe.config import LOGGER, Config, Policy
from wouldbe.config.recounts import stated_metrics
from wouldbe.decision import gates
from wouldbe.decision.traffic import Traffic, traffic_of
from wouldbe.diagnostics.assumptions import assumptions, inferred_limits
from wouldbe.diagnostics.confounding import hidden_confounding
from wouldbe.diagnostics.dependence import with_dependence
from wouldbe.diagnostics.weights import (
    disagreement,
    projected_volumes,
    spend,
    weight_diagnostics,
    weight_tables,
)
from wouldbe.estimation import summaries
from wouldbe.estimation.estimates import Estimates
from wouldbe.estimation.groups import gains_by_bucket
from wouldbe.estimation.leaves import learned_summary
from wouldbe.estimation.live import Serving, serving
from wouldbe.estimation.planning import Planning, measure_for_trials
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.base import Assessment, PolicyAssessment
from wouldbe.policies.fallbacks import with_fallback
from wouldbe.policies.forms import describe
from wouldbe.result import (
    Check,
    DataSummary,
    Diagnostics,
    LearnedSummary,
    MetricResult,
    Reason,
    Result,
    SegmentResult,
    TableData,
)
from wouldbe.util.arrays import Floats


@dataclass(frozen=True)
class PolicyEvidence:
    definition: str
    rows: int
    is_baseline: bool
    diagnostics: Diagnostics
    metrics: dict[str, MetricResult]
    gains: dict[str, Uncertain]  # by metric
    missing_support: list[Reason]
    doubts: list[Reason]
    accepted: dict[str, str]  # the config's reason, for each check that would otherwise be a doubt
    undeclared_source: str | None  # what may hide a model fitted on these rows
    notes: list[Reason]
    shares: dict[str, float]  # of decisions, for each action with a capacity
    spend: float | None  # per decision, by the primary metric's costs, if it has any
    share_error: float  # of those shares; zero unless they are estimated by reweighting
    segments: list[SegmentResult]
    tables: dict[str, TableData]
    traffic: Traffic
    buckets: dict[str, Floats]  # by metric, if it may be retrained and the log has clusters
    learned: LearnedSummary | None


@dataclass(frozen=True)
class Evidence:
    config: Config
    policies: dict[str, PolicyEvidence]
    tables: dict[str, TableData]
    result: Result  # all but the policies, the tables and the recommendation
    planning: Planning
    serving: dict[str, Serving]
    cluster: str | None  # declared or found

    @property
    def contenders(self) -> list[str]:
        """One that lacks support can be neither launched nor rejected, and so risks no error."""
        return [n for n, p in self.policies.items() if not (p.is_baseline or p.missing_support)]

    def covariance(self, names: list[str]) -> Floats:
        """Of these policies' gains, from the errors of their differences; 0 where none is known."""
        variances = np.array(
            [self.policies[n].gains[self.config.primary].point.se ** 2 for n in names]
        )
        matrix, index = np.diag(variances), {name: k for k, name in enumerate(names)}
        for pair in self.result.comparisons:
            if pair.policy in index and pair.against in index and pair.difference.se is not None:
                i, j = index[pair.policy], index[pair.against]
                matrix[i, j] = matrix[j, i] = (
                    variances[i] + variances[j] - pair.difference.se**2
                ) / 2
        return matrix


def gather(checks: list[Check], assessment: Assessment, estimates: Estimates) -> Evidence:
    config, estimators = estimates.config, estimates.estimands.fitted.scorer.estimators
    facts = estimates.facts
    found = {n: with_dependence(estimates, n, assessment.policies[n]) for n in config.policies}
    policies = {
        name: _policy(checks, found, estimates, name, traffic)
        for name, traffic in traffic_of(estimates).items()
    }
    unsupported = {name: estimates.unsupported(name) for name in config.policies}
    metrics = stated_metrics(config)
    limits = {n: estimates.estimands.limits(n) for n in metrics if not config.metrics[n].bounds}
    result = Result(
        name=config.name,
        rows=facts.rows_read,
        baseline=config.baseline,
        baseline_is_logger=config.is_logger(config.baseline),
        confidence=config.decision.confidence,
        min_gain=config.decision.min_gain,
        checks=checks,
        data=_data(estimates),
        metrics={name: summaries.metric_summary(estimates, name) for name in metrics},
        comparisons=summaries.comparisons(estimates),
        assumptions=[
            *assumptions(config, checks, unsupported, facts.cluster),
            *inferred_limits(limits),
            *assessment.assumptions,
        ],
        estimator_notes={name: each.note for name, each in estimators.items()},
    )
    planning = measure_for_trials(estimates)
    return Evidence(
        config,
        policies,
        assessment.tables,
        result,
        planning,
        serving(estimates),
        facts.cluster,
    )


def _policy(
    checks: list[Check],
    assessed: Mapping[str, PolicyAssessment],
    estimates: Estimates,
    name: str,
    traffic: Traffic,
) -> PolicyEvidence:
    config, facts, found = estimates.config, estimates.facts, assessed[name]
    gains = {metric: estimates.gain(name, metric) for metric in stated_metrics(config)}
    gain, aggregates = gains[config.primary], estimates.aggregates(name)
    tables, notes, odds = (
        weight_tables(estimates, name) | found.tables,
        [
            *gates.fallback_notes(estimates, name),
            *gates.weight_notes(estimates, name),
            *found.notes,
        ],
        None,
    )
    if found.compares_estimators:
        tables["disagreement"] = disagreement(estimates, name)
    if not (estimates.is_baseline(name) or gain.no_point):
        tables |= found.sensitivity
        if found.exposure and len(found.exposure.weight) and np.isfinite(gain.point.value):
            odds, note, tables["confounding"] = hidden_confounding(gain.point.value, found.exposure)
            notes.append(note)
    needs_buckets = (
        facts.cluster and config.policies[name].trained_until and name != config.baseline
    )
    extras = {"bandwidth": found.bandwidth, "confounding_to_overturn": odds}
    costs = config.metrics[config.primary].cost
    volumes = projected_volumes(estimates, name) if config.capacity else {}
    written = facts.written.policies.get(name, Policy(logging=True))
    doubts, accepted = gates.doubts(estimates, checks, assessed, name)
    return PolicyEvidence(
        definition=with_fallback(describe(written), written),
        rows=aggregates.rows,
        is_baseline=estimates.is_baseline(name),
        diagnostics=Diagnostics.model_validate(vars(weight_diagnostics(estimates, name)) | extras),
        metrics={m: summaries.metric_result(estimates, name, m) for m in gains},
        gains=gains,
        missing_support=[*gates.missing_support(estimates, name), *found.missing_support],
        doubts=doubts,
        accepted=accepted,
        undeclared_source=facts.undeclared_sources[name],
        notes=notes,
        shares={a: volumes.get(a, 0) / facts.decisions for a in config.capacity},
        spend=spend(estimates, name, costs) if costs else None,
        share_error=max(aggregates.weights.ess, 1) ** -0.5 if config.form(name) == "prob" else 0,
        segments=summaries.segment_results(estimates, name),
        tables=tables,
        traffic=traffic,
        buckets=gains_by_bucket(estimates.estimands, name) if needs_buckets else {},
        learned=learned_summary(estimates, name),
    )


def _data(estimates: Estimates) -> DataSummary:
    config, facts = estimates.config, estimates.facts
    start, end = (moment.isoformat() for moment in facts.span) if facts.span else (None, None)
    return DataSummary(
        kind=facts.written.shape.name,
        units=estimates.aggregates(LOGGER).weights.units,
        clusters=estimates.scored.clusters if facts.cluster else None,
        start=start,
        end=end,
        features=config.columns.features,
        action_counts=facts.action_counts,
        propensities=config.propensities,
        whole_distribution=estimates.estimands.knows_tables(LOGGER)
        and config.propensities == "logged",
    )
