"""The stages in order. The Prefect flow runs these same functions, each as a task."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from wouldbe.config import Config, load_config
from wouldbe.decision import decide
from wouldbe.errors import revealing
from wouldbe.evidence import estimate
from wouldbe.fitting import fit
from wouldbe.logs import open_log
from wouldbe.result import Result
from wouldbe.scoring import score
from wouldbe.util.scratch import Scratch
from wouldbe.validation import validate

__all__ = ["decide", "estimate", "evaluate", "fit", "score", "validate"]


def evaluate(
    logs: pd.DataFrame | str | os.PathLike[str] | None,
    config: Config | Mapping[str, Any] | str | os.PathLike[str],
) -> Result:
    """Evaluates the config's policies on the logs, without Prefect or MLflow, leaving no files.

    Raises `ConfigError` if the config is wrong, and `DataError` if the logs are refused.
    """
    with (
        revealing(),
        open_log(logs, load_config(config)) as opened,
        Scratch() as scratch,
    ):
        validation = validate(opened)
        log, fitted = validation.log, fit(validation.log, validation)
        return decide(estimate(log, fitted, [score(log, fitted, scratch)])).revealed()
