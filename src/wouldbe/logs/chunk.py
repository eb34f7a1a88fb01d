"""A run of log rows as arrays: all that the statistics ever see of a log."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wouldbe.util.arrays import Bools, Floats, Ints, day_of, renumber


@dataclass(frozen=True)
class Chunk:
    """Whole clusters, each in one piece; within them whole episodes or slates, in step order.

    A field is None where the config does not map its column. Tables are rows by actions.
    """

    row_index: Ints  # in the whole log; `Log.locate` turns it into file and row
    split_hash: Floats  # in [0, 1): seeded and stable, of the cluster, else unit, id or row index
    action: NDArray[Any]  # index into `Log.actions`; the number itself for a continuous action
    outcomes: dict[str, Floats]  # by the names in `Config.outcomes`, before costs
    features: pd.DataFrame  # float64 with NaN for gaps, or categorical with the log's categories
    propensity: Floats | None = None  # from `propensity`, else `logging_probs`, else `density`
    marginal_propensity: Floats | None = None
    logging: Floats | None = None  # table
    eligible: Bools | None = None  # table
    predictions: Floats | None = None  # table
    truth: Floats | None = None  # table
    sample_weight: Floats | None = None
    time: NDArray[np.datetime64] | None = None  # UTC
    cluster: Ints | None = None  # 0, 1, … in this chunk; the unit where none is declared
    unit: Ints | None = None  # 0, 1, … in this chunk: the episode or slate
    step: Ints | None = None  # from 0 in each unit: the step or position
    truncated: Bools | None = None  # true on every row of an episode that the log's end cut off
    segments: dict[str, pd.Categorical] = field(default_factory=dict)  # gaps are a category
    # By policy. `sql` and `column`: a categorical of labels (numbers for a continuous action);
    # `probs`: a table; `prob`: one number a row.
    choices: dict[str, Any] = field(default_factory=dict)
    marginal_choices: dict[str, Floats] = field(default_factory=dict)  # `marginal_prob`
    frame: pd.DataFrame | None = None  # the user's own columns, only if a policy is code
    # For each of those that holds local times with many offsets, the same times in UTC.
    utc_times: dict[str, NDArray[np.datetime64]] = field(default_factory=dict)
    held: pd.DataFrame | None = None  # stands in for the features that may follow from the action

    def __len__(self) -> int:
        return len(self.row_index)

    @property
    def covariates(self) -> pd.DataFrame:
        """The features as a model may adjust for them. A policy reads them as they were logged."""
        return self.features if self.held is None else self.features.assign(**self.held)

    @property
    def day(self) -> Ints:
        """Days since 1970, in UTC. A log without times is all one day."""
        if self.time is None:
            return np.zeros(len(self), np.int64)
        return day_of(self.time)

    @property
    def steps(self) -> Ints:
        """`step`, in a log that must have it: one of episodes or slates."""
        assert self.step is not None
        return self.step

    @property
    def propensities(self) -> Floats:
        """`propensity`, in a log that must have it."""
        assert self.propensity is not None
        return self.propensity

    @property
    def counts(self) -> Floats:
        """The number of decisions that each row stands for."""
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    def subsample(self, rows: int) -> "Chunk":
        """A sample of about so many rows, in whole clusters."""
        if len(self) <= rows:
            return self
        return self.take(
            np.flatnonzero(self.split_hash <= np.partition(self.split_hash, rows)[rows])
        )

    def take(self, rows: Ints) -> "Chunk":
        """Some whole clusters, in the same order."""
        taken = {each.name: _take(getattr(self, each.name), rows) for each in fields(self)}
        for key in ("cluster", "unit"):
            taken[key] = renumber(taken[key])
        return Chunk(**taken)


def _take(values: Any, rows: Ints) -> Any:
    if isinstance(values, dict):
        return {name: _take(each, rows) for name, each in values.items()}
    if isinstance(values, pd.DataFrame):
        return values.take(rows).reset_index(drop=True)
    return None if values is None else values[rows]
