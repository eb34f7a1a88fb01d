"""One pass over sound rows, before anything is fitted: the logger's reach, and the candidates'."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from wouldbe.errors import DataError
from wouldbe.inference.reducer import merge
from wouldbe.kinds import kind_for
from wouldbe.kinds.base import Kind, Usage
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.choices import BadOutput
from wouldbe.policies.support import Gaps, Support, find_absences
from wouldbe.result import Check
from wouldbe.util.arrays import Floats
from wouldbe.util.progress import with_progress
from wouldbe.util.wording import count, listing, percent
from wouldbe.validation.audit import Audit, days_of, why_no_audit
from wouldbe.validation.candidates import cutoffs, echoes, hindsight, later_rows
from wouldbe.validation.judge import Finding, judge
from wouldbe.validation.leaks import feature_findings

SAMPLE_ROWS, SAMPLE_CELLS = 30_000, 2_000_000  # for the checks of features and candidates
PLENTY = 30  # rows of an action; logs with that many of each share one cached judgement


@dataclass(frozen=True)
class Validation:
    checks: list[Check]
    support: Support
    ranges: dict[str, tuple[float, float]]  # of each outcome, as observed


@dataclass
class _Survey:
    kind: Kind
    usage: Usage = field(default_factory=Usage)
    population: float = 0
    counts: dict[int, Floats] = field(default_factory=dict)  # by day, then action
    is_uniform: bool = True
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    bad_outputs: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    bad_rows: Counter[tuple[str, str]] = field(default_factory=Counter)
    later_rows: dict[str, int] = field(default_factory=dict)  # than each policy's training

    def add(self, chunk: Chunk, usage: Usage | BadOutput) -> None:
        self.population += len(chunk) if chunk.sample_weight is None else chunk.sample_weight.sum()
        for name, values in chunk.outcomes.items():
            low, high = self.ranges.get(name, (np.inf, -np.inf))
            self.ranges[name] = min(low, values.min()), max(high, values.max())
        if actions := len(self.kind.actions):
            self._add_actions(chunk, actions)
        self.later_rows = merge(self.later_rows, later_rows(self.kind, chunk))
        if isinstance(usage, BadOutput):
            self.bad_outputs.setdefault(
                (usage.policy, usage.problem), usage.row_indices[:5].tolist()
            )
            self.bad_rows[usage.policy, usage.problem] += len(usage.row_indices)
        else:
            self.usage += usage

    def _add_actions(self, chunk: Chunk, actions: int) -> None:
        choices = actions if chunk.eligible is None else chunk.eligible.sum(axis=1)
        self.is_uniform &= chunk.propensity is not None and bool(
            np.abs(chunk.propensity * choices - 1).max() < 1e-6
        )
        if chunk.time is not None and chunk.logging is None:
            days, index = days_of(chunk)
            cells = np.bincount(index * actions + chunk.action, minlength=len(days) * actions)
            by_day = dict(zip(days, cells.reshape(-1, actions).astype(float), strict=True))
            self.counts = merge(self.counts, by_day)


def validate(log: Log) -> Validation:
    """Every check that needs no model. Raises `DataError` if the logs must be refused."""
    checks = log.validate()
    support = Support(np.array([not log.action_counts.get(each) for each in log.actions], bool))
    sample = log.sample(_sample_rows(log))
    audit = None if why_no_audit(log.config) else Audit(log, sample)
    survey = _survey(log, support, audit)
    support = replace(support, is_uniform=survey.is_uniform)
    if survey.counts:
        support = replace(support, absences=find_absences(survey.counts))
    if support.absences or (support.is_uniform and support.never.any()):
        survey = _survey(log, support)
    checks = [
        *checks,
        *judge("support", _findings(log, survey)),
        *_trust(log, survey, sample, audit),
    ]
    if any(check.status == "fail" for check in checks):
        raise DataError(checks)
    return Validation(checks, support, survey.ranges)


def describe_gaps(log: Log, gaps: Gaps, population: float) -> str:
    """Such as "'call' (12% of its decisions), on 650 rows such as …"."""
    shares = gaps.by_action.most_common()
    actions = listing(f"'{label}' ({percent(mass / population)})" for label, mass in shares)
    return (
        f"{actions}, on {count(gaps.rows, 'row')} such as {listing(log.locate(gaps.row_indices))}"
    )


def _survey(log: Log, support: Support, audit: Audit | None = None) -> _Survey:
    survey = _Survey(kind_for(log, support))
    chunks = with_progress("Checking support", log.chunks(width=survey.kind.width), log.rows)
    for chunk, usage in survey.kind.each(partial(_with_usage, survey.kind), chunks):
        survey.add(chunk, usage)
        if audit:
            audit.add(chunk)
    return survey


def _with_usage(kind: Kind, chunk: Chunk) -> tuple[Chunk, Usage | BadOutput]:
    try:
        return chunk, kind.usage(chunk)
    except BadOutput as fault:
        return chunk, fault


def _sample_rows(log: Log) -> int:
    columns = log.config.columns
    tables = columns.logging_probs, columns.eligible, columns.predictions, columns.truth
    has_table = any(tables) or any(policy.probs for policy in log.config.policies.values())
    width = 1 + len(columns.features) + has_table * len(log.actions)
    return min(SAMPLE_ROWS, SAMPLE_CELLS // width)


def _trust(log: Log, survey: _Survey, sample: Chunk, audit: Audit | None) -> list[Check]:
    """The audit, then the leaks. Wrong propensities would show as leaks too, so they come first."""
    config = log.config
    if audit:
        checks = judge("audit", audit.findings())
    else:
        checks = [Check(name="audit", status="skipped", message=why_no_audit(config) or "")]
    if any(check.status == "fail" for check in checks):
        return checks
    rules = list(hindsight(config, log.columns))
    features = feature_findings(config, sample, audit)
    leaks = [*features, *rules, *cutoffs(config, survey.later_rows)]
    is_doubted = any(c.blocks_launch for c in checks) or any(f.statistic for f in features)
    if audit and config.kind != "slates" and not (is_doubted or survey.bad_outputs):
        named = {rule.policy for rule in rules if rule.statistic}
        leaks += [each for each in echoes(survey.kind, audit.sample) if each.policy not in named]
    return [*checks, *judge("leaks", leaks)]


def _findings(log: Log, survey: _Survey) -> list[Finding]:
    findings = [
        Finding(
            "policy_outputs",
            survey.bad_rows[policy, problem],
            f"The code of policy '{policy}' {problem} on "
            f"{count(survey.bad_rows[policy, problem], 'row')}: {listing(log.locate(rows))}. "
            "Return one action a row, or probabilities that sum to 1.",
            policy=policy,
        )
        for (policy, problem), rows in survey.bad_outputs.items()
    ]
    for check, by_policy, fault, fine in (
        ("support", survey.usage.gaps, "the logger could not", "The logger could take"),
        ("eligibility", survey.usage.forbidden, "are not allowed", "The rows allow"),
    ):
        findings += [
            Finding(
                check,
                gaps.by_action.total() / survey.population,
                f"Policy '{policy}' takes actions that {fault}: "
                f"{describe_gaps(log, gaps, survey.population)}."
                if gaps.rows
                else "",
                f"{fine} every action that the candidates choose.",
                policy,
            )
            for policy, gaps in by_policy.items()
        ]
    if log.actions:
        counts = sorted((log.action_counts.get(each, 0), each) for each in log.actions)
        rarest = listing(f"'{label}' ({count(rows, 'row')})" for rows, label in counts[:3])
        message = f"The log holds {count(len(counts), 'action')}; the rarest: {rarest}."
        fault = f"{message} So few rows say little of a candidate that favours them."
        findings.append(Finding("action_counts", min(counts[0][0], PLENTY), fault, message))
    return findings
