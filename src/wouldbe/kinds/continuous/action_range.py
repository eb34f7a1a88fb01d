"""How far the logger of a continuous action went."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from wouldbe.logs.chunk import Chunk
from wouldbe.util.arrays import Bools, Floats, row_dot

SLACK = 10  # mean spacings: a uniform logger's extreme draw is further in once in 22,000 logs
DOUBT = 3  # standard errors of the fitted centre
ROWS_A_COLUMN = 20  # fewer, and a fitted centre would hug the logged actions
TREE_ROWS, MIN_LEAF = 20_000, 20
MIN_BITS = 30  # of likelihood that a split must gain, which chance all but never gives
ZONES = np.array([-1, -1 / 4, 0, 1 / 4, 1])  # in bandwidths from the policy's action


class Reach(NamedTuple):
    """The logger's range on each row, measured from a policy's action."""

    low: Floats
    high: Floats
    is_beyond: Bools  # whether that action lies further out than chance explains


class Band(NamedTuple):
    """The range of the logged actions round a centre that is linear in the features."""

    centre: Floats
    covariance: Floats  # of the centre
    least: float
    most: float

    def limits(self, linear: Floats) -> tuple[Floats, Floats]:
        doubt = DOUBT * np.sqrt(np.abs(row_dot(linear @ self.covariance, linear)))
        centre = linear @ self.centre
        return centre + self.least - doubt, centre + self.most + doubt


@dataclass(frozen=True)
class ActionRange:
    low: float
    high: float
    rows: int
    tails: tuple[float, float]  # what the SLACK draws nearest to each end span
    band: Band | None = None

    @classmethod
    def of(cls, action: Floats) -> "ActionRange":
        drawn, inner = np.sort(action).tolist(), min(SLACK, len(action) - 1)
        tails = drawn[inner] - drawn[0], drawn[-1] - drawn[-1 - inner]
        return cls(drawn[0], drawn[-1], len(drawn), tails)

    def given(self, linear: Floats, action: Floats) -> "ActionRange":
        if len(action) < ROWS_A_COLUMN * linear.shape[1]:
            return self
        inverse = np.linalg.pinv(linear.T @ linear, hermitian=True)
        centre = inverse @ (linear.T @ action)
        offset = action - linear @ centre
        return replace(self, band=Band(centre, inverse * offset.var(), offset.min(), offset.max()))

    def reach(self, target: Floats, linear: Floats | None = None) -> Reach:
        """Each end lies a spacing beyond the extreme draw."""
        low, high = np.full(len(target), self.low), np.full(len(target), self.high)
        if self.band and linear is not None:
            low, high = (end.clip(self.low, self.high) for end in self.band.limits(linear))
        spacing = (self.high - self.low or 1) / self.rows
        low, high = low - spacing - target, high + spacing - target
        # Draws are sparser at an end that few contexts reach, such as the dearest item's price.
        width = high - low
        below, above = (np.clip(t, SLACK / self.rows * width, 0.1 * width) for t in self.tails)
        return Reach(low, high, (low > below) | (-high > above))

    def places(self, target: Floats, reach: Reach) -> dict[str, Floats]:
        """The rows whose target the logger could not reach, by where it lies."""
        places = {
            f"below {self.low:.4g}": target < self.low,
            f"above {self.high:.4g}": target > self.high,
            "not tried in that context": (self.low <= target) & (target <= self.high),
        }
        lost = {label: rows & reach.is_beyond for label, rows in places.items()}
        return {label: rows.astype(float) for label, rows in lost.items() if rows.any()}


@dataclass(frozen=True)
class Surroundings:
    """What the logger tried round one policy's action, in each leaf of a tree over contexts.

    The tree splits wherever the draws fall differently round that action, so it needs no form for
    the logger's centre or width. Measured from the policy's action, an edge that the policy keeps
    to is the same on every row of a leaf.
    """

    tree: DecisionTreeClassifier
    leaves: Floats  # nodes by the fields of `Reach`

    @classmethod
    def fit(
        cls, sample: Chunk, linear: Floats, target: Floats, reach: Reach, bandwidth: float
    ) -> "Surroundings":
        contexts, offset = _contexts(linear, target, reach), sample.action - target
        draws = np.arange(len(sample))
        if sample.cluster is not None:  # its rows may share one draw
            draws = np.unique(sample.cluster, return_index=True)[1]
        grown = np.random.default_rng(0).permutation(draws)[:TREE_ROWS]
        tree = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=MIN_LEAF,
            min_impurity_decrease=MIN_BITS / len(grown),
            random_state=0,
        ).fit(contexts[grown], np.digitize(offset[grown], bandwidth * ZONES))
        leaf, leaves = tree.apply(contexts), np.zeros((tree.tree_.node_count, 3))
        for node, size in zip(*np.unique(leaf[draws], return_counts=True), strict=True):
            rows = leaf == node
            leaves[node] = _nearest_stretch(
                offset[rows], sample.propensities[rows], int(size), bandwidth
            )
        return cls(tree, leaves)

    def narrow(self, linear: Floats, target: Floats, reach: Reach) -> Reach:
        low, high, is_beyond = self.leaves[self.tree.apply(_contexts(linear, target, reach))].T
        low, high = np.maximum(low, reach.low), np.minimum(high, reach.high)
        return Reach(low, high, reach.is_beyond | (is_beyond > 0) | (low >= high))


def _contexts(linear: Floats, target: Floats, reach: Reach) -> Floats:
    """The policy's action stands in for what it read, and the band for slanted boundaries."""
    return np.column_stack([linear, target, reach.low + reach.high]).clip(-1e30, 1e30)


def _nearest_stretch(
    offset: Floats, density: Floats, draws: int, bandwidth: float
) -> tuple[float, float, bool]:
    """The ends of the run of draws nearest to 0, and whether 0 lies beyond them.

    A run ends at a gap that no kernel spans.
    """
    order = np.argsort(offset)
    # 1 / density averages the width of the logger's range, whatever its shape.
    offset, spacing = offset[order], 1 / (draws * density[order])
    chance, nearest = SLACK * spacing.mean(), np.argmin(np.abs(offset))
    stretch = np.cumsum(np.diff(offset, prepend=offset[0]) > max(chance, 2 * bandwidth))
    ends = np.flatnonzero(stretch == stretch[nearest])[[0, -1]]
    low, high = offset[ends] + np.maximum(spacing[ends], spacing.mean()) * [-1, 1]
    # Draws are sparser in a tail, and rounding may keep them a little off an edge.
    slack = max(chance, np.clip(SLACK * spacing[nearest], bandwidth / 10, bandwidth))
    return low, high, max(low, -high) > slack
