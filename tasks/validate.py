"""Decides whether the logs are fit to be evaluated."""

from wouldbe import pipeline
from wouldbe.logs import Log
from wouldbe.tasks.stage import stage
from wouldbe.util.progress import logger
from wouldbe.validation import Validation


@stage
def validate(log: Log) -> Validation:
    logger.info("Checking %s rows", f"{log.rows:,}")
    return pipeline.validate(log)
