"""What the positions below are worth: the part of cascade DR's Q that is not the item's own."""

from dataclasses import dataclass

import numpy as np

from wouldbe.util.arrays import Floats, Ints, row_dot

FLOOR = 0.1  # added to each row's weight, so that a few heavy rows cannot steer the fit


@dataclass(frozen=True)
class Lookahead:
    """Each position below earns a + b × this one's expected reward, with a and b by position.

    It reads nothing from later rows, which could depend on this row's item and bias the estimate.
    """

    effects: Floats  # positions by (a, b)

    @classmethod
    def fit(
        cls, longest: int, step: Ints, below: Ints, expected: Floats, weight: Floats
    ) -> "Lookahead":
        effects, terms, value = np.zeros((longest, 2)), _terms(below, expected), expected.copy()
        for position in reversed(range(longest - 1)):
            rows = np.flatnonzero((step == position) & (below > 0))
            root = np.sqrt(weight[rows] + FLOOR)
            design, target = terms[rows] * root[:, None], value[rows + 1] * root
            effects[position] = np.linalg.lstsq(design, target, rcond=1e-9)[0]
            value[rows] += terms[rows] @ effects[position]
        return cls(effects)

    def __call__(self, step: Ints, below: Ints, expected: Floats) -> Floats:
        return row_dot(_terms(below, expected), self.effects[step])


def _terms(below: Ints, expected: Floats) -> Floats:
    return np.column_stack([below, below * expected])
