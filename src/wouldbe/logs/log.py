"""A log, opened: its rows as chunks, and the facts of how they were selected."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa

from wouldbe.config import Config
from wouldbe.logs.actions import check_limits
from wouldbe.logs.arms import Totals, over_one_span, read_by_arm, summed
from wouldbe.logs.catalogue import read_catalogue
from wouldbe.logs.chunk import Chunk
from wouldbe.logs.chunking import in_pieces, to_chunk
from wouldbe.logs.clusters import MIN_CLUSTERS, PRIME, FoundCluster, Switchback
from wouldbe.logs.database import Database
from wouldbe.logs.expressions import blaming_expressions
from wouldbe.logs.in_memory import join_arrays
from wouldbe.logs.mapping import Mapping
from wouldbe.logs.mediators import Mediators
from wouldbe.logs.parts import CATALOGUE, LOGS, REWARDS, Inputs, side_sources
from wouldbe.logs.recounts import Way, recounted
from wouldbe.logs.relation import Relation
from wouldbe.logs.rewards import Events
from wouldbe.logs.selection import apply_window, drop_repeats, time_span
from wouldbe.logs.tables import LongTable
from wouldbe.logs.training import with_whole_days
from wouldbe.util.arrays import Ints
from wouldbe.util.private import private
from wouldbe.util.workers import by_shard

CHUNK_ROWS = 65_536
CHUNK_CELLS = 2_000_000
READ_CELLS = 8_000_000  # of all a chunk's columns, such as many features
KEPT_CELLS = 50_000_000  # the chunks of a log this small are kept between passes
SAMPLED_CELLS = 2_500_000


class Log:
    """Made by `open_log` or `open_snapshot`. Its chunks are sound only once it is validated."""

    groups: Sequence[str] = ()  # columns other than the cluster whose rows may not be independent
    users: str | None = None  # another such column, within which actions carry over
    switchback: Switchback | None = None
    mediators: Mediators | None = None
    written: Config  # as the user gave it; for a trial, `config` is that of its present reading
    _found: FoundCluster | None = None
    _propensities: Callable[[Chunk], Chunk] | None = None
    _rows_summed: int | None = None
    _span: tuple[datetime, datetime] | None
    _sampled: tuple[int, Any]  # the largest split hash read, and the rows up to it

    def __init__(
        self,
        database: Database,
        inputs: Inputs,
        config: Config,
        as_of: datetime | None = None,
        snapshot: str | None = None,
    ) -> None:
        self.config, self.snapshot = config, snapshot
        self._database = database
        check_limits(config)
        database.confine(p.data for ps in inputs.values() for p in ps if isinstance(p.data, Path))
        self._log = Relation(database, "logs", inputs[LOGS])
        self._sides = {
            key: Relation(database, f"side{number}", inputs[key])
            for number, key in enumerate(side_sources(config))
        }
        self.files = [part for each in (self._log, *self._sides.values()) for part in each.files]
        self.lines_left_out = sum(part.left_out for part in self._log.files)
        with blaming_expressions():
            join_arrays(self._log, config)
            self._select(as_of)
            self.written = config = with_whole_days(config, self._log)
            self.config = read_by_arm(config, self._log) if config.arms else config
            self._map()

    def without(self, row_indices: Ints) -> "Log":
        """Returns the log less these rows. The two share a database: closing one closes both."""
        log = self._copy()
        table = f"rows_{uuid4().hex}"
        self._database.add_view(table, pa.table({"row_index": row_indices}))
        log._log.view = table + "_kept"
        self._database.run("without", view=log._log.view, source=self._log.view, table=table)
        log._log.is_ordered = False
        log._map()
        return log

    def tied_by(
        self,
        cluster: FoundCluster | None,
        groups: Sequence[str],
        users: str | None,
        switchback: Switchback | None,
    ) -> "Log":
        """Returns the log with the columns that validation found to tie its rows."""
        log = self._copy()
        log.groups, log.users, log.switchback, log._found = groups, users, switchback, cluster
        if cluster:
            log._log.view = f"tied_{uuid4().hex}"
            self._database.run("renamed", view=log._log.view, source=self._log.view)
            log._map()
        return log

    def read_as(self, config: Config) -> "Log":
        """Returns the same rows under another config."""
        log = self._copy()
        log.config, log._log.view = config, f"read_{uuid4().hex}"
        self._database.run("renamed", view=log._log.view, source=self._log.view)
        log._map()
        return log

    def summed(self, totals: Totals) -> "Log":
        """Returns a log with one row for each unit or cluster."""
        log = self._copy()
        log.config = summed(self.config, log._log, self.mapping, totals)
        log._found, log.users, log._rows_summed = None, None, self.rows_read
        log._map()
        log._span = self.span
        return log

    def recounted(self, ways: dict[str, Way]) -> "Log":
        """Returns the log with each of these metrics also counted in its way."""
        if not ways:
            return self
        log = self._copy()
        log.config = recounted(self.config, self.written, log._log, ways)
        log._map()
        return log

    def over_one_span(self) -> "Log":
        """Returns the log with all of each user's events on the user's first decision."""
        log = self._copy()
        log.config = over_one_span(self.config, self.written, log._log, self.period)
        log._map()
        return log

    def with_mediators(self, features: list[str]) -> "Log":
        """Returns a log whose models do not see these features change within a cluster."""
        log = self._copy()
        log.mediators, log._kept = Mediators(features, "time" in self.mapping), {}
        return log

    def with_propensities(self, fill: Callable[[Chunk], Chunk]) -> "Log":
        """Returns a log whose chunks get their propensities from `fill`."""
        log = self._copy()
        log._propensities, log._kept = fill, {}
        return log

    @property
    def rows_read(self) -> int:
        """More than `rows`, if those hold totals."""
        return self._rows_summed or self.rows

    def hashed_keys(self, columns: Sequence[str], thinning: int = 1) -> pd.DataFrame:
        """By row index, a number for each column's value: 0 for a gap."""
        keys = [self._log.bind(name, "").key for name in columns]
        values = {"view": self._log.view, "mapped": self.mapping.view, "thinning": thinning}
        frame: pd.DataFrame = self._database.table("hashed_keys", keys=keys, **values).to_pandas()
        return frame.set_index("__place").set_axis(list(columns), axis=1)

    def codes(self, column: str) -> Ints:
        """Numbers the column's values from 0, in an array that a row index looks up."""
        keys = self.hashed_keys([column])[column]
        codes = np.zeros(keys.index.max() + 1, np.intp)
        codes[keys.index] = pd.factorize(keys, sort=True)[0]
        return codes

    def lane_codes(self) -> Ints | None:
        """The same, for the places in which a switchback's periods run side by side."""
        if self.switchback is None:
            return None
        lanes = self.switchback.lanes
        return self.codes(lanes) if lanes else np.zeros(self._log.places, np.int8)

    @property
    def span(self) -> tuple[datetime, datetime] | None:
        if self._span is None and "time" in self.mapping:
            first, last = time_span(self._log, self.mapping.columns["time"])
            if first and last:
                self._span = first.replace(tzinfo=UTC), last.replace(tzinfo=UTC)
        return self._span

    @property
    def fingerprint(self) -> str:
        """Equal for two openings of a snapshot that evaluate the same rows."""
        events = [self.reward_events.fates["counted"]] if self.reward_events else []
        rows = (self.snapshot, self.rows, self.span and [t.isoformat() for t in self.span], events)
        return hashlib.sha256(repr(rows).encode()).hexdigest()[:16]

    def segment_values(self, column: str) -> list[str]:
        """In the order of their codes."""
        return list(self.mapping.labels[self.mapping.segments[column]].names)

    def catalogue(self) -> pd.DataFrame:
        return read_catalogue(self._sides[CATALOGUE], self.config, self.actions)

    def own_columns(
        self, columns: Sequence[str], with_rows: bool = True, as_text: str | None = None
    ) -> pd.DataFrame:
        """Returns the user's own columns by row index. In `as_text`, numbers come as spelt."""
        bound = {name: self._log.bind(name, "") for name in columns}
        sql = {
            name: each.label if name == as_text and each.is_numeric else each.sql
            for name, each in bound.items()
        }
        values = {"view": self._log.view, "columns": sql, "with_rows": with_rows}
        frame: pd.DataFrame = self._database.table("own_rows", **values).to_pandas()
        return frame.set_index("__place").rename_axis(None)

    def unit_ids(self) -> pd.Series | None:
        """By row index, the id of each row's decision, episode or slate, if the log has one."""
        name = getattr(self.config.columns, self.config.shape.unit_key or "id")
        return self.own_columns([name])[name] if name else None

    def chunks(
        self, shard: int = 0, shards: int = 1, width: int | None = None, thinning: int = 1
    ) -> Iterator[Chunk]:
        """Sized for tables of this width; by default, a column for each action.

        `thinning` keeps one cluster in so many, at random.
        """
        size = min(CHUNK_ROWS, CHUNK_CELLS // (width or max(len(self.actions), 1)))
        size = min(size, READ_CELLS // len(self.mapping.columns))
        if (shard, shards, size, thinning) in self._kept:
            yield from self._kept[shard, shards, size, thinning]
            return
        mapping = self.mapping
        is_small, kept = self.rows * self._width <= KEPT_CELLS, []
        values = {"mapping": mapping, "rows": mapping.in_shard(shard, shards), "thinning": thinning}
        batches = self._database.batches("shard", size, **values)
        for table in in_pieces(batches, size, "cluster" in mapping):
            chunk = self._chunk(table)
            kept += [chunk] if is_small else []
            yield chunk
        if is_small:
            self._kept[shard, shards, size, thinning] = kept

    def sample(self, rows: int) -> Chunk:
        """Returns the whole clusters with the smallest split hashes: about that many rows."""
        mapping, rows = self.mapping, max(rows, MIN_CLUSTERS)
        top = PRIME * min(rows, self.rows) // self.rows
        if rows < self.rows and ("cluster" in mapping or rows < 1000):
            values = {"view": mapping.view, "rows": rows, "clusters": MIN_CLUSTERS}
            [(top,)] = self._database.run("sample_edge", **values)
        if top > self._sampled[0]:  # each read scans the whole log, so take enough for the next
            ahead = max(top, PRIME * min(SAMPLED_CELLS // self._width, self.rows) // self.rows)
            table = pa.concat_tables(by_shard(partial(self._sample_shard, ahead)))
            # Arrow sorts only the keys, where DuckDB would hold several copies of each row.
            self._sampled = ahead, table.sort_by([(key, "ascending") for key in mapping.order])
        table = self._sampled[1]
        return self._chunk(table[: np.searchsorted(table["split_hash"], top, "right")])

    def locate(self, row_indices: Sequence[int]) -> list[str]:
        words = [self._log.locate(int(row_index)) for row_index in row_indices]
        if "id" not in self.mapping:
            return words
        ids = self._labels("id", row_indices)
        return [where + private(f" (id {name})") for where, name in zip(words, ids, strict=True)]

    def locate_unit(self, row_index: int) -> str:
        """Names the decision, episode or slate that holds the row."""
        if not (unit := self.config.shape.unit_key):
            return self.locate([row_index])[0]
        label, row = self._labels("unit", [row_index])[0], self._log.locate(row_index)
        return private(f"{unit} {label}", f"the {unit} at {row}")

    def unit_labels(self, row_indices: Sequence[int]) -> list[str]:
        """Names each row's episode or slate: by its id to the log's owner, else by that row."""
        places = (self._log.locate(int(row_index)) for row_index in row_indices)
        return list(map(private, self._labels("unit", row_indices), places))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}, "_sampled": (-1, None)}

    @property
    def _width(self) -> int:
        """Roughly, the numbers that one row takes in memory."""
        mapping = self.mapping
        long = sum(isinstance(table, LongTable) for table in mapping.tables.values())
        return len(mapping.columns) + len(self.actions) * long + 8 * len(mapping.own)

    def _sample_shard(self, top: int, shard: int, shards: int) -> list[pa.Table]:
        rows = self.mapping.in_shard(shard, shards)
        return [self._database.table("sample", mapping=self.mapping, top=top, rows=rows)]

    def _chunk(self, rows: pa.Table) -> Chunk:
        chunk = to_chunk(rows, self.mapping)
        chunk = self.mediators.held(chunk) if self.mediators else chunk
        return self._propensities(chunk) if self._propensities else chunk

    def _copy(self) -> "Log":
        log = Log.__new__(Log)  # `copy` would drop the rows that were read
        vars(log).update(vars(self), _log=copy.copy(self._log))
        return log

    def _labels(self, column: str, row_indices: Sequence[int]) -> list[str]:
        sql = self.mapping.origins[column].value.label
        return [str(label) for label in self._log.values_at(row_indices, sql)]

    def _select(self, as_of: datetime | None) -> None:
        config, log = self.config, self._log
        events = Events(self._sides[REWARDS], config, config.rewards) if config.rewards else None
        timed_events = (events.relation, events.time) if events and events.time else None
        self.period = period = apply_window(log, config, as_of, timed_events)
        self.as_of = period.as_of.replace(tzinfo=UTC) if period else None
        self.repeats = drop_repeats(log, config)
        cut = period if period and period.is_cut else None
        self.reward_events = events.join(log, cut) if events else None

    def _map(self) -> None:
        """Sets all that depends on which rows the log holds."""
        mapping = Mapping(self.config, self._log, self._sides, self._found)
        self.mapping = mapping
        self.rows, self.columns = self._log.count(), list(self._log.types)
        self.actions, self.action_counts = mapping.actions, mapping.action_counts
        self.cluster = mapping.cluster
        self._span, self._sampled = None, (-1, None)
        self._kept: dict[tuple[int, ...], list[Chunk]] = {}
