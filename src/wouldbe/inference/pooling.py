"""Gains that were measured on separate rows, kept as plain numbers and then averaged.

Where the parts share clusters, each also keeps its influence summed in buckets of clusters, by a
hash of their keys. Buckets are independent, so their sums show how the parts move together.
"""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from wouldbe.inference.groups import GroupSums
from wouldbe.inference.intervals import Allowance
from wouldbe.inference.reducer import Measurement
from wouldbe.inference.uncertain import End, Uncertain
from wouldbe.util.arrays import Floats

LEVEL = 0.005  # a false alarm only widens the interval to Student's over the parts
BUCKETS = 256
Sums = list[list[float]]  # the point, each end and its allowance, the inflation, and any buckets


def sums_of(gain: Uncertain, buckets: Floats | None = None) -> Sums | None:
    """None if the gain has no point, no interval, or rows that are not independent."""
    if gain.no_point or gain.no_interval or gain.covers:
        return None
    parts = [astuple(gain.point)]
    for end in (gain.low, gain.high):
        parts += astuple(end.estimate), tuple(each or 0 for each in end.allowance)
    sums = [[float(each) for each in part] for part in (*parts, [gain.inflation])]
    sums += [] if buckets is None else [buckets.tolist()]
    return sums if all(np.isfinite(part).all() for part in sums) and sums[0][1] > 1 else None


def pooled(parts: Sequence[Sums], rows: Sequence[int]) -> Uncertain:
    """The mean of the gains, weighted by their rows. Its interval widens if they differ."""
    shares = np.array(rows) / sum(rows)
    point, low, low_allowance, high, high_allowance, inflation, *buckets = (
        np.array(each) for each in zip(*parts, strict=True)
    )
    mean = _measurement(point, shares)
    spread = GroupSums(
        groups=np.arange(len(rows)),
        sizes=np.array(rows, float),
        totals=shares * (point[:, 0] - mean.value),
        squares=shares**2 * point[:, 2],
        fourths=shares**4 * point[:, 4],
    )
    covers = Uncertain.plain(spread.measurement(mean.value)) if spread.p_value < LEVEL else None
    shared = 0.0  # the parts' covariance, as a share of the sum of their variances
    if buckets and mean.squares:
        totals = shares @ buckets[0]
        products = totals @ totals - shares**2 @ (buckets[0] ** 2).sum(axis=1)
        shared = max(float(products), 0) / mean.squares
        # A cluster counts once in these, however many parts it is in.
        powers = (float((totals**power).sum()) for power in (2, 3, 4))
        by_bucket = Measurement(mean.value, max(int(np.count_nonzero(totals)), 2), *powers)
        covers = replace(Uncertain.plain(by_bucket), covers=covers)
    return Uncertain(
        replace(mean, squares=mean.squares * (1 + shared)),
        End(_measurement(low, shares), _allowance(low_allowance, shares)),
        End(_measurement(high, shares), _allowance(high_allowance, shares)),
        inflation=(1 + float(inflation.max())) * (1 + shared) - 1,
        covers=covers,
    )


def _measurement(parts: Floats, shares: Floats) -> Measurement:
    value, clusters, squares, cubes, fourths = parts.T
    squares = squares * clusters / (clusters - 1)  # each part has its own mean
    powers = shares**2 @ squares, shares**3 @ cubes, shares**4 @ fourths
    return Measurement(float(shares @ value), float(clusters.sum()), *map(float, powers))


def _allowance(parts: Floats, shares: Floats) -> Allowance:
    """Noise averages out over the parts, and bias does not."""
    scaled = [Allowance(*part).scaled(share) for part, share in zip(parts, shares, strict=True)]
    return Allowance(
        pooled_slope=max(each.pooled_slope for each in scaled),
        event=max(each.event for each in scaled),
        room=sum(each.room for each in scaled),
        ratio_slope=max(each.ratio_slope for each in scaled),
        curvature=max(each.curvature for each in scaled),
    )
