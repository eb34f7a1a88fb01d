"""An estimate with all that widens its interval."""

from dataclasses import dataclass, replace

import numpy as np

from wouldbe.inference.intervals import Interval, interval
from wouldbe.inference.reducer import Measurement


@dataclass(frozen=True)
class Uncertain:
    point: Measurement
    least: Measurement  # if the unsupported share earned the worst it could
    most: Measurement
    unseen_variance: float = 0.0
    below: float = 0.0  # room for mass that the log does not account for
    above: float = 0.0
    no_point: str | None = None  # why only bounds can be given
    no_interval: str | None = None
    grain: float = 0.0  # what one more rare event could move it by

    @classmethod
    def plain(cls, point: Measurement) -> "Uncertain":
        return cls(point, point, point)

    def interval(self, tail: float) -> Interval:
        if self.no_interval:
            return Interval(np.nan, np.nan)
        ends = {self.least, self.most} if self.no_point else {self.least, self.point, self.most}
        found = (interval(end, tail, self.unseen_variance, self.grain) for end in ends)
        lows, highs = zip(*found, strict=True)
        return Interval(float(np.min(lows)) - self.below, float(np.max(highs)) + self.above)

    def around(self, other: Measurement) -> "Uncertain":
        """Another estimator of the same quantity, with the same allowances."""
        below = self.below + max(self.point.value - self.least.value, 0)
        above = self.above + max(self.most.value - self.point.value, 0)
        return replace(self, point=other, least=other, most=other, below=below, above=above)
