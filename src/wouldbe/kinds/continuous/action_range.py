"""How far the logger of a continuous action went."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wouldbe.util.arrays import Floats, row_dot

SLACK = 10  # mean spacings: a uniform logger's extreme draw is further in once in 22,000 logs
DOUBT = 3  # standard errors of the fitted centre
ROWS_A_COLUMN = 20  # fewer, and a fitted centre would hug the logged actions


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
    band: Band | None = None

    @classmethod
    def of(cls, action: Floats) -> "ActionRange":
        return cls(float(action.min()), float(action.max()), len(action))

    def given(self, linear: Floats, action: Floats) -> "ActionRange":
        if len(action) < ROWS_A_COLUMN * linear.shape[1]:
            return self
        inverse = np.linalg.pinv(linear.T @ linear, hermitian=True)
        centre = inverse @ (linear.T @ action)
        offset = action - linear @ centre
        return replace(self, band=Band(centre, inverse * offset.var(), offset.min(), offset.max()))

    def limits(self, rows: int, linear: Floats | None = None) -> tuple[Floats, Floats]:
        """Row by row. Each end lies a spacing beyond the extreme draw."""
        low, high = np.full(rows, self.low), np.full(rows, self.high)
        if self.band and linear is not None:
            low, high = (end.clip(self.low, self.high) for end in self.band.limits(linear))
        spacing = (self.high - self.low or 1) / self.rows
        return low - spacing, high + spacing

    def beyond(self, target: Floats, low: Floats, high: Floats) -> dict[str, Floats]:
        """The rows whose target the logger could not reach, by where it lies."""
        slack = min(SLACK / self.rows, 0.1) * (high - low)
        is_outside = (target < low - slack) | (target > high + slack)
        places = {
            f"below {self.low:.4g}": is_outside & (target < self.low),
            f"above {self.high:.4g}": is_outside & (target > self.high),
            "not tried in that context": is_outside & (self.low <= target) & (target <= self.high),
        }
        return {label: rows.astype(float) for label, rows in places.items() if rows.any()}
