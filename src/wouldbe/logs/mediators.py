"""Features that may follow from a cluster's draw, and what the models see in their place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wouldbe.logs.chunk import Chunk


class Mediators(NamedTuple):
    names: list[str]
    is_timed: bool  # whether the log shows which row of a cluster came first

    def held(self, chunk: Chunk) -> Chunk:
        """Each keeps the value of its cluster's first row or, without times, is a gap."""
        values = chunk.features[self.names]
        if not self.is_timed:
            values = values[:0].reindex(values.index)
        elif chunk.cluster is not None and chunk.time is not None:  # totals have first rows only
            starts = np.searchsorted(chunk.cluster, chunk.cluster)
            first = np.lexsort((chunk.time, chunk.cluster))[starts]
            values = values.take(first).set_axis(values.index)
        return replace(chunk, held=values)

    def hidden(self, chunk: Chunk) -> Chunk:
        """With gaps in their place, for policies too."""
        return replace(chunk, features=self._replace(is_timed=False).held(chunk).covariates)
