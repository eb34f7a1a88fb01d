"""A small log, its config, and ways to look at what was read."""

import numpy as np
import pandas as pd
import pytest

from wouldbe import DataError
from wouldbe.config import Config
from wouldbe.errors import revealing
from wouldbe.logs import open_log
from wouldbe.util.private import reveal
from wouldbe.validation.stages import validate_rows

ACTIONS = ["call", "email", "none"]
START = pd.Timestamp("2025-03-10")


def make_log(rows=60, seed=0, days=10):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "at": START + pd.to_timedelta(np.arange(rows) * days * 86_400 // rows, "s"),
            "risk": rng.random(rows).round(4),
            "plan": rng.choice(["pro", "free"], rows),
            "action": rng.choice(ACTIONS, rows),
            "propensity": 0.25,
            "reward": rng.normal(size=rows).round(3),
        }
    )


def make_config(columns=None, **keys):
    mapped = {"action": "action", "propensity": "propensity", "features": ["risk", "plan"]}
    return Config.model_validate(
        {
            "columns": mapped | (columns or {}),
            "metrics": {"value": {"column": "reward"}},
            "policies": {"random": {"uniform": True}},
            **keys,
        }
    )


def rows_of(log):
    """Everything the statistics would see, as one frame."""
    log, _ = validate_rows(log)
    return pd.concat([_frame(chunk, log) for chunk in log.chunks()], ignore_index=True)


def _frame(chunk, log):
    fields = ("split_hash", "propensity", "time", "unit", "step", "truncated")
    return chunk.features.assign(
        action=np.array(log.actions)[chunk.action],
        **chunk.outcomes,
        **{name: value for name in fields if (value := getattr(chunk, name)) is not None},
    )


def read(source, config=None, as_of=None):
    with revealing(), open_log(source, config or make_config(), as_of) as log:
        return rows_of(log)


def first_chunk(source, config):
    with revealing(), open_log(source, config) as log:
        return next(validate_rows(log)[0].chunks())


def row_checks(log):
    """The checks of the rows and the feed, as the log's owner reads them."""
    checks = [check for run in validate_rows(log)[1] for check in run.checks]
    return [check.model_copy(update={"message": reveal(check.message)}) for check in checks]


def checks_of(source, config, as_of=None):
    """The checks that did not pass, by name."""
    with revealing(), open_log(source, config, as_of) as log:
        return {check.name: check for check in row_checks(log) if check.status != "pass"}


def refusal(source, config=None, as_of=None):
    with pytest.raises(DataError) as caught:
        read(source, config, as_of)
    return str(caught.value)
