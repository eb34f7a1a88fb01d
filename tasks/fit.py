"""Cross-fits the models."""

from collections.abc import Callable
from typing import Any

from wouldbe import pipeline
from wouldbe.scoring.fitting import Fitted
from wouldbe.tasks.stage import stage
from wouldbe.util.progress import logger
from wouldbe.validation import Validation


@stage
def fit(validation: Validation, map_folds: Callable[..., Any]) -> Fitted:
    logger.info("Fitting models")
    return pipeline.fit(validation.log, validation.kind, map_folds=map_folds)


@stage
def fit_fold(work: Callable[[], Any]) -> Any:
    return work()
