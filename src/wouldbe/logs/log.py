"""A log, opened: its checks, and its rows as chunks."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np
import pandas as pd

from wouldbe.config import Config
from wouldbe.errors import ConfigError, DataError
from wouldbe.logs.actions import check_limits
from wouldbe.logs.catalogue import read_catalogue
from wouldbe.logs.chunk import Chunk
from wouldbe.logs.chunking import in_pieces, to_chunk
from wouldbe.logs.clusters import MIN_CLUSTERS, PRIME
from wouldbe.logs.database import Database, first_line
from wouldbe.logs.labels import Vocabulary
from wouldbe.logs.mapping import Mapping
from wouldbe.logs.parts import CATALOGUE, LOGS, REWARDS, Inputs, side_sources
from wouldbe.logs.relation import Relation
from wouldbe.logs.rewards import Events
from wouldbe.logs.selection import apply_window, drop_repeats, time_span
from wouldbe.result import Check
from wouldbe.validation.judge import Finding, judge
from wouldbe.validation.literals import literal_findings
from wouldbe.validation.profile import row_findings, unit_findings
from wouldbe.validation.rows import row_rules
from wouldbe.validation.suites import own_checks

CHUNK_ROWS = 65_536
CHUNK_CELLS = 2_000_000
KEPT_CELLS = 50_000_000  # the chunks of a log this small are kept between passes
SAMPLED_CELLS = 2_500_000
Reopen = tuple[Callable[..., "Log"], tuple[Any, ...]]


class Log:
    """Made by `open_log` or `open_snapshot`. Call `validate` before reading rows."""

    def __init__(
        self,
        database: Database,
        inputs: Inputs,
        config: Config,
        as_of: datetime | None = None,
        snapshot: str | None = None,
        reopen: Reopen | None = None,
    ) -> None:
        self.config, self.snapshot = config, snapshot
        self.checks: list[Check] = []
        self._database, self._reopen = database, reopen
        self._kept: dict[tuple[int, int, int], list[Chunk]] = {}
        self._sampled: tuple[int, Any] = -1, None  # the largest draw read, and the rows up to it
        check_limits(config)
        database.run("conversions")
        database.confine(p.data for ps in inputs.values() for p in ps if isinstance(p.data, Path))
        self._log = Relation(database, "logs", inputs[LOGS])
        self._sides = {
            key: Relation(database, f"side{number}", inputs[key])
            for number, key in enumerate(side_sources(config))
        }
        with _blaming_expressions():
            self._findings = self._select(as_of)
            self._mapping = Mapping(config, self._log, self._sides)
            if config.bad_rows:
                self._findings += self._quarantine()
        self.rows = self._log.count()
        self.columns = list(self._log.types)
        self.actions, self.action_counts = self._mapping.actions, self._mapping.action_counts
        self.cluster = self._mapping.cluster

    @cached_property
    def span(self) -> tuple[datetime, datetime] | None:
        if "time" not in self._mapping:
            return None
        first, last = time_span(self._log, self._mapping.columns["time"])
        return (first.replace(tzinfo=UTC), last.replace(tzinfo=UTC)) if first and last else None

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two openings of a snapshot that evaluate the same rows."""
        events = [finding.fine for finding in self._findings if finding.check == "reward_events"]
        rows = (self.snapshot, self.rows, self.span and [t.isoformat() for t in self.span], events)
        return hashlib.sha256(repr(rows).encode()).hexdigest()[:16]

    def action_index(self, label: str) -> int | None:
        """Where a label stands in `actions`, allowing for 1.0, padding and case."""
        return self._vocabulary.index(label)

    def catalogue(self) -> pd.DataFrame:
        return read_catalogue(self._sides[CATALOGUE], self.config, self.actions)

    def validate(self) -> list[Check]:
        if not self.checks:
            mapping = self._mapping
            with _blaming_expressions():
                rows = [*row_findings(mapping, row_rules(mapping)), *unit_findings(mapping)]
                rows += literal_findings(mapping)
            findings = [*self._findings, *self._notes(), *rows]
            self.checks = [*judge("rows", findings), *own_checks(mapping, self.rows)]
        if any(check.status == "fail" for check in self.checks):
            raise DataError(self.checks)
        return list(self.checks)

    def chunks(self, shard: int = 0, shards: int = 1, width: int | None = None) -> Iterator[Chunk]:
        """Sized for tables of this width; by default, a column for each action."""
        size = min(CHUNK_ROWS, CHUNK_CELLS // (width or max(len(self.actions), 1)))
        if (shard, shards, size) in self._kept:
            yield from self._kept[shard, shards, size]
            return
        mapping = self._mapping
        is_small, kept = self.rows * self._width <= KEPT_CELLS, []
        values = {"mapping": mapping, "shard": shard, "shards": shards}
        batches = self._database.batches("shard", size, **values)
        for table in in_pieces(batches, size, "cluster" in mapping):
            chunk = to_chunk(table, mapping)
            kept += [chunk] if is_small else []
            yield chunk
        if is_small:
            self._kept[shard, shards, size] = kept

    def sample(self, rows: int) -> Chunk:
        """The whole clusters with the smallest draws, about that many rows."""
        mapping, rows = self._mapping, max(rows, MIN_CLUSTERS)
        top = PRIME * min(rows, self.rows) // self.rows
        if rows < self.rows and ("cluster" in mapping or rows < 1000):
            values = {"view": mapping.view, "rows": rows, "clusters": MIN_CLUSTERS}
            [(top,)] = self._database.run("sample_edge", **values)
        if top > self._sampled[0]:  # each read scans the whole log, so take enough for the next
            reach = max(top, PRIME * min(SAMPLED_CELLS // self._width, self.rows) // self.rows)
            self._sampled = reach, self._database.table("sample", mapping=mapping, top=reach)
        table = self._sampled[1]
        return to_chunk(table[: np.searchsorted(table["split_hash"], top, "right")], mapping)

    def locate(self, row_indices: Sequence[int]) -> list[str]:
        words = [self._log.locate(int(row_index)) for row_index in row_indices]
        if "id" not in self._mapping:
            return words
        ids = self._labels("id", row_indices)
        return [f"{where} (id {name})" for where, name in zip(words, ids, strict=True)]

    def unit_labels(self, row_indices: Sequence[int]) -> list[str]:
        return self._labels("unit", row_indices)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Reopen:
        if self._reopen is None:
            raise TypeError("Only a log from a stored snapshot can be pickled.")
        return self._reopen

    @property
    def _width(self) -> int:
        """Roughly, the numbers that one row takes in memory."""
        mapping = self._mapping
        return len(mapping.columns) + len(self.actions) * len(mapping.joins) + 8 * len(mapping.own)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.actions)

    def _labels(self, column: str, row_indices: Sequence[int]) -> list[str]:
        sql = self._mapping.origins[column].value.label
        return [str(label) for label in self._log.values_at(row_indices, sql)]

    def _select(self, as_of: datetime | None) -> list[Finding]:
        config, log = self.config, self._log
        events = Events(self._sides[REWARDS], config, config.rewards) if config.rewards else None
        period, findings = apply_window(log, config, as_of, events.last if events else None)
        self.as_of = period.as_of.replace(tzinfo=UTC) if period else None
        findings += drop_repeats(log, config)
        return findings + (events.join(log, period) if events else [])

    def _quarantine(self) -> list[Finding]:
        """Sets bad rows aside, each with its whole episode or slate, if they fit the budget."""
        mapping, rules = self._mapping, row_rules(self._mapping)
        found = [*row_findings(mapping, rules), *unit_findings(mapping)]
        [(bad,)] = self._database.run(
            "quarantine", view=mapping.view, rules=rules, has_units="unit" in mapping
        )
        rows, budget = self._log.count(), self.config.bad_rows
        share = f"{bad:,} of {rows:,} rows ({bad / rows:.2%})"
        if bad > budget * rows:
            return [Finding("quarantine", bad, f"{share} are bad: more than `bad_rows` allows.")]
        if bad:
            self._log.derive("without", table="quarantine")
            self._log.is_ordered = False
            self._mapping = Mapping(self.config, self._log, self._sides)
        causes = " ".join(finding.fault for finding in found if finding.statistic)
        fault = f"{share} were quarantined, and the result is for the others. {causes}"
        return [Finding("quarantine", bad, fault, "No row needed quarantine.")]

    def _notes(self) -> Iterator[Finding]:
        if left_out := sum(part.left_out for part in self._log.parts):
            fault = (
                f"Left out as not decisions (_skipLearn, or a reward alone): {left_out:,} lines."
            )
            yield Finding("not_decisions", left_out, fault)
        if self.cluster and not self.config.columns.cluster:
            fault = (
                f"Values of {self.cluster!r} recur, so rows that share one are treated as "
                "dependent. Set `columns.cluster` to confirm that, or to choose another column."
            )
            yield Finding("undeclared_cluster", 1, fault)


@contextmanager
def _blaming_expressions() -> Iterator[None]:
    """Our own conversions never raise, so one that does is in the config's SQL."""
    try:
        yield
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        remedy = "try_cast() or try() gives null in place of an error."
        message = f"A SQL expression of the config fails on some row: {first_line(error)}. {remedy}"
        raise ConfigError(message) from None
