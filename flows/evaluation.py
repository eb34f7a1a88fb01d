"""The flow: from a config to a verdict in MLflow."""

from datetime import datetime

from prefect import flow, runtime
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler

from wouldbe.config import Config
from wouldbe.errors import DataError
from wouldbe.flows.workers import workers_for
from wouldbe.logs.store import open_snapshot
from wouldbe.result import Result
from wouldbe.runs.home import find_home
from wouldbe.runs.looks import questions_of, run_to_repeat
from wouldbe.runs.request import parse_as_of, requested_config
from wouldbe.runs.runs import Run, read_records, snapshots_lock, start_run
from wouldbe.tasks.estimate import decide, estimate
from wouldbe.tasks.fit import fit
from wouldbe.tasks.ingest import ingest, resolve_config
from wouldbe.tasks.report import add_history, report
from wouldbe.tasks.stage import sealed
from wouldbe.tasks.track import notify, recover, summarize, track
from wouldbe.tasks.validate import validate
from wouldbe.tracking.store import models_from
from wouldbe.util.messages import progress_to
from wouldbe.util.redaction import describe


class IncompleteRunError(Exception):
    """The logs were refused, or MLflow was out of reach. The run is kept all the same."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return self.run.record.error or "The result is kept, but was not delivered to MLflow."


@flow(name="wouldbe", persist_result=False)
def evaluation(
    config: str = "wouldbe.yaml",
    logs: str | None = None,
    snapshot: str | None = None,
    as_of: str | None = None,
) -> Run:
    """Evaluates a config's candidates on its logs.

    Args:
        config: The path of the YAML config.
        logs: Replaces the config's logs.
        snapshot: Rerun on this stored snapshot, or repeat the run with this id.
        as_of: Evaluate the log as it stood then, such as 2026-03-01.
    """
    settings = requested_config(config, logs, snapshot, as_of)
    home = find_home(settings.folder)
    with progress_to(_prefect_log()):
        recover(home, settings)
        with start_run(home, settings.name, runtime.flow_run.id) as run:
            try:
                _evaluate_or_refuse(run, settings, snapshot, parse_as_of(as_of))
            except BaseException as error:
                run.abandon("failed", describe(error))
                raise
            finally:
                track(run)
                notify(run, settings)
                summarize(run)
    if run.record.status == "refused" or not run.record.delivered:
        raise IncompleteRunError(run)
    return run


def _prefect_log() -> APILogHandler:
    handler = APILogHandler()
    handler.addFilter(lambda _: FlowRunContext.get() is not None)  # other threads have no run
    return handler


def _evaluate_or_refuse(
    run: Run, config: Config, snapshot: str | None, as_of: datetime | None
) -> None:
    past = run_to_repeat(read_records(run.home, config.name), snapshot) if snapshot else None
    if past:
        snapshot, as_of = past.snapshot, as_of or past.as_of
    try:
        with models_from(run.home, config):
            resolved = resolve_config(run, config, past.models if past else {})
            _evaluate(run, resolved, questions_of(config), snapshot, as_of)
    except DataError as error:
        report(run, Result(name=config.name, checks=error.checks), {})


def _evaluate(
    run: Run, config: Config, questions: list[str], stored: str | None, as_of: datetime | None
) -> None:
    record = run.record
    with snapshots_lock(run.home):
        record.snapshot = stored or ingest(run, config)
        run.save()
    with open_snapshot(config, run.home, record.snapshot, as_of) as log:
        record.as_of, record.fingerprint = log.as_of, log.fingerprint
        validation = validate(log)
        with workers_for(config, run) as workers:
            fitted = fit(log, validation, workers.map_folds if workers.cluster else map)
            scored = workers.score(log, fitted)
        evidence = estimate(run, questions, log, fitted, scored)
        result = decide(sealed(evidence))
        result = add_history(run, config, sealed(result), repeat=stored is not None)
    report(run, sealed(result), fitted.learned)
