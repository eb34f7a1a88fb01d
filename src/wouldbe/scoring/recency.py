"""How far each policy lies from the logger, before and after a moment of the log."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from wouldbe.config import Config
from wouldbe.inference.steps import logarithm, sums_by
from wouldbe.kinds.scored import ScoredChunk

LOG_FAR = 100.0  # a long episode's weight can be beyond a float's range


class Recency(NamedTuple):
    # By policy: the mean of (weight - 1)² up to the moment, and after it. None if no unit is there.
    distances: dict[str, Sequence[float | None]]
    has_times_of_day: bool  # false for a log of bare dates, or one without times


def recency(
    config: Config, parts: Iterable[Callable[[], ScoredChunk]], moment: datetime | None
) -> Recency:
    """Without a moment, or without times, every unit counts as later."""
    squares = {name: np.zeros(2) for name in config.policies}
    units = {name: np.zeros(2) for name in config.policies}
    has_times_of_day = False
    for load in parts:
        chunk = load()
        is_later = np.ones(len(chunk.row_index), np.int64)
        if chunk.time is not None:
            has_times_of_day |= bool((chunk.time != chunk.time.astype("datetime64[D]")).any())
            if moment:
                is_later *= chunk.time > np.datetime64(moment.astimezone(UTC).replace(tzinfo=None))
        for name in config.policies:
            scaled, side, _, log_scale = chunk[name, config.primary].unit_weights(is_later, None)
            weight = np.exp(np.minimum(logarithm(scaled) + log_scale, LOG_FAR))
            squares[name] += sums_by(side, (weight - 1) ** 2, 2)
            units[name] += np.bincount(side, minlength=2)
    distances: dict[str, Sequence[float | None]] = {
        name: [float(s / n) if n else None for s, n in zip(squares[name], units[name], strict=True)]
        for name in config.policies
    }
    return Recency(distances, has_times_of_day)
