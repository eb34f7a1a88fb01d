"""The checks in order: rows and the reward feed, overlap, propensities, leakage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wouldbe.config import Config
from wouldbe.errors import DataError
from wouldbe.kinds.base import Kind
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.logs.expressions import blaming_expressions
from wouldbe.policies.probes import probe_code
from wouldbe.result import Check
from wouldbe.validation.acceptance import with_acceptances
from wouldbe.validation.feed.events import event_findings
from wouldbe.validation.feed.means import with_means_of_events
from wouldbe.validation.feed.ripeness import ripeness_findings
from wouldbe.validation.gx import Document
from wouldbe.validation.independence.search import with_found_clusters
from wouldbe.validation.leakage.candidates import (
    agreement_findings,
    rule_findings,
    training_findings,
)
from wouldbe.validation.leakage.features import feature_findings
from wouldbe.validation.leakage.predictions import prediction_findings
from wouldbe.validation.mediators import possible_mediators, without_mediators
from wouldbe.validation.overlap import Overlap, measure_overlap, overlap_findings
from wouldbe.validation.propensities.audit import Audit, why_no_audit
from wouldbe.validation.repeated import with_single_counts
from wouldbe.validation.rows.literals import literal_findings
from wouldbe.validation.rows.profile import row_findings
from wouldbe.validation.rows.quarantine import quarantine
from wouldbe.validation.rows.selection import reading_findings, selection_findings
from wouldbe.validation.running import refuse_truncated
from wouldbe.validation.silence import with_tracked_counts
from wouldbe.validation.suite import (
    FEED,
    LEAKAGE,
    OVERLAP,
    PROPENSITIES,
    ROWS,
    TRIAL,
    Finding,
    SuiteRun,
)
from wouldbe.validation.trial import Reading, read_trial
from wouldbe.validation.user_suites import run_user_suites

SAMPLE_ROWS, SAMPLE_CELLS = 30_000, 2_000_000  # for the checks of features and candidates


@dataclass(frozen=True)
class Validation:
    log: Log  # the one to go on with: it lacks the quarantined rows
    checks: list[Check]
    kind: Kind  # with all that the log shows of its support
    suite_results: list[Document]  # of Great Expectations; they quote no id or text of the log


class RefusedLogError(DataError):
    """A refusal, with the results of the suites that had run."""

    def __init__(self, checks: Sequence[Check], suite_results: Sequence[Document] = ()) -> None:
        super().__init__(checks)
        self.suite_results = list(suite_results)


def validate(log: Log) -> Validation:
    """Makes every check that needs no model. Raises `RefusedLogError` if one fails."""
    log, runs = validate_rows(log)
    log, more, is_verified = _read(log, runs)
    _refuse_on_failure(runs := [*runs, *more])
    sample = log.sample(_sample_rows(log))
    audit = None if why_no_audit(log.config) else Audit(log, sample)
    try:
        kind, overlap = measure_overlap(log, audit)
    except DataError as error:  # a kind may refuse the log as it reads it
        raise RefusedLogError([*_checks(runs), *error.checks], _results(runs)) from None
    runs.append(OVERLAP.run(overlap_findings(log, overlap)))
    if audit and overlap.draws:
        audit.counted = overlap.draws
    runs.append(propensities := SuiteRun([]) if is_verified else _run_audit(log, audit))
    if not _fails(propensities):  # wrong propensities would show as leakage too
        is_doubted = any(check.blocks_launch for check in propensities.checks)
        runs.append(LEAKAGE.run(_leakage_findings(log, sample, kind, overlap, audit, is_doubted)))
    _refuse_on_failure(runs)
    checks = with_acceptances(log.config, _checks(runs))
    return Validation(log, checks, kind, _results(runs))


def validate_rows(log: Log) -> tuple[Log, list[SuiteRun]]:
    """The first stage. After it the rows, less any in quarantine, can be read as chunks."""
    with blaming_expressions():
        log, quarantined = quarantine(log)
        selection = list(selection_findings(log))
        findings = [*selection, *quarantined, *reading_findings(log), *row_findings(log.mapping)]
        rows = ROWS.run([*findings, *literal_findings(log)])
    # Checks follow the data: decisions are selected, joined to their rewards, and then read.
    selected = sum(check.name in {each.check for each in selection} for check in rows.checks)
    runs = [
        SuiteRun(rows.checks[:selected]),
        FEED.run([*event_findings(log), *ripeness_findings(log)]),
        SuiteRun(rows.checks[selected:], rows.result),
        *run_user_suites(log),
    ]
    _refuse_on_failure(runs)
    return log, runs


def _read(log: Log, runs: Sequence[SuiteRun]) -> Reading:
    """Finds the units that were randomised."""
    try:
        refuse_truncated(log)
        log = with_means_of_events(log)
        if log.config.arms:
            return read_trial(log)
    except DataError as error:
        raise RefusedLogError([*_checks(runs), *error.checks], _results(runs)) from None
    log, findings = with_found_clusters(log)
    shape = log.config.shape
    if shape.unfolds_in_time or (log.cluster and not shape.unit_key):
        log, repeats = with_single_counts(log, "unit" if shape.unit_key else "cluster")
        findings += repeats
    log, changing = without_mediators(log, possible_mediators(log))
    log, silences = with_tracked_counts(log) if _compares_actions(log.config) else (log, [])
    runs = [ROWS.run([*findings, *changing]), TRIAL.run(silences)]
    return Reading(log, runs, is_verified=False)


def _compares_actions(config: Config) -> bool:
    """As an A/B test does, though its shares are logged as propensities."""
    is_drawn = config.shape.is_one_choice and config.propensities == "logged"
    return is_drawn and any(config.policies[name].always for name in config.candidates)


def _run_audit(log: Log, audit: Audit | None) -> SuiteRun:
    if audit:
        return PROPENSITIES.run(audit.findings())
    return SuiteRun([Check(name="audit", status="skipped", message=why_no_audit(log.config) or "")])


def _leakage_findings(
    log: Log, sample: Chunk, kind: Kind, overlap: Overlap, audit: Audit | None, is_doubted: bool
) -> list[Finding]:
    probes = {} if overlap.bad_outputs else probe_code(log.config, sample)
    features = feature_findings(log.config, sample, audit)
    rules = list(rule_findings(log, probes))
    findings = [*features, *rules, *training_findings(log.config, overlap.rows_after_training)]
    findings += prediction_findings(log.config, sample, kind.support)
    is_doubted = is_doubted or any(_leaks(features))
    if audit and log.config.shape.is_drawn_by_row and not (is_doubted or overlap.bad_outputs):
        named = {each.policy for each in _leaks(rules)}
        agreements = agreement_findings(kind, audit.sample)
        findings += [each for each in agreements if each.policy not in named]
    return findings


def _leaks(findings: Sequence[Finding]) -> Iterator[Finding]:
    return (each for each in findings if not LEAKAGE.allows(each.quantities))


def _sample_rows(log: Log) -> int:
    width = 1 + len(log.config.columns.features) + log.config.has_tables * len(log.actions)
    return min(SAMPLE_ROWS, SAMPLE_CELLS // width)


def _refuse_on_failure(runs: Sequence[SuiteRun]) -> None:
    if any(map(_fails, runs)):
        raise RefusedLogError(_checks(runs), _results(runs))


def _fails(run: SuiteRun) -> bool:
    return any(check.status == "fail" for check in run.checks)


def _checks(runs: Sequence[SuiteRun]) -> list[Check]:
    return [check for run in runs for check in run.checks]


def _results(runs: Sequence[SuiteRun]) -> list[Document]:
    return [run.result for run in runs if run.result]
