"""The propensity audit: do the actions drawn bear out the probabilities logged?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from wouldbe.config import Config
from wouldbe.logs import Log
from wouldbe.logs.chunk import Chunk
from wouldbe.util.arrays import Ints, factorized
from wouldbe.util.merging import merge
from wouldbe.util.wording import count, listing, number, percent
from wouldbe.validation.propensities.causes import favourite_findings, likely_cause
from wouldbe.validation.propensities.counts import EDGES, LOW_BANDS, Counts, Draws, p_value
from wouldbe.validation.propensities.repeats import first_rows, repeats_actions
from wouldbe.validation.propensities.treatment import action_of_chance
from wouldbe.validation.suite import PROPENSITIES, Finding

MAX_ACTIONS = 200  # beyond it, too few rows fall to each action in a day or a feature's range
BANDED_CELLS = 4_000_000  # of a wide logging table, the bands see this many, or four to a row
MAX_SINGLETON_SHARE = 0.01  # of the actions; the unseen ones then add less than a harmless gap
WHOLE_LOG = 0  # stands for the day of a test that is not split by day


def why_no_audit(config: Config) -> str | None:
    if config.propensities == "estimated":
        return "The propensities are estimated, so there are no logged ones to audit."
    if not config.shape.has_discrete_actions:
        return "The densities of a continuous action are not audited."
    if not config.columns.action:
        return "Without `columns.action` there are no draws to count."
    if not (config.columns.propensity or config.columns.logging_probs):
        return "Without `columns.propensity` there is nothing to audit."
    return None


def days_of(day: Ints) -> tuple[list[int], Ints]:
    """The days that occur, and each row's index among them."""
    first = day.min()
    index, days = factorized(day - first)
    return (first + days).tolist(), index


@dataclass(frozen=True)
class Test:
    check: str
    count_draws: Callable[[Draws, Ints, int], Counts]
    describe: Callable[[int, Counts], str]  # one column's gap
    fine: str
    excess: bool = True
    shortfall: bool = False
    bound: float = 1  # on how far one draw can go against the gap looked for
    is_daily: bool = True
    share: float = 1  # of the log that it reads


@dataclass(frozen=True)
class Outcome:
    """A test's strongest evidence and, if that is significant, where it lies."""

    test: Test
    evidence: float
    words: str
    days: list[int]  # empty unless the other days are sound
    surplus: list[str]  # actions drawn too often


@dataclass(frozen=True)
class DrawCounts:
    by_test: dict[str, dict[int, Counts]]  # and by day
    largest_weight: float

    def __add__(self, other: "DrawCounts") -> "DrawCounts":
        largest = max(self.largest_weight, other.largest_weight)
        return DrawCounts(merge(self.by_test, other.by_test), largest)


