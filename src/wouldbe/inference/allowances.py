"""What widens an interval beyond the sandwich's, as pure functions of plain data."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wouldbe.inference.floor import NoiseSums
from wouldbe.inference.intervals import Interval, interval
from wouldbe.inference.reducer import Measurement

BEYOND_NOISE = 3.5  # standard errors
# Low on purpose. A small ESS shows that the large weights were drawn, so withholding at a higher
# one would keep just the intervals most likely to miss.
MIN_ESS_FOR_INTERVAL = 5


@dataclass(frozen=True)
class Caveat:
    """What a kind of log knows against one estimator's interval."""

    no_interval: str | None = None
    added_variance: float = 0.0  # as a share of the sandwich's
    has_undrawn_paths: bool = False  # whether that variance is for heavy paths that went undrawn
    unsupported_positions: int = 0  # the rewards that unsupported mass may stand for
    is_biased: bool = False  # if so, its interval takes in the headline's


class Overlap(NamedTuple):
    """What one policy's weights show of the mass that the log lacks, for one metric."""

    unsupported: float
    shortfall: Measurement  # one less the mean weight and the unsupported share
    possibly_unsupported: float  # for a policy known only on the logged action
    excused: float | None  # standard errors of shortfall put down to chance; None: all of it
    unit_variance: float  # of one unit's outcome
    residual_variance: float
    metric_range: tuple[float, float]
    credited: float | None  # what the estimate gives to missing mass; None for a ratio

    @property
    def z(self) -> float:
        return self.shortfall.value / max(self.shortfall.se, 1e-9)


@dataclass(frozen=True)
class Uncertain:
    """An estimate with all that its interval is made from."""

    point: Measurement
    least: Measurement  # if the unsupported share earned the worst it could
    most: Measurement
    unseen_variance: float = 0.0
    below: float = 0.0  # room for mass that the log does not account for
    above: float = 0.0
    no_point: str | None = None  # why only bounds can be given
    no_interval: str | None = None
    grain: float = 0.0  # what one more rare event could move it by
    covers: "Uncertain | None" = None  # another estimate, whose interval this one's takes in

    @classmethod
    def plain(cls, point: Measurement) -> "Uncertain":
        return cls(point, point, point)

    def interval(self, tail: float) -> Interval:
        if self.no_interval:
            return Interval(np.nan, np.nan)
        ends = {self.least, self.most} if self.no_point else {self.least, self.point, self.most}
        found = (interval(end, tail, self.unseen_variance, self.grain) for end in ends)
        lows, highs = zip(*found, strict=True)
        low, high = float(np.min(lows)) - self.below, float(np.max(highs)) + self.above
        other = self.covers.interval(tail) if self.covers else Interval(low, high)
        return Interval(min(low, other.low), max(high, other.high))

    def around(self, other: Measurement, is_biased: bool = False) -> "Uncertain":
        """Another estimator of the same quantity, with the same allowances."""
        below = self.below + max(self.point.value - self.least.value, 0)
        above = self.above + max(self.most.value - self.point.value, 0)
        own = replace(self, point=other, least=other, most=other, below=below, above=above)
        return replace(own, covers=self) if is_biased else own

    def over(
        self, size: float, least: Measurement, point: Measurement, most: Measurement
    ) -> "Uncertain":
        """The same allowances, for this quantity divided by another of that size."""
        scaled = self.unseen_variance / size**2, self.below / size, self.above / size
        return Uncertain(
            point, least, most, *scaled, self.no_point, self.no_interval, self.grain / size
        )

    def with_allowances_of(self, one: "Uncertain", less: "Uncertain") -> "Uncertain":
        """For the difference of two estimates."""
        return replace(
            self,
            unseen_variance=one.unseen_variance + less.unseen_variance,
            grain=max(one.grain, less.grain),
            below=one.below + less.above,
            above=one.above + less.below,
        )

    def with_noise(
        self, noise: NoiseSums, per: tuple[NoiseSums, float, float] | None
    ) -> "Uncertain":
        """`per` is a ratio's denominator's noise, the ratio, and the denominator."""
        unseen, grain = noise.unseen_variance, noise.grain
        if per:
            below, ratio, size = per[0], abs(per[1]), abs(per[2]) or np.nan
            unseen = (unseen + ratio**2 * below.unseen_variance) / size**2
            grain = max(grain, ratio * below.grain) / size
        return replace(self, unseen_variance=unseen, grain=grain)

    def with_caveat(self, caveat: Caveat) -> "Uncertain":
        added = self.point.se**2 * caveat.added_variance if caveat.added_variance else 0
        reason = self.no_interval or caveat.no_interval
        return replace(self, unseen_variance=self.unseen_variance + added, no_interval=reason)

    def with_overlap(
        self, overlap: Overlap, caveat: Caveat, subtracted: bool = False
    ) -> "Uncertain":
        """Allows for mass that the weights lack.

        A shortfall that may be chance adds the variance of a typical residual. One that is beyond
        chance may hide any reward in the metric's range.
        """
        (low, high), shortfall, z = overlap.metric_range, overlap.shortfall.value, overlap.z
        unseen, below = 0.0, overlap.unsupported * caveat.unsupported_positions * (high - low)
        above = below
        if caveat.has_undrawn_paths:
            scale = 4 if z > BEYOND_NOISE else min(caveat.added_variance, 1)
            unseen += scale * max(shortfall, 0) ** 2 * overlap.unit_variance
        if overlap.excused is not None:
            suspect = shortfall * (1 - overlap.excused / z) if z > max(overlap.excused, 1) else 0
            unseen += suspect**2 * overlap.residual_variance if suspect else 0
            missing = max(overlap.possibly_unsupported, shortfall if z >= BEYOND_NOISE else 0)
            if missing and overlap.credited is not None:
                room = max(overlap.credited - low, 0), max(high - overlap.credited, 0)
                below, above = (
                    below + missing * room[subtracted],
                    above + missing * room[not subtracted],
                )
        unseen += self.unseen_variance
        wider = replace(
            self, unseen_variance=unseen, below=self.below + below, above=self.above + above
        )
        return wider.with_caveat(caveat)
