"""Decides whether the logs are fit to be evaluated."""

import json
from typing import Any

from wouldbe import pipeline
from wouldbe.logs import Log
from wouldbe.runs.home import write_whole
from wouldbe.runs.runs import Run
from wouldbe.tasks.stage import stage
from wouldbe.util.progress import logger
from wouldbe.validation import RefusedLogError, Validation


@stage
def validate(run: Run, log: Log) -> Validation:
    logger.info("Checking %s rows", f"{log.rows:,}")
    try:
        validation = pipeline.validate(log)
    except RefusedLogError as refusal:
        _keep(run, refusal.suite_results)
        raise
    _keep(run, validation.suite_results)
    return validation


def _keep(run: Run, suite_results: list[dict[str, Any]]) -> None:
    write_whole(run.folder / "expectations.json", json.dumps(suite_results, indent=1))
