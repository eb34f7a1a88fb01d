"""Parts as one DuckDB view, and the config's names and expressions bound to it."""

import difflib
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from wouldbe.errors import ConfigError, DataError
from wouldbe.logs.database import Database, first_line, identifier, literal
from wouldbe.logs.parts import EMPTY, Part, column_key, parquet_scan
from wouldbe.util.wording import listing

INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
NUMBERS = {"BOOLEAN", "BIGINT", "HUGEINT", "DOUBLE", EMPTY}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def plain_type(kind: str) -> str:
    """One type for all integers, one for all fractions and one for all times, in UTC."""
    if kind.endswith("]"):
        return kind
    if kind in INTEGERS:
        return "BIGINT"
    if kind in ("UBIGINT", "UHUGEINT") or re.fullmatch(r"DECIMAL\(\d+, ?0\)", kind):
        return "HUGEINT"
    if kind.startswith(("FLOAT", "DECIMAL")):
        return "DOUBLE"
    if kind.startswith("TIMESTAMP"):
        return "TIMESTAMP"
    return "VARCHAR" if kind.startswith(("ENUM", "UUID")) else kind


def common_type(kinds: set[str]) -> str:
    kinds = {plain_type(kind) for kind in kinds} - {EMPTY}
    if len(kinds) <= 1:
        return next(iter(kinds), "DOUBLE")
    if kinds <= NUMBERS:
        return next(kind for kind in ("DOUBLE", "HUGEINT", "BIGINT") if kind in kinds)
    if all(kind.startswith("STRUCT") for kind in kinds):
        return "JSON"
    return "TIMESTAMP" if kinds == {"DATE", "TIMESTAMP"} else "VARCHAR"


@dataclass(frozen=True)
class Expression:
    """SQL for a value, and for each way of using it. What cannot be so used becomes null."""

    sql: str
    type: str

    @property
    def is_numeric(self) -> bool:
        return self.type in NUMBERS

    @property
    def number(self) -> str:
        return f"{self.sql}::double" if self.is_numeric else f"text_number({self.sql}::varchar)"

    @property
    def time(self) -> str:
        if self.type in ("TIMESTAMP", "DATE"):
            return f"{self.sql}::timestamp"
        return f"number_time({self.number})" if self.is_numeric else f"text_time({self.label})"

    @property
    def label(self) -> str:
        if self.type == "DOUBLE":
            return f"number_label({self.sql})"
        return f"{self.sql}::varchar"

    @property
    def key(self) -> str:
        """For grouping and hashing: integers stay as they are, since that is faster."""
        return self.sql if self.type == "BIGINT" else self.text_key

    @property
    def text_key(self) -> str:
        return self.label if self.is_numeric else f"nullif(trim({self.label}), '')"


