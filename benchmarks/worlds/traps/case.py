"""An ordinary log that invites a wrong verdict, with the truth about its policy `candidate`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-05-04")


class Case(NamedTuple):
    log: pd.DataFrame
    config: dict[str, Any]
    # The true improvement in the primary metric: `launch` is wrong unless it is above 0, and
    # `reject` is wrong if it is.
    improvement: float
    should_launch: bool = False  # whether the log is sound and large enough to show that
    # Whether a result is wrong in something other than that verdict.
    misleads: Callable[[Any], bool] | None = None


def without_time(world):
    """The same world, with a config that leaves the log's time unmapped."""

    def unmapped(seed, folder):
        case = world(seed, folder)
        del case.config["columns"]["time"]
        return case

    return unmapped


def two_actions(candidate, baseline, cluster):
    columns = {"action": "action", "propensity": "p", "time": "at"}
    return {
        "columns": columns | ({"cluster": cluster} if cluster else {}),
        "metrics": {"reward": {"column": "reward"}},
        "policies": {"candidate": {"always": candidate}, "current": {"always": baseline}},
        "baseline": "current",
        "estimators": ["dr"],
    }


def times(days):
    return START + pd.to_timedelta(np.round(86_400 * days), unit="s")


def as_trial(config, total):
    """One from `two_actions`, with even shares in place of propensities."""
    del config["columns"]["propensity"]
    config["metrics"]["reward"]["total"] = total
    return config | {"arms": "equal"}
