"""All that the logs say of each policy, gathered for the verdict."""

from dataclasses import dataclass, replace
from typing import Any

from wouldbe import health
from wouldbe.assumptions import assumptions
from wouldbe.config import LOGGER, Config
from wouldbe.exhibits import policy_tables, projected_volumes
from wouldbe.fitting import Fitted
from wouldbe.inference.uncertain import Uncertain
from wouldbe.kinds.base import Remarks
from wouldbe.logs import Log
from wouldbe.pilot import Trial, trial_of
from wouldbe.policies.choices import describe
from wouldbe.result import (
    Comparison,
    DataSummary,
    Diagnostics,
    MetricResult,
    MetricSummary,
    Reason,
    Result,
    SegmentResult,
    Table,
)
from wouldbe.scoring import Scored
from wouldbe.study import Study


@dataclass(frozen=True)
class PolicyEvidence:
    definition: str
    rows: int
    is_baseline: bool
    diagnostics: Diagnostics
    metrics: dict[str, MetricResult]
    gains: dict[str, Uncertain]  # by metric
    gaps: list[Reason]
    doubts: list[Reason]
    notes: list[Reason]
    shares: dict[str, float]  # of decisions, for each action with a capacity
    share_error: float  # of those shares; zero unless they are estimated by reweighting
    segments: list[SegmentResult]
    tables: dict[str, Table]
    trial: Trial


@dataclass(frozen=True)
class Evidence:
    config: Config
    policies: dict[str, PolicyEvidence]
    result: Result  # all but the policies and the recommendation


def estimate(log: Log, fitted: Fitted, scored: list[Scored], look: int = 1) -> Evidence:
    study = Study(log, fitted, sum(scored, Scored()))
    config, remarks = study.config, study.kind.remarks(study)
    policies = {
        name: _policy(study, name, remarks.get(name, Remarks())) for name in config.policies
    }
    overall = remarks.get(None, Remarks())
    result = Result(
        name=config.name,
        rows=log.rows,
        baseline=config.baseline,
        confidence=config.decision.confidence,
        min_gain=config.decision.min_gain,
        look=look,
        checks=fitted.validation.checks,
        data=_data(study),
        metrics={name: _metric_summary(study, name) for name in config.metrics},
        comparisons=[
            Comparison(policy=a, against=b, difference=study.stated(study.difference(a, b)))
            for a, b in study.ask.pairs()
        ],
        assumptions=assumptions(study) + overall.assumptions,
        estimator_notes={name: each.note for name, each in study.kind.estimators.items()},
        tables=overall.tables,
    )
    return Evidence(config, policies, result)


def _policy(study: Study, name: str, remarks: Remarks) -> PolicyEvidence:
    config = study.config
    diagnostics = health.diagnose(study, name)
    diagnostics = Diagnostics(**vars(diagnostics) | remarks.diagnostics)
    volumes = projected_volumes(study, name) if config.capacity else {}
    return PolicyEvidence(
        definition=describe(config.policies[name]),
        rows=study.tally(name).rows,
        is_baseline=study.is_baseline(name),
        diagnostics=diagnostics,
        metrics={metric: _metric(study, name, metric, remarks) for metric in config.metrics},
        gains={metric: study.gain(name, metric) for metric in config.metrics},
        gaps=[*health.missing_support(study, name), *remarks.gaps],
        doubts=[*health.doubts(study, name, diagnostics), *remarks.doubts],
        notes=remarks.notes,
        shares={action: volumes.get(action, 0) / study.decisions for action in config.capacity},
        share_error=max(study.tally(name).weights.ess, 1) ** -0.5
        if study.kind.form(name) == "prob"
        else 0,
        segments=_segments(study, name),
        tables=dict(policy_tables(study, name)) | remarks.tables,
        trial=trial_of(study, name),
    )


def _metric(study: Study, policy: str, metric: str, remarks: Remarks) -> MetricResult:
    kind, ask, config = study.kind, study.ask, study.config
    value, gain = study.value(policy, metric), study.gain(policy, metric)
    extras: dict[str, Any] = {}
    if ask.has_gaps(policy):
        for key, whole, part in zip(
            ("value", "gain"), (value, gain), ask.fallback(policy, metric), strict=True
        ):
            fallback = replace(
                Uncertain.plain(study[part]),
                unseen_variance=whole.unseen_variance,
                grain=whole.grain,
            )
            extras[f"fallback_{key}"] = study.stated(fallback)
    if config.columns.truth and metric == config.primary and not config.metrics[metric].per:
        own, other = (
            study[ask.truth(n, kind.scope(policy))].value for n in (policy, config.baseline)
        )
        extras |= {"true_value": own, "true_gain": own - other}
    return MetricResult(
        estimator=kind.headline(policy),
        value=study.stated(value),
        gain=study.stated(gain),
        relative_gain=study.stated(study.relative_gain(policy, metric)),
        estimates={
            name: remarks.estimates.get((name, metric)) or study.by_estimator(name, policy, metric)
            for name in kind.estimators
        },
        thresholds={
            name: study.fitted.thresholds[name, policy, metric]
            for name, estimator in kind.estimators.items()
            if callable(estimator.threshold) and not ask.why_not(name, policy)
        },
        **extras,
    )


def _segments(study: Study, policy: str) -> list[SegmentResult]:
    primary, scopes = study.config.primary, study.ask.segments(policy)
    sign, confidence = study.config.metrics[primary].sign, study.config.decision.confidence
    results = []
    for (column, value), scope in scopes.items():
        tally, gain = study.tally(policy, scope), study.gain(policy, primary, scope)
        best = max(sign * end for end in gain.interval((1 - confidence) / 2 / len(scopes)))
        results.append(
            SegmentResult(
                column=column,
                value=value,
                rows=tally.rows,
                ess=tally.weights.ess,
                unsupported_mass=study.unsupported(policy, scope),
                gain=study.stated(gain),
                harmed=bool(best < 0 and tally.expected_ess >= health.MIN_CLUSTERS),
            )
        )
    return results


def _metric_summary(study: Study, name: str) -> MetricSummary:
    metric = study.config.metrics[name]
    definition = metric.column + (", with the actions' costs" if metric.cost else "")
    return MetricSummary(
        goal=metric.goal,
        definition=f"{definition} per {metric.per}" if metric.per else definition,
        guardrail=metric.guardrail,
        logged=study.stated(Uncertain.plain(study[study.ask.logged(name)])),
        baseline=study.stated(study.value(study.config.baseline, name)),
    )


def _data(study: Study) -> DataSummary:
    log, config, tally = study.log, study.config, study.tally(LOGGER)
    start, end = (moment.isoformat() for moment in log.span) if log.span else (None, None)
    return DataSummary(
        kind=config.kind,
        units=tally.weights.units,
        clusters=study.scored.clusters if log.cluster else None,
        start=start,
        end=end,
        features=config.columns.features,
        action_counts=log.action_counts,
        propensities=config.propensities,
        whole_distribution=study.knows_design(LOGGER) and config.propensities == "logged",
    )
