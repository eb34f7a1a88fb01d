"""Fixes what the run is about: the snapshot, its rows, and the versions of its models."""

from collections.abc import Mapping
from datetime import datetime

from wouldbe.config import Config
from wouldbe.decision.questions import looks_by_candidate
from wouldbe.logs import Log, store
from wouldbe.policies.registry import resolve_models, with_models, with_registrations
from wouldbe.runs.looks import past_of_run
from wouldbe.runs.runs import Run
from wouldbe.tasks.stage import retried_stage, stage
from wouldbe.util.progress import logger


@stage
def resolve_config(run: Run, config: Config, known_models: Mapping[str, str]) -> Config:
    run.record.models = resolve_models(config, known_models)
    resolved = with_models(config, run.record.models)
    run.write_settings(resolved)
    past = past_of_run(run) if run.record.models else ()
    return with_registrations(resolved, looks_by_candidate(config, past))


@retried_stage(OSError)
def ingest(run: Run, config: Config) -> str:
    logger.info("Reading the logs")
    return store.ingest(config, run.home)


@stage
def prepare(run: Run, config: Config, snapshot: str, as_of: datetime | None) -> Log:
    """Selects the snapshot's rows and joins their rewards. The caller closes the log."""
    return store.open_snapshot(config, run.home, snapshot, as_of)
