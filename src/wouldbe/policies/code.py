"""Runs the policies that are code: Python functions and MLflow models."""

from typing import Any

import numpy as np
import pandas as pd

from wouldbe.config import Config
from wouldbe.config.user_code import load_object
from wouldbe.errors import ConfigError
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.registry import load_model
from wouldbe.util.private import private


def run_code(name: str, config: Config, chunk: Chunk) -> Any:
    """What a `python` or `mlflow` policy returns for the chunk, in the chunk's row order."""
    policy, key = config.policies[name], f"policies.{name}"
    choose = (
        load_object(policy.python, config.folder, key)
        if policy.python
        else load_model(str(policy.mlflow))
    )
    assert chunk.frame is not None
    try:
        output = choose(chunk.frame.copy(deep=False))
    except Exception as error:
        cause = type(error).__name__ + private(f": {error}", ".")  # it may quote whole rows
        raise ConfigError(f"{key}: its code raised {cause}") from error
    if np.ndim(output) == 0 or len(output) != len(chunk):
        found = f"{len(output):,} results" if np.ndim(output) else f"a {type(output).__name__}"
        message = f"its code returned {found} for {len(chunk):,} rows. Return one a row."
        raise ConfigError(f"{key}: {message}")
    is_labelled = isinstance(output, pd.Series | pd.DataFrame)
    if is_labelled and output.index.sort_values().equals(chunk.frame.index):
        return output.loc[chunk.frame.index]  # the code may have sorted or grouped the rows
    return output
