"""Fixes what the run is about: the snapshot, and the versions of its models."""

from collections.abc import Mapping

import yaml

from wouldbe.config import Config
from wouldbe.logs import store
from wouldbe.runs.home import write_whole
from wouldbe.runs.runs import Run
from wouldbe.tasks.stage import stage
from wouldbe.tracking.registry import resolve_models, with_models
from wouldbe.util.progress import logger


@stage
def resolve_config(run: Run, config: Config, known_models: Mapping[str, str]) -> Config:
    run.record.models = resolve_models(config, known_models)
    resolved = with_models(config, run.record.models)
    document = resolved.model_dump(mode="json", exclude_none=True)
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    write_whole(run.folder / "config.yaml", text)
    return resolved


@stage
def ingest(run: Run, config: Config) -> str:
    logger.info("Reading the logs")
    return store.ingest(config, run.home)
