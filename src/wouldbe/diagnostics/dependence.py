"""What a gain owes to the days that the log covers, and to each unit's earlier actions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from wouldbe.config import Config
from wouldbe.estimation.estimates import Estimates
from wouldbe.estimation.groups import DAYS
from wouldbe.inference.groups import WEEK, GroupSums
from wouldbe.inference.multiplicity import verdict_tail
from wouldbe.inference.quantities import Quantity
from wouldbe.inference.weights import MIN_ESS
from wouldbe.kinds.base import PolicyAssessment
from wouldbe.kinds.carry_over import moved_rows, unseen_shift
from wouldbe.logs import Log
from wouldbe.result import Reason, TableData
from wouldbe.util.arrays import Bools, Floats
from wouldbe.util.wording import count, number, percent

LEVEL = 0.0005  # for each run of last days
LAST_DAYS = 1, 2, 3, 4
STRICT_LEVEL = 0.00002  # for those, where under three weeks say little of how days differ
MAX_PERIODS = 60  # in the table


def assess_dependence(estimates: Estimates, log: Log, policy: str, found: PolicyAssessment) -> None:
    """Adds its doubts, notes and table to those that the kind found."""
    config = log.config
    if estimates.is_baseline(policy) or estimates.gain(policy, config.primary).no_point:
        return
    for metric in config.deciding_metrics:
        gain = estimates.estimands.gain(policy, metric, estimates.estimands.scope(policy)).point
        if not np.isfinite(estimates[gain].se):
            continue
        if log.cluster and not config.shape.step_key:
            found.doubts += _carry_over(estimates, log, policy, metric, gain)
        found.notes += _few_groups(estimates, policy, metric, gain)
        days = estimates.groups.sums.get(gain, {}).get(DAYS)
        if days and len(days.groups) > 1 and days.squares.any():
            timeline = _Timeline(config, days, estimates[gain].value, estimates[gain].se)
            found.doubts += timeline.change(metric)
            if metric == config.primary:
                found.tables["gain_over_time"] = timeline.table()


def _carry_over(
    estimates: Estimates, log: Log, policy: str, metric: str, gain: Quantity
) -> Iterator[Reason]:
    config, parts = log.config, estimates.scored.parts
    # A ratio has no total, and a guardrail's margin is set for one decision.
    adds_up = metric == config.primary and not config.metrics[metric].per
    if adds_up and (moved := moved_rows(config, parts, policy, gain)):
        if moved.unsettles:
            message = (
                f"The actions change how many rows each '{log.cluster}' has: the policy would "
                f"bring about {percent(abs(moved.rows))} {'more' if moved.rows > 0 else 'fewer'}. "
                f"With those counted, its gain in '{metric}' is about "
                f"{number(moved.gain, signed=True)} per logged row, where single decisions show "
                f"{number(estimates[gain].value, signed=True)}. Map the log as episodes, with "
                "`columns.episode` and `columns.step`. If one draw served all of an episode, its "
                "later steps have propensity 1."
            )
            yield Reason(code="carry_over", message=message)
    elif shift := unseen_shift(config, parts, policy, metric, gain):
        message = (
            f"'{metric}' moves with the earlier actions for the same '{log.cluster}'. Had the "
            f"policy taken those too, its gain would move by about {number(shift, signed=True)}, "
            "which an estimate of single decisions leaves out. Map the log as episodes, with "
            "`columns.episode` and `columns.step`."
        )
        yield Reason(code="carry_over", message=message)


def _few_groups(estimates: Estimates, policy: str, metric: str, gain: Quantity) -> Iterator[Reason]:
    """Says so if the rows would settle the matter, and their few groups do not."""
    config, whole = estimates.config, estimates.gain(policy, metric)
    tail = verdict_tail(config.decision.confidence, len(config.candidates))
    (low, high), by_row = whole.interval(tail), replace(whole, covers=None).interval(tail)
    if not low <= (bar := config.turning_gain(metric)) <= high or by_row.low <= bar <= by_row.high:
        return
    for name, sums in estimates.groups.differing(gain).items():
        if sums.effective_groups < MIN_ESS:
            groups, remedy = count(len(sums.groups), "day"), "More days would settle it."
            if name is not DAYS:
                groups = f"{count(len(sums.groups), 'value')} of '{name}'"
                remedy = "If the policy will meet the same ones, list it as a feature or segment."
            message = (
                f"The gain in '{metric}' differs beyond noise between the log's {groups}, so they "
                f"are the units, and more rows of them would not help. {remedy}"
            )
            yield Reason(code="few_clusters", message=message)


def _lengths(span: int) -> list[int]:
    """The runs of last days to test, longest first: whole weeks where it can, and a few days."""
    shortest, few = (WEEK, LAST_DAYS) if span >= 2 * WEEK else (max(span // 4, 1), ())
    return [*few, *(shortest << k for k in range((span // shortest).bit_length() - 1))][::-1]


class _Timeline:
    def __init__(self, config: Config, days: GroupSums, gain: float, se: float) -> None:
        self.config, self.days, self.gain = config, days, gain
        # Clusters that span days add to the noise of any run of them.
        self.variances = days.variances * max(se**2 / days.squares.sum(), 1) / days.shares**2
        self.gains = gain + days.totals / days.shares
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
            now, before = self._weights(is_late), self._weights(is_early)
            is_few, by_weekday = length < WEEK and span >= 2 * WEEK, False
            if is_few:
                is_past = is_early if is_current.all() else ~is_current
                ours, theirs = (self._weekday_effect(each, is_past) for each in (now, before))
                # Allowing for an effect within its own error adds more noise than it removes bias.
                effect, se = self._mean(ours - theirs)
                if by_weekday := abs(effect) > se:
                    now, before = now - ours, before - theirs
            (fall, fall_se), (late, late_se) = self._mean(before - now), self._mean(now)
            level = STRICT_LEVEL if is_few and span < 3 * WEEK else LEVEL
            if side * fall <= -ndtri(level) * fall_se * self._jitter(by_weekday):
                continue
            if side * (late - bar) >= self.z * late_se:
                is_current = is_late  # a change that the gain survived is not found again
                continue
            if is_few and side * (late - bar) > -late_se:
                continue  # unripe outcomes shrink the last days' gain, so it must have turned
            message = (
                f"The gain in '{metric}' was {number(late + fall, signed=True)}, and in the last "
                f"{count(length, 'day')} it is {number(late, signed=True)}"
                f"{' after allowing for the weekday' if by_weekday else ''}, which sampling "
                "noise does not explain. Judge it on recent days, with `window`."
            )
            yield Reason(code="gain_faded", message=message)
            return

    def table(self) -> TableData:
        day = self.days.groups
        length = 1 if np.ptp(day) < MAX_PERIODS else WEEK * (np.ptp(day) // WEEK // MAX_PERIODS + 1)
        starts, rows = day - (day - day[0]) % length, []
        for start in np.unique(starts).tolist():
            gain, se = self._mean(self._weights(starts == start))
            ends = {"low": gain - self.z * se, "high": gain + self.z * se}
            rows.append({"day": str(np.datetime64(start, "D")), "gain": gain, **ends})
        return TableData(rows, {"days": int(length)})

    def _weekday_effect(self, weights: Floats, is_past: Bools) -> Floats:
        """Weights for how far the weekdays of these weighted days stood out in the past."""
        weekday, past = self.days.groups % WEEK, self._weights(is_past)
        has, wants = (np.bincount(weekday, each)[weekday] for each in (past, weights))
        alike = past * wants / np.where(has > 0, has, 1)
        return np.asarray(alike - past * alike.sum())

    def _jitter(self, by_weekday: bool) -> float:
        """How many times its noise the gain moves from one day to the next; a trend adds little."""
        gains, variances, day = self.gains, self.variances, self.days.groups
        if by_weekday:
            _, now, ago = np.intersect1d(day, day + WEEK, return_indices=True)
            if len(now) > 1:
                gains, variances = gains[now] - gains[ago], variances[now] + variances[ago]
        moves = np.diff(gains) ** 2 / (variances[1:] + variances[:-1])
        return float(np.sqrt(np.maximum(moves.mean(), 1)))

    def _weights(self, days: Bools) -> Floats:
        return np.asarray(days * self.days.shares / self.days.shares[days].sum())

    def _mean(self, weights: Floats) -> tuple[float, float]:
        """The days' gains summed with these weights, and the standard error."""
        return float(weights @ self.gains), float(np.sqrt(weights**2 @ self.variances))
