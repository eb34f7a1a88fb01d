"""How a trial's arms were assigned: to which units, in what shares, and how often those return."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc, logit, ndtr

from wouldbe.inference.groups import WEEK
from wouldbe.logs import Log
from wouldbe.logs.arms import LatePart
from wouldbe.logs.clocks import days_by, possible_clock
from wouldbe.logs.database import literal
from wouldbe.util.arrays import Bools, Floats, Ints
from wouldbe.util.merging import merge
from wouldbe.util.wording import by_clock, count, listing, percent
from wouldbe.validation.mediators import changing_features
from wouldbe.validation.propensities.audit import days_of
from wouldbe.validation.suite import Finding

SIZES_LEVEL = 0.01  # a false alarm costs only width
RAMP = np.log(1.5)  # in an arm's log odds


@dataclass(frozen=True)
class Assignment:
    """Counts of a log that is read by arm. Each table has a column for each arm."""

    log: Log
    unit: str  # the noun for one of its rows
    daily: dict[int, Floats]  # by day: the decisions, and the sum of their squared weights
    rows: Floats  # by cluster; empty without one
    decisions: Floats  # the same, weighted
    changing: list[str]  # the features that change within a cluster
    has_totals: bool  # false if rows were sampled within clusters, which loses some whole
    clock: str | None  # an unmapped column that gives the days

    @classmethod
    def of(cls, log: Log, unit: str) -> "Assignment":
        arms, daily, changing = len(log.actions), dict[int, Floats](), set[str]()
        rows, decisions, has_totals = [np.zeros((0, arms))], [np.zeros((0, arms))], True

        def table(group: Ints, arm: Ints, weights: Floats) -> Floats:
            cells = np.bincount(group * arms + arm, weights, (group.max() + 1) * arms)
            return cells.reshape(-1, arms).astype(float)

        clock = possible_clock(log.mapping)
        clocked = days_by(log.mapping, clock) if clock else None
        for chunk in log.chunks():
            days, day = days_of(chunk.day if clocked is None else clocked[chunk.row_index])
            sums = np.stack([table(day, chunk.action, chunk.counts**k) for k in (1, 2)], axis=1)
            daily = merge(daily, dict(zip(days, sums, strict=True)))
            if chunk.cluster is not None:
                rows.append(table(chunk.cluster, chunk.action, np.ones(len(chunk))))
                decisions.append(table(chunk.cluster, chunk.action, chunk.counts))
                changing |= changing_features(chunk)
                has_totals &= not np.diff(chunk.counts)[np.diff(chunk.cluster) == 0].any()
        by_cluster = np.vstack(rows), np.vstack(decisions)
        return cls(log, unit, daily, *by_cluster, sorted(changing), has_totals, clock)

    @property
    def planned(self) -> Floats:
        return np.array(list(self.log.config.shares.values()))

    @cached_property
    def is_by_cluster(self) -> bool:
        """Whether far fewer clusters met two arms than fresh draws would have made."""
        sizes = self.rows.sum(axis=1, keepdims=True)
        due = np.sum(1 - np.sum(self.planned**sizes, axis=1))
        return bool(self._is_mixed.sum() < due / 2 - 1)

    @cached_property
    def counts(self) -> Floats:
        """The units of assignment in each arm."""
        if not self.is_by_cluster:
            return np.asarray(sum(decisions for decisions, _ in self.daily.values()))
        return np.bincount(self._arms, self._weights, len(self.planned)).astype(float)

    @cached_property
    def sizes(self) -> Floats:
        """The mean rows of a cluster, in each arm."""
        rows = np.bincount(self._arms, self._weights * self.rows.sum(axis=1), len(self.planned))
        return np.asarray(rows / np.maximum(self.counts, 1))

    @property
    def sizes_differ(self) -> bool:
        """Whether the arms' clusters have unequally many rows. The variance is pooled, since a
        small arm that missed the heaviest users would understate its own."""
        rows, units = self.rows.sum(axis=1), np.bincount(self._arms)
        gaps = np.bincount(self._arms, rows - rows.mean())
        variances = rows.var() * units * (1 - units / len(rows))
        z = np.abs(gaps) / np.sqrt(np.maximum(variances, 1e-12))
        return bool(2 * ndtr(-z.max()) * _tests(len(units)) < SIZES_LEVEL)

    def late_parts(self) -> Iterator[LatePart]:
        """The log's last half and quarter, and the later half of each cluster's rows."""
        if "time" not in self.log.mapping:
            return
        config, end = self.log.config, max(self.daily) + 1
        rows = {day: decisions.sum() for day, (decisions, _) in self.daily.items()}
        span = end - min(rows)
        step = WEEK if span >= 2 * WEEK else 1  # whole weeks count each weekday alike
        half, quarter = (max(span // step // parts, 1) * step for parts in (2, 4))
        for length, how in {quarter: "quarter", half: "half"}.items():
            share = sum(n for day, n in rows.items() if day >= end - length) / sum(rows.values())
            start = np.datetime64(end - length, "D").astype("datetime64[s]").item()
            if share < 1:
                yield LatePart(
                    how, config.deciding_metrics, f"time >= {literal(start)}", float(share)
                )
        sizes = self.rows.sum(axis=1)
        share = np.sum(sizes // 2) / sizes.sum()
        # An arm that changes how many rows there are also changes which ones are later.
        if share and not self.sizes_differ:
            yield LatePart("later", config.deciding_metrics, "2 * place > size + 1", float(share))

    def ratio_finding(self) -> Finding:
        unit = f"value of {self.log.cluster!r}" if self.is_by_cluster else self.unit
        counts, when = self.counts, "Of"
        p_value = 2 * self._ratio_p_value(counts)
        # A cluster's arm was drawn once, on a day that the log need not show.
        for day, (of_day, _) in () if self.is_by_cluster else sorted(self.daily.items()):
            if self.clock and not self._is_another_setting(of_day):
                continue
            if (of_one_day := 2 * len(self.daily) * self._ratio_p_value(of_day)) < p_value:
                counts, when, p_value = of_day, f"On {np.datetime64(day, 'D')}, of", of_one_day
        shares = listing(
            f"{arm!r} has {found / counts.sum():.1%} against a planned {plan:.1%}"
            for arm, found, plan in zip(self.log.actions, counts, self.planned, strict=True)
        )
        units = f"{counts.sum():,.0f} {unit.replace('value', 'values', 1)}"
        units += "" if self.is_by_cluster else "s"
        fault = (
            f"This is a sample ratio mismatch. {when} {units}, {shares}, which chance does not "
            "explain. Rows were lost, filtered or reassigned after the draw, so the arms may not "
            "hold like with like. If the shares were changed on purpose, keep the days of one "
            "setting; if one draw served several rows, name what they share as `columns.cluster`."
        )
        fault = by_clock(self.clock, fault) if self.clock and when != "Of" else fault
        fine = f"No sample ratio mismatch: the arms have their planned shares, by {unit}."
        return Finding("sample_ratio_mismatch", {"shares_p_value": min(p_value, 1)}, fault, fine)

    def crossover_finding(self) -> Finding:
        mixed, cluster = self._is_mixed, repr(self.log.cluster)
        fault = (
            f"Arms were assigned by {cluster}, yet {count(int(mixed.sum()), 'value')} of it "
            f"({percent(mixed.mean())}) met more than one, which blurs the difference between "
            "them. Give each the arm that it was first assigned."
        )
        fine = f"Each value of {cluster} stayed in its arm, or nearly each."
        return Finding("crossover", {"share_in_two_arms": float(mixed.mean())}, fault, fine)

    @property
    def _is_mixed(self) -> Bools:
        return np.asarray(np.count_nonzero(self.rows, axis=1) > 1)

    @cached_property
    def _arms(self) -> Ints:
        return np.asarray(self.rows.argmax(axis=1))

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(self.decisions.sum(axis=1) / self.rows.sum(axis=1))

    @cached_property
    def _design_effect(self) -> float:
        """How many times the counts vary as those of single, independent draws would."""
        if self.is_by_cluster:
            return float(self._weights @ self._weights / self._weights.sum())
        decisions, squares = np.asarray(sum(self.daily.values()))
        share = decisions / decisions.sum()
        gaps = self.decisions - share * self.decisions.sum(axis=1, keepdims=True)
        clustered = np.sum(gaps**2) / max(decisions @ (1 - share), 1)
        return float(max(squares.sum() / decisions.sum(), clustered))

    def _is_another_setting(self, counts: Floats) -> bool:
        """An arm can shift the day of a last visit a little, and a ramp shifts the shares a lot."""
        return bool(np.abs(logit(counts / counts.sum()) - logit(self.planned)).max() > RAMP)

    def _ratio_p_value(self, counts: Floats) -> float:
        """Exact binomial tails for each arm, since a hold-out may be due only a few units."""
        own = counts / self._design_effect
        rest = own.sum() - own
        above = np.where(own > 0, betainc(np.maximum(own, 1e-9), rest + 1, self.planned), 1)
        below = np.where(rest > 0, betainc(np.maximum(rest, 1e-9), own + 1, 1 - self.planned), 1)
        return float(2 * np.minimum(above, below).min() * _tests(len(own)))


def _tests(arms: int) -> int:
    return 1 if arms == 2 else arms  # the second of two mirrors the first