class Relation:
    """A view with the user's columns and `__place`, the row's index over all parts."""

    def __init__(self, database: Database, view: str, parts: list[Part]) -> None:
        self.database, self.view = database, view
        self.parts = [part for part in parts if part.rows]
        if not self.parts:
            names = ", ".join(part.name for part in parts[:3]) or "the query's result"
            raise DataError.of("files", f"There are no rows in {names}.")
        self.starts = [0, *accumulate(part.rows for part in self.parts)]
        self.starts.pop()
        self.is_ordered = True  # until an expression looks beyond its own row
        self.types = self._merge_columns()
        self._names = {column_key(name): name for name in self.types}
        self._create_view()

    @property
    def name(self) -> str:
        first, more = self.parts[0].name, len({part.name for part in self.parts}) - 1
        return f"{first} and {more} more" if more else first

    def derive(self, query: str, **values: object) -> None:
        """Moves on to the view that the query makes from the present one."""
        view = f"{self.view}_{query}"
        self.database.run(query, view=view, source=self.view, **values)
        self.view = view

    def count(self) -> int:
        return int(self.database.run("count", relation=self.view)[0][0])

    def values_at(self, row_indices: Sequence[int], sql: str) -> list[Any]:
        wanted = [int(row_index) for row_index in row_indices]
        found = dict(
            self.database.run("values_at", view=self.view, row_indices=wanted, values=[sql])
            if wanted
            else []
        )
        return [found[row_index] for row_index in wanted]

    def to_frame(self, rows: int | None = None) -> pd.DataFrame:
        values = {"view": self.view, "columns": list(self.types), "limit": rows}
        return self.database.table("first_rows", **values).to_pandas()

    def add_column(self, name: str, kind: str) -> None:
        self.types[name], self._names[column_key(name)] = kind, name

    def column(self, name: str) -> Expression | None:
        found = self._names.get(column_key(name))
        return None if found is None else Expression(identifier(found), self.types[found])

    def bind(self, text: str, setting: str) -> Expression:
        """The column of that name, else the text as a SQL expression."""
        if column := self.column(text):
            return column
        try:
            sql = f"({duckdb.SQLExpression(text)})"
            # Beside `__place`, an aggregate fails to bind.
            kind = self.database.types(self.view, f"__place, {sql} as __value")["__value"]
        except duckdb.Error as error:
            raise ConfigError(f"{setting}: {self._explain(text, error)}") from None
        code = re.sub(r"'[^']*'|\"[^\"]*\"", "", sql.lower())
        if re.search(r"\b(random|uuid|uuidv\d|gen_random_uuid) ?\(", code):
            remedy = "Use `epsilon` or `probs` for a policy that draws at random."
            raise ConfigError(f"{setting}: {text!r} changes from one reading to the next. {remedy}")
        self.is_ordered &= not re.search(r"\b(over|select)\b", code)
        plain = plain_type(kind)
        return Expression(sql if plain == kind else f"{sql}::{plain}", plain)

    def missing(self, name: str) -> str:
        near = difflib.get_close_matches(column_key(name), self._names, n=1, cutoff=0.5)
        if near:
            return f"{self.name} has no column {name!r}. Did you mean {self._names[near[0]]!r}?"
        names = listing(map(repr, self.types), 30)
        return f"{self.name} has no column {name!r}. Its columns are {names}."

    def locate(self, row_index: int) -> str:
        index = bisect_right(self.starts, row_index) - 1
        name = self.parts[index].name
        while index and self.parts[index - 1].name == name:  # a query comes in many parts
            index -= 1
        return f"row {row_index - self.starts[index] + 1} of {name}"

    def _explain(self, text: str, error: Exception) -> str:
        unknown = re.search(r'(?:column|table) "(.+?)" (?:was )?not found', str(error))
        if re.fullmatch(r"[\w -]+", text) and (unknown or "-" in text or len(text.split()) < 3):
            return self.missing(text)
        if unknown:
            return f"{self.missing(unknown[1])} (In SQL, text goes in 'single quotes'.)"
        cause = "VARCHAR" in first_line(error) and self._stray_cell(text)
        fault = f"{text!r} is neither a column nor a SQL expression that works."
        return f"{fault} {cause or first_line(error)}"

    def _stray_cell(self, text: str) -> str | None:
        """One word among a column's numbers makes it text, which SQL will not do sums with."""
        for quoted, bare in re.findall(r'"([^"]+)"|(\w+)', text):
            if (column := self.column(quoted or bare)) and column.type == "VARCHAR":
                for row_index, cell in self.database.run(
                    "stray_cell", view=self.view, cell=column.sql
                ):
                    return (
                        f"{quoted or bare!r} is not a column of numbers, because "
                        f"{self.locate(row_index)} holds {cell[:40]!r}. Mend that, or read such "
                        f"cells as gaps: try_cast({column.sql} as double)."
                    )
        return None

    def _merge_columns(self) -> dict[str, str]:
        names: dict[str, str] = {}
        kinds: dict[str, set[str]] = {}
        for part in self.parts:
            folders = {key: _partition_type(value) for key, value in part.partitions.items()}
            for name, kind in (
                part.columns | {k: t for k, t in folders.items() if k not in part.columns}
            ).items():
                kinds.setdefault(names.setdefault(column_key(name), name.strip()), set()).add(kind)
        return {name: common_type(found) for name, found in kinds.items()}

    def _create_view(self) -> None:
        # Neighbouring files of one shape share a scan, so a thousand files need no long union.
        numbered = zip(self.parts, self.starts, strict=True)
        groups = groupby(numbered, lambda pair: (pair[0].columns, list(pair[0].partitions)))
        scans = [self._scan(*zip(*group, strict=True)) for _, group in groups]
        aliases = {key: name for key, name in self._names.items() if key != name.lower()}
        self.database.run("union_parts", view=self.view, scans=scans, aliases=aliases)

    def _scan(self, parts: tuple[Part, ...], starts: tuple[int, ...]) -> dict[str, object]:
        def by_file(values: list[object]) -> str:
            return f"{literal(values)}[file_index::int + 1]" if parts[1:] else literal(values[0])

        first = parts[0]
        held = {
            column_key(key): by_file([_partition(part.partitions[key]) for part in parts])
            for key in first.partitions
        }
        for name, kind in first.columns.items():
            sql = "null" if kind == EMPTY else identifier(name)
            sql = f"in_utc({sql})" if kind == "TIMESTAMP WITH TIME ZONE" else sql
            held[column_key(name)] = f"nullif({sql}, 'nan')" if kind in ("DOUBLE", "FLOAT") else sql
        return {
            "source": parquet_scan(p.data for p in parts)
            if isinstance(first.data, Path)
            else "frame",
            "start": by_file(list(starts)),
            "columns": [(n, held.get(column_key(n), "null"), t) for n, t in self.types.items()],
        }


def _partition(value: str) -> str | None:
    return None if value in ("", HIVE_NULL) else value


def _partition_type(value: str) -> str:
    if _partition(value) is None:
        return EMPTY
    return "BIGINT" if re.fullmatch(r"0|-?[1-9]\d{0,17}", value) else "VARCHAR"