class Audit:
    """Sums each test by day, a chunk at a time. `sample` decides which tests apply."""

    def __init__(self, log: Log, sample: Chunk) -> None:
        self.log, self.once_a_cluster = log, repeats_actions(sample)
        self.sample = self.draws(sample)
        self.has_table = self.sample.rows.logging is not None
        # The action can decide on which day a cluster first shows, so those draws have no day.
        self.tests = [
            replace(test, is_daily=test.is_daily and not self.once_a_cluster)
            for test in self._tests()
        ]
        self.counted = DrawCounts({}, 0.0)  # set to the whole log's, before any finding

    def draws(self, chunk: Chunk) -> Draws:
        if not self.log.config.shape.is_drawn_by_row:  # a table need not be given the items above
            chunk = replace(chunk, logging=None)
        rows = chunk.take(first_rows(chunk)) if self.once_a_cluster else chunk
        return Draws.of(rows, len(self.log.actions), self.log.rows)

    def count(self, chunk: Chunk) -> DrawCounts:
        draws = self.draws(chunk)
        (days, index), by_test = days_of(draws.rows.day), {}
        for test in self.tests:
            read, group = (draws, index) if test.share >= 1 else self._thin(draws, index, test)
            keys = days if test.is_daily else [WHOLE_LOG]
            counts = test.count_draws(read, group * test.is_daily, len(keys))
            by_test[test.check] = {day: counts[row] for row, day in enumerate(keys)}
        return DrawCounts(by_test, draws.sample_weight.max())

    def findings(self) -> list[Finding]:
        if fault := self._holds_chance_of_treatment():
            return [Finding("audit_actions", {"p_value": 0.0}, fault)]
        findings = [
            Finding(
                outcome.test.check,
                {"p_value": p_value(outcome.evidence)},
                f"{outcome.words} {self.cause}" if outcome is self._worst else outcome.words,
                outcome.test.fine,
            )
            for outcome in self._outcomes
        ]
        return findings if self._worst.words else [*findings, *favourite_findings(self.sample)]

    @property
    def cause(self) -> str:
        """Names the likely cause and its remedy, should the propensities be wrong."""
        surplus = [label for outcome in self._outcomes for label in outcome.surplus]
        return likely_cause(self.sample, self._worst.days, surplus, self._lacks_exploration())

    def _holds_chance_of_treatment(self) -> str | None:
        config, draws = self.log.config, self.sample
        if len(self.log.actions) != 2 or self.has_table or config.propensity_of is not None:
            return None
        code = action_of_chance(draws.rows.action, draws.propensity, draws.sample_weight)
        if code is None or not config.columns.propensity:
            return None
        label = self.log.actions[code]
        return (
            f"{config.columns.propensity!r} fits the chance of treatment, that is of {label!r}, on "
            "every row, and not the probability of the logged action, which for the other is 1 - "
            f"that. If so, set `propensity_of: {label}`."
        )

    @cached_property
    def _outcomes(self) -> list[Outcome]:
        return [self._outcome(test) for test in self.tests]

    @property
    def _worst(self) -> Outcome:
        return max(self._outcomes, key=lambda outcome: outcome.evidence)

    def action_gap(self, action: int, cell: Counts) -> str:
        label = f"'{self.log.actions[action]}'"
        if self.has_table:
            return f"{label} was drawn {_against(cell)}"
        ratio = number(cell.ratio)
        return f"{label} was drawn at least {ratio} times as often as its propensities allow"

    def _tests(self) -> Iterator[Test]:
        actions, has_table = len(self.log.actions), self.has_table
        fine = "No action was drawn out of step with its logged probability."
        by_action = Test(
            "audit_actions", Draws.by_action, self.action_gap, fine, shortfall=has_table
        )
        yield replace(by_action, is_daily=actions <= MAX_ACTIONS)
        if has_table:
            fine = "Likely and unlikely actions were each drawn as often as logged."
            share = max(BANDED_CELLS / self.log.rows, 4) / actions
            yield Test("audit_bands", Draws.by_band, _band_gap, fine, shortfall=True, share=share)
        else:
            if _knows_its_actions(self.log):
                fine = "1 / propensity averages no more than the number of actions."
                yield Test("audit_weights", Draws.inverses, _inverse_gap, fine, bound=actions)
            fine = "The log holds the exploration that its high propensities imply."
            count_draws = Draws.explorations
            yield Test(
                "audit_exploration", count_draws, _missing, fine, excess=False, shortfall=True
            )

    def _thin(self, draws: Draws, index: Ints, test: Test) -> tuple[Draws, Ints]:
        kept = np.flatnonzero(draws.rows.split_hash < test.share)
        return Draws.of(draws.rows.take(kept), draws.actions, self.log.rows), index[kept]

    def _outcome(self, test: Test) -> Outcome:
        days = sorted(self.counted.by_test[test.check])
        daily = Counts(
            *np.stack([self.counted.by_test[test.check][day].arrays for day in days], axis=1)
        )
        rule = test.bound * self.counted.largest_weight, test.excess, test.shortfall
        overall, by_day = daily.total().evidence(*rule), daily.evidence(*rule).max(axis=1)
        # Once a fault is shown, it is put down to days on weaker evidence than would show it.
        is_bad = np.array([_is_significant(each + np.log10(len(days))) for each in by_day])
        rest = daily[~is_bad].total().evidence(*rule).max()
        is_local = 0 < is_bad.sum() < len(days) and rest < 0
        bad_days = [day for day, bad in zip(days, is_bad, strict=True) if bad and is_local]
        counts = (daily[is_bad] if is_local else daily).total()
        columns = counts.evidence(*rule)
        ranked = np.argsort(-columns, kind="stable")
        shown = list(takewhile(lambda c: _is_significant(columns[c]), ranked)) or [ranked[0]]
        evidence = max(overall.max(), by_day.max())
        if not _is_significant(evidence):
            return Outcome(test, evidence, "", [], [])
        named = shown[:3] if test.check == "audit_actions" else shown[:1]
        gaps = "; ".join(test.describe(column, counts[column]) for column in named)
        dates = listing(str(np.datetime64(day, "D")) for day in bad_days)
        words = f"{f'On {dates}' if bad_days else 'Over the whole log'}, {gaps}."
        is_over = counts.observed > counts.expected
        surplus = [c for c in shown if is_over[c] and test.check == "audit_actions"]
        return Outcome(test, evidence, words, bad_days, [self.log.actions[c] for c in surplus])

    def _lacks_exploration(self) -> bool:
        """Whether the favourites were drawn too often, and so the other actions too seldom."""
        if not self.has_table:
            return any(o.words for o in self._outcomes if o.test.check == "audit_exploration")
        rows = self.sample.rows
        assert rows.logging is not None
        top = rows.logging.max(axis=1, keepdims=True)
        expected = np.sum(rows.logging * (rows.logging == top), axis=1)
        gaps = self.sample.sample_weight * ((self.sample.propensity >= top[:, 0] - 1e-6) - expected)
        return bool(gaps.sum() > 3 * np.sqrt(np.sum(gaps**2)))


def _is_significant(evidence: float) -> bool:
    return not PROPENSITIES.allows({"p_value": p_value(evidence)})


def _knows_its_actions(log: Log) -> bool:
    """Actions that were drawn only once are the sign of others that were never drawn."""
    once = sum(rows == 1 for rows in log.action_counts.values())
    return bool(log.config.actions or log.config.catalogue) or once <= MAX_SINGLETON_SHARE * len(
        log.actions
    )


def _against(cell: Counts) -> str:
    observed, expected = count(float(cell.observed), "time"), number(float(cell.expected))
    return f"{observed} where the logged probabilities give {expected}"


def _band_gap(column: int, cell: Counts) -> str:
    edge = EDGES[column % LOW_BANDS] / 1000
    band = f"of at most {percent(edge)}" if column < LOW_BANDS else f"above {percent(1 - edge)}"
    return f"actions with a probability {band} were drawn {_against(cell)}"


def _inverse_gap(_: int, cell: Counts) -> str:
    ratio = number(cell.ratio)
    return f"1 / propensity averages at least {ratio} times the number of actions, its limit"


def _missing(band: int, cell: Counts) -> str:
    edge = EDGES[band] / 1000
    return (
        f"the rows with a propensity above {percent(1 - edge)} imply "
        f"{number(float(cell.expected))} with one of at most {percent(edge)}, "
        f"and there are {number(float(cell.observed))}"
    )
