"""Finds what a policy's code depends on, by running it again on altered rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from wouldbe.config import Config
from wouldbe.errors import ConfigError
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.code import run_code
from wouldbe.util.arrays import Bools, Ints

PROBED_ROWS = 5_000
ROUNDING = 1e-4  # single-precision models round differently in batches of different sizes
FLIPPED_TIES = 0.01  # the share of a batch's choices that such rounding may change


class Probe:
    """A `python` or `mlflow` policy, and what it returns for a sample of the log."""

    def __init__(self, config: Config, name: str, sample: Chunk) -> None:
        self._config, self._name, self._rows = config, name, sample.subsample(PROBED_ROWS)
        self._output = self._run(self._rows)

    def require_independence(self) -> None:
        """Refuses code whose choice for a row depends on chance, or on the rest of its batch."""
        key = f"policies.{self._name}"
        if self._changes(self._rows, self._output).mean() > FLIPPED_TIES:
            raise ConfigError(
                f"{key}: its code chooses differently each time that it is given the same rows. "
                "For a policy that draws at random, return the probabilities or use `epsilon`."
            )
        for batch in self._batches():
            changes = self._changes(self._rows.take(batch), self._output.iloc[batch])
            if changes.mean() > FLIPPED_TIES:
                raise ConfigError(
                    f"{key}: its choice for a row depends on which other rows it is given, as "
                    "with a quantile, a rank, a mean or a random draw. The log is passed in "
                    "batches, so another policy would be judged. Fix such numbers in the code, "
                    "return probabilities in place of draws, or give the choices as a `column`."
                )

    def columns_used(self, columns: Iterable[str]) -> Iterator[str]:
        """Those that move a choice. In an episode or slate, only the last row's are altered."""
        rows, frame = self._rows, self._rows.frame
        assert frame is not None
        source = np.arange(len(rows))
        last = source if rows.unit is None else np.flatnonzero(np.diff(rows.unit, append=-1))
        source[last] = np.random.default_rng(self._config.seed).permutation(last)
        for column in columns:
            shuffled = frame.assign(**{column: frame[column].array.take(source)})
            if self._changes(replace(rows, frame=shuffled), self._output).any():
                yield column

    def _batches(self) -> Iterator[Ints]:
        """Whole clusters, as unlike the sample as can be: sorted by their output, and alone."""
        rows = self._rows
        cluster = np.arange(len(rows)) if rows.cluster is None else rows.cluster
        rank = pd.factorize(self._output.iloc[:, 0], sort=True)[0]
        rank = np.bincount(cluster, rank) / np.bincount(cluster)
        middle, order = np.median(rank), np.argsort(rank)
        is_low = rank <= middle if middle < rank.max() else rank < middle
        alone = (cluster == each for each in order[[0, len(order) // 2, -1]])
        batches = is_low[cluster], ~is_low[cluster], *alone
        return (np.flatnonzero(batch) for batch in batches if batch.any())

    def _run(self, rows: Chunk) -> pd.DataFrame:
        output = run_code(self._name, self._config, rows)
        return pd.DataFrame(output).reset_index(drop=True).astype(object).infer_objects()

    def _changes(self, rows: Chunk, before: pd.DataFrame) -> Bools:
        try:
            after = self._run(rows)
        except ConfigError:  # failing on rows that it will never meet shows no dependence
            return np.zeros(len(rows), bool)
        # A table of probabilities may leave out the actions that a batch does not need.
        before, after = before.reset_index(drop=True).align(after, axis=1, fill_value=0)
        return np.asarray(np.any([_differ(before[each], after[each]) for each in before], axis=0))


def probe_code(config: Config, sample: Chunk) -> dict[str, Probe]:
    """Raises `ConfigError` for a policy that cannot be judged a batch at a time."""
    names = (name for name, policy in config.policies.items() if policy.python or policy.mlflow)
    probes = {name: Probe(config, name, sample) for name in names}
    for probe in probes.values():
        probe.require_independence()
    return probes


def _differ(before: pd.Series, after: pd.Series) -> Bools:
    if pd.api.types.is_numeric_dtype(before) and pd.api.types.is_numeric_dtype(after):
        one, other = before.to_numpy(float), after.to_numpy(float)
        return np.asarray(~np.isclose(one, other, ROUNDING, ROUNDING * np.abs(one).mean()))
    return np.asarray(before.astype(str) != after.astype(str))
