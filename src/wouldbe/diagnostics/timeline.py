"""A mean day by day, and whether a gain lasts to the end of the log."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from wouldbe.config import Config
from wouldbe.inference.groups import WEEK, GroupSums
from wouldbe.result import Reason, TableData
from wouldbe.util.arrays import Bools, Floats
from wouldbe.util.wording import count, number

LEVEL = 0.0005  # for each run of last days
LAST_DAYS = 1, 2, 3, 4
STRICT_LEVEL = 0.00002  # for those, where under three weeks say little of how days differ
DECAY_LEVEL = 0.005  # lenient, since it counts only against a verdict that the last half lacks
MAX_PERIODS = 60  # in the table


def _lengths(span: int) -> list[int]:
    """The runs of last days to test, longest first: whole weeks where it can, and a few days."""
    shortest, few = (WEEK, LAST_DAYS) if span >= 2 * WEEK else (max(span // 4, 1), ())
    return [*few, *(shortest << k for k in range((span // shortest).bit_length() - 1))][::-1]


class Timeline:
    def __init__(
        self,
        config: Config,
        days: GroupSums,
        gain: float,
        se: float,
        levelled: Floats | None = None,
    ) -> None:
        """`levelled` are the days' gains, less what each owes to its day's level of the metric."""
        self.config, self.days, self.gain, self.se = config, days, gain, se
        # Clusters that span days add to the noise of any run of them.
        self.variances = days.variances * max(se**2 / days.squares.sum(), 1) / days.shares**2
        self.gains = gain + days.totals / days.shares
        self.levelled = self.gains if levelled is None else levelled
        self.z = -float(ndtri(config.decision.tail))

    def change(self, metric: str) -> Iterator[Reason]:
        """A doubt if the last days differ from the rest, and do not bear out the whole."""
        day, bar = self.days.groups, self.config.turning_gain(metric)
        span, side = int(np.ptp(day)) + 1, np.sign(self.gain - bar)
        if metric != self.config.primary and side != self.config.metrics[metric].sign:
            return  # a guardrail that is not held stops a launch anyway
        is_current = np.ones(len(day), bool)
        for length in _lengths(span):
            is_late = day > day[-1] - length
            if not (is_early := is_current & ~is_late).any():
                continue
            now, before = self.weights(is_late), self.weights(is_early)
            is_few, by_weekday = length < WEEK and span >= 2 * WEEK, False
            if is_few:
                is_past = is_early if is_current.all() else ~is_current
                ours, theirs = (self._weekday_effect(each, is_past) for each in (now, before))
                # Allowing for an effect within its own error adds more noise than it removes bias.
                effect, se = self.mean(ours - theirs)
                if by_weekday := abs(effect) > se:
                    now, before = now - ours, before - theirs
            (early, _), (late, late_se) = self.mean(before), self.mean(now)
            level = STRICT_LEVEL if is_few and span < 3 * WEEK else LEVEL
            if not self._falls(side * (before - now), level, by_weekday):
                continue
            if side * (late - bar) >= self.z * late_se:
                is_current = is_late  # a change that the gain survived is not found again
                continue
            if is_few and side * (late - bar) > -late_se:
                continue  # unripe outcomes shrink the last days' gain, so it must have turned
            message = (
                f"The gain in '{metric}' was {number(early, signed=True)}, and in the last "
                f"{count(length, 'day')} it is {number(late, signed=True)}"
                f"{' after allowing for the weekday' if by_weekday else ''}, which sampling "
                "noise does not explain. Judge it on recent days, with `window`."
            )
            yield Reason(code="gain_faded", message=message)
            return

    def decay(self) -> Iterator[Reason]:
        """A doubt if the primary gain falls steadily, and the last half does not bear it out."""
        day, metric = self.days.groups, self.config.primary
        bar, span = self.config.turning_gain(metric), int(np.ptp(day)) + 1
        if span < 2 * WEEK or not (side := self.shown(bar)):
            return
        length = span // WEEK // 2 * WEEK
        is_late = day > day[-1] - length
        late, late_se = self.mean(self.weights(is_late))
        if side * (late - bar) >= self.z * late_se:
            return
        # Novelty wears off fastest at first. Each day is held against its own weekday.
        age, precision, weekday = np.sqrt(day - day[0] + 0.5), 1 / self.variances, day % WEEK
        ages, days = (np.bincount(weekday, each)[weekday] for each in (precision * age, precision))
        if self._falls(side * precision * (ages / days - age), DECAY_LEVEL):
            early, _ = self.mean(self.weights(~is_late))
            message = (
                f"The gain in '{metric}' wears off: it was {number(early, signed=True)}, and in "
                f"the last {count(length, 'day')} it is "
                f"{number(late, signed=True)}. Judge it on recent days, with `window`."
            )
            yield Reason(code="gain_faded", message=message)

    def _falls(self, contrast: Floats, level: float, by_weekday: bool = False) -> bool:
        """A gain that only shrinks along with the metric, as for late entrants, has not faded."""
        fall, se = self.mean(contrast)
        noise = -ndtri(level) * se * self.jitter(by_weekday)
        return bool(min(fall, contrast @ self.levelled) > noise + 1e-9)

    def shown(self, bar: float) -> int:
        """1 or −1 if all days together show the mean to lie above or below the bar."""
        return int(np.sign(self.gain - bar)) if abs(self.gain - bar) > self.z * self.se else 0

    def table(self) -> TableData:
        day = self.days.groups
        length = 1 if np.ptp(day) < MAX_PERIODS else WEEK * (np.ptp(day) // WEEK // MAX_PERIODS + 1)
        starts, rows = day - (day - day[0]) % length, []
        for start in np.unique(starts).tolist():
            gain, se = self.mean(self.weights(starts == start))
            ends = {"low": gain - self.z * se, "high": gain + self.z * se}
            rows.append({"day": str(np.datetime64(start, "D")), "gain": gain, **ends})
        return TableData(rows, {"days": int(length)})

    def _weekday_effect(self, weights: Floats, is_past: Bools) -> Floats:
        """Weights for how far the weekdays of these weighted days stood out in the past."""
        weekday, past = self.days.groups % WEEK, self.weights(is_past)
        has, wants = (np.bincount(weekday, each)[weekday] for each in (past, weights))
        alike = past * wants / np.where(has > 0, has, 1)
        return np.asarray(alike - past * alike.sum())

    def jitter(self, by_weekday: bool = False, step: int | None = None) -> float:
        """How many times its noise the gain moves from one day to the next; a trend adds little.

        The move to the day with the index `step` is left out.
        """
        gains, variances, day = self.gains, self.variances, self.days.groups
        if by_weekday:
            _, now, ago = np.intersect1d(day, day + WEEK, return_indices=True)
            if len(now) > 1:
                gains, variances = gains[now] - gains[ago], variances[now] + variances[ago]
        moves = np.diff(gains) ** 2 / (variances[1:] + variances[:-1])
        moves = np.delete(moves, [] if step is None else [step - 1])
        return float(np.sqrt(np.maximum(moves.sum() / max(len(moves), 1), 1)))

    def weights(self, days: Bools) -> Floats:
        return np.asarray(days * self.days.shares / self.days.shares[days].sum())

    def mean(self, weights: Floats) -> tuple[float, float]:
        """The days' gains summed with these weights, and the standard error."""
        return float(weights @ self.gains), float(np.sqrt(weights**2 @ self.variances))
