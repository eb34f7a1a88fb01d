"""Tests of what the slate estimators assume about users.

Most are a sum over rows of a contrast of weights times the reward model's error. The model knows
only a row's own item, so under the assumption the sum has mean zero however wrong the model is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from wouldbe.config import LOGGER
from wouldbe.estimators.calibrated import HEADLINE
from wouldbe.estimators.slates import ItemScores, SlateScores
from wouldbe.kinds.scored import ScoredChunk
from wouldbe.kinds.slates.layout import positions_below
from wouldbe.kinds.slates.rankings import Design, Rankings
from wouldbe.logs.chunk import Chunk
from wouldbe.policies.choices import Predictions
from wouldbe.util.arrays import Floats, Ints, at_action, row_dot
from wouldbe.util.merging import Mergeable

MIN_TESTABLE_ESS = 50  # with less, weights that were not drawn would pass for a broken assumption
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
SETTLED = Claim(
    "Settled length",
    "a slate's length does not depend on its items",
    (HEADLINE, "cascade_dr", *BY_ITEM, "pseudo_inverse"),
)
CLAIMS = SETTLED, NOT_BELOW, NOT_ABOVE, ADDITIVE, MARGINALS
DISOWNED = {"above": (NOT_ABOVE,), "slate": (NOT_BELOW, NOT_ABOVE)}  # by `reward_depends_on`


def testable_depth(step: Ints, weight: Floats) -> int:
    """The last position down to which the weights w leave enough of a sample; −1 if none."""
    sums, squares = np.bincount(step, weight), np.bincount(step, weight**2)
    return int(np.cumprod(sums**2 > MIN_TESTABLE_ESS * squares).sum()) - 1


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


def length_effects(s: SlateScores, stakes: Floats, counts: Floats, depth: int) -> Floats:
    """Row by row, how far the policy's item would change what the slate has at stake below it.

    A weight less 1 has mean zero given anything that was settled before the draw. By position,
    `stakes` holds the mean size of a reward and `counts` the log's rows.
    """
    stakes = stakes / max(stakes.max(), TINY)
    above, in_all = np.cumsum(stakes), stakes * counts
    usual = (in_all.sum() - np.cumsum(in_all)) / counts
    surplus = above[s.step + s.below] - above[s.step] - usual[s.step]
    prefix = 1 if isinstance(s, ItemScores) else s.prefix_weight * (s.step <= depth)
    return np.asarray(prefix * (s.weight + s.or_zeros(s.unsupported) - 1) * surplus)


def neighbour_effects(rankings: Rankings, q: Floats) -> Iterator[tuple[Claim, int, Floats]]:
    """By distance, how much more appealing than usual a row's neighbour is, if drawn uniformly.

    These need no match with any policy, so they see a stolen click where `biases` has few rows.
    """
    chunk, logging, uniform = rankings.chunk, rankings.given_above.logging, rankings.uniform
    assert uniform.table is not None
    step, action = chunk.steps, chunk.action
    if not step.any():
        return
    table = (
        uniform.table
        if logging.zero_propensity is None
        else uniform.table * ~logging.zero_propensity
    )
    total, mass, appeal = row_dot(table, q), table.sum(axis=1), at_action(q, action)
    weight = at_action(table, action) / logging.propensity
    effect = weight * (appeal - total / np.maximum(mass, TINY))
    below = positions_below(chunk)
    for distance in range(1, int(below.max()) + 1):
        yield NOT_BELOW, distance, np.where(below >= distance, np.roll(effect, -distance), 0)
    # Upward, what is usual depends on the row's own item: only for the top pair is that known.
    second = np.flatnonzero(step == 1)
    top, effect = second - 1, np.zeros(len(chunk))
    barred = table[top, action[second]] * rankings.layout.is_distinct
    usual = (total[top] - barred * q[top, action[second]]) / np.maximum(mass[top] - barred, TINY)
    effect[second] = weight[top] * weight[second] * (appeal[top] - usual)
    yield NOT_ABOVE, 1, effect


@dataclass(frozen=True)
class SlateSums(Mergeable):
    # By claim, policy (None for all), metric, and distance to the neighbour (1 if there is none).
    tests: dict[tuple[Claim, str | None, str, int], Floats]
    whole_weights: dict[str, Floats]  # by policy
    rows_by_position: dict[int, float]

    @classmethod
    def of(
        cls,
        rankings: Rankings,
        scored: ScoredChunk,
        predictions: Mapping[str, Predictions],
        depths: Mapping[str, int],
        design: Design,
        stakes: Mapping[str, Floats],
    ) -> "SlateSums":
        chunk, config = rankings.chunk, rankings.given_above.config
        sums = cls({}, {}, dict(enumerate(np.bincount(chunk.steps, chunk.sample_weight))))
        is_last, counts = positions_below(chunk) == 0, rankings.layout.rows_by_position
        for name, metric in product(config.candidates, config.metrics) if np.ptp(counts) else ():
            scores = scored[name, metric]
            assert isinstance(scores, SlateScores)
            terms = length_effects(scores, stakes[metric], counts, depths[name])
            terms *= scored.held_out.get(name, True)
            sums.tests[SETTLED, name, metric, 1] = _sum_and_squares(chunk, terms)
        for metric in config.metrics if rankings.layout.has_paths else ():
            error = scored[LOGGER, metric].reward - predictions[metric].q_hat
            for claim, distance, effect in neighbour_effects(rankings, predictions[metric].table):
                sums.tests[claim, None, metric, distance] = _sum_and_squares(chunk, effect * error)
            for name in config.policies:
                scores, held_out = scored[name, metric], scored.held_out.get(name, True)
                assert isinstance(scores, SlateScores)
                whole = rankings.weight(name) * is_last * held_out
                sums.whole_weights[name] = _sum_and_squares(chunk, whole)
                for claim, terms in biases(scores, error, depths[name], design.is_product):
                    sums.tests[claim, name, metric, 1] = _sum_and_squares(chunk, terms * held_out)
        return sums

    def strongest(
        self, claim: Claim, policy: str | None = None, metric: str | None = None
    ) -> float | None:
        """The largest z among the tests that bear on the policy and metric. None if no test ran.

        The test at distance d gets 1/d² of the chance of a false alarm, so that however long the
        slates are, all distances together raise fewer than two tests would.
        """
        found = [
            np.sqrt(max(total**2 / squares - 2 * np.log(distance**2), 0))
            if squares > 1e-18  # else only rounding errors
            else 0.0
            for (tested, name, of, distance), (total, squares) in self.tests.items()
            if tested == claim and metric in (None, of) and (name is None or policy in (None, name))
        ]
        return max(found, default=None)


def _sum_and_squares(chunk: Chunk, terms: Floats) -> Floats:
    assert chunk.cluster is not None
    sums = np.bincount(chunk.cluster, terms * chunk.counts)
    return np.array([sums.sum(), sums @ sums])
