"""Whether a loss, of rows or of rewards, falls unevenly on the actions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from wouldbe.logs import Log

LEVEL = 0.001
QUARTERS = [f"the {each} quarter of actions" for each in ("lowest", "second", "third", "highest")]


class Gap(NamedTuple):
    action: int
    own: float  # the share that this action loses
    others: float

    @property
    def size(self) -> float:
        return abs(self.own - self.others)


def by_action(log: Log, query: str, **values: Any) -> pd.DataFrame:
    """Runs a query on the view `action_weights`, which allows for who was given each action."""
    mapping, propensity = log.mapping, "null::double"
    if "propensity" in mapping:
        propensity = "propensity"
    elif "logging" in mapping.tables:
        propensity = f"({mapping.tables['logging'].at_action})"
    mapping.log.database.run("action_weights", mapping=mapping, propensity=propensity)
    frame: pd.DataFrame = mapping.log.database.table(query, **values).to_pandas()
    return frame


def action_name(log: Log, action: int) -> str:
    return repr(log.actions[action]) if log.actions else QUARTERS[action]


def uneven_losses(sums: pd.DataFrame, level: float = LEVEL) -> list[Gap]:
    """The actions whose weighted mean loss differs from the others' beyond chance, widest first.

    `sums` holds by action Σ w, Σ w², Σ w x and Σ w x², for losses x of about 0 to 1. Where w may
    depend on x, it also holds `error_squares`, Σ w² (x − the mean of all)².
    """
    if len(sums) < 2:
        return []
    total = sums.sum()
    rest, mean = total - sums, total["weighted"] / total["weight"]
    own, others = (each["weighted"] / each["weight"] for each in (sums, rest))
    shares = sum(each["weight_squares"] / each["weight"] ** 2 for each in (sums, rest))
    spread = total["weighted_squares"] / total["weight"] - mean**2
    variance = max(spread, total.get("error_squares", 0) / total["weight_squares"]) * shares
    # Half a row is taken off, since one or two losses among few rows are far from normal.
    excess = (own - others).abs() - shares / 2
    is_real = excess > -ndtri(level / (2 * len(sums))) * np.sqrt(variance)
    gaps = map(Gap, sums["action"][is_real], own[is_real], others[is_real])
    return sorted(gaps, key=lambda gap: (-round(gap.size, 9), -gap.own))
