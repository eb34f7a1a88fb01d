"""Tests of what the slate estimators assume about users.

Each is a sum over rows of a contrast of weights times the reward model's error. The model knows
only a row's own item, so under the assumption the sum has mean zero however wrong the model is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wouldbe.estimators.slates import SlateScores
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.choices import Choice
from wouldbe.policies.support import Logger
from wouldbe.slates.layout import positions_below
from wouldbe.util.arrays import Floats, Ints, at_action, row_dot

MIN_ESS = 50  # with less, weights that were not drawn would pass for a broken assumption
TINY = 1e-300


class Claim(NamedTuple):
    name: str
    statement: str
    estimators: tuple[str, ...]  # that are biased if it fails


BY_ITEM = "iips", "sniips"
NOT_BELOW = Claim(
    "No effect from below",
    "a position's reward does not depend on the items below it",
    ("rips", "snrips", "cascade_dr", *BY_ITEM),
)
NOT_ABOVE = Claim(
    "No effect from above", "a position's reward does not depend on the items above it", BY_ITEM
)
ADDITIVE = Claim(
    "Additive slates", "each item adds its own part to the slate's reward", ("pseudo_inverse",)
)
MARGINALS = Claim(
    "Right marginals",
    "the probabilities of each item at its position are right",
    (*BY_ITEM, "pseudo_inverse"),
)
CLAIMS = NOT_BELOW, NOT_ABOVE, ADDITIVE, MARGINALS
DISOWNED = {"above": (NOT_ABOVE,), "slate": (NOT_BELOW, NOT_ABOVE)}  # by `reward_depends_on`


def testable_depth(step: Ints, weight: Floats) -> int:
    """The last position down to which the weights w leave enough of a sample; −1 if none."""
    sums, squares = np.bincount(step, weight), np.bincount(step, weight**2)
    return int(np.cumprod(sums**2 > MIN_ESS * squares).sum()) - 1


def biases(
    s: SlateScores, error: Floats, depth: int, is_product: bool
) -> Iterator[tuple[Claim, Floats]]:
    """Row by row, what dropping each assumption would add to one policy's estimate."""
    if depth < 1:
        return
    own, tested = s.weight_down_to(depth), error * (s.step <= depth)
    so_far = np.exp(s.log_weight, where=s.step <= depth, out=np.zeros(len(error)))
    yield NOT_BELOW, (own - so_far) * tested
    if s.marginal_weight is not None:
        yield NOT_ABOVE, (so_far - s.marginal_weight) * tested
        yield MARGINALS, (s.marginal_weight - 1 + s.or_zeros(s.unsupported)) * (s.step <= depth)
        if is_product and depth == s.horizon - 1:
            yield ADDITIVE, (own - s.additive_weight) * error


def lures(
    chunk: Chunk, logger: Logger, uniform: Choice, q: Floats, is_distinct: bool
) -> Iterator[tuple[Claim, Floats]]:
    """How much more appealing than usual a row's neighbour is, had it been drawn uniformly.

    These need no match with any policy, so they see a stolen click where `biases` has few rows.
    """
    assert uniform.table is not None
    step, action = chunk.steps, chunk.action
    if not step.any():
        return
    table = uniform.table if logger.closed is None else uniform.table * ~logger.closed
    total, mass, appeal = row_dot(table, q), table.sum(axis=1), at_action(q, action)
    weight = at_action(table, action) / logger.propensity
    lure = weight * (appeal - total / np.maximum(mass, TINY))
    yield NOT_BELOW, np.where(positions_below(chunk) > 0, np.roll(lure, -1), 0)
    # Upward, what is usual depends on the row's own item: only for the top pair is that known.
    second = np.flatnonzero(step == 1)
    top, lure = second - 1, np.zeros(len(chunk))
    barred = table[top, action[second]] * is_distinct
    usual = (total[top] - barred * q[top, action[second]]) / np.maximum(mass[top] - barred, TINY)
    lure[second] = weight[top] * weight[second] * (appeal[top] - usual)
    yield NOT_ABOVE, lure


def tally(chunk: Chunk, terms: Floats) -> Floats:
    """The sum, and the sum of its clusters' squares."""
    assert chunk.cluster is not None
    sums = np.bincount(
        chunk.cluster, terms if chunk.sample_weight is None else terms * chunk.sample_weight
    )
    return np.array([sums.sum(), sums @ sums])


def standard_errors(sums: Floats) -> float:
    """How far a tally lies from zero. Nothing, if it holds only rounding errors."""
    total, squares = sums
    return float(abs(total) / np.sqrt(squares)) if squares > 1e-18 else 0.0
