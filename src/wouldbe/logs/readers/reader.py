"""Reads any source as parts."""

import lzma
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from wouldbe.config.sources import Query, SourceSettings
from wouldbe.errors import ConfigError, DataError
from wouldbe.logs.database import Database
from wouldbe.logs.parts import DSJSON, JSON, Part, column_key, unread
from wouldbe.logs.readers.cells import with_readings
from wouldbe.logs.readers.copies import without_copies
from wouldbe.logs.readers.files import File, find_files
from wouldbe.logs.readers.parquet import Shapes, is_too_wide, parquet_part, read_every_page, regroup
from wouldbe.logs.readers.queries import RESULT, query_batches
from wouldbe.logs.readers.streams import decoded
from wouldbe.logs.readers.text import convert_text
from wouldbe.logs.union import packed

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
DAMAGE = EOFError, OSError, lzma.LZMAError, pa.ArrowException, duckdb.Error
PARQUET = b"PAR1"
OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"Obj\x01": "Avro",
    b"ARROW1": "Arrow",
    b"ORC\n": "ORC",
}


class Reader:
    """Local Parquet is read where it lies; all else is converted into `scratch`."""

    def __init__(
        self, database: Database, settings: SourceSettings, folder: Path, limit: int | None = None
    ) -> None:
        self.database, self.settings, self.folder, self.limit = database, settings, folder, limit
        self.scratch = database.scratch
        self._shapes: Shapes = {}

    def read(self, source: Paths | Query) -> list[Part]:
        """A part for every file. One that was not read has no rows, and a note that says why."""
        if isinstance(source, Query):
            return self._read_query(source)
        paths = [source] if isinstance(source, str | os.PathLike) else source
        options = self.settings.storage_options
        files = find_files([os.fspath(path) for path in paths], self.folder, options)
        parts = self._read_files(file for file in files if not file.note)
        columns = {column_key(name) for part in parts.values() for name in part.columns}
        unnamed = (file for file in files if file.note == ("other", ""))
        parts |= self._read_files(file for file in unnamed if self._resembles(file, columns))
        found = [parts.get(f.name) or unread(f.name, *f.note or ("other", "")) for f in files]
        found = packed(self.database, _without_reward_files(found))
        found = with_readings(self.database, found, self.settings)
        return found if self.limit else without_copies(self.database, found)

    def read_file(self, file: File) -> Part:
        before = file.stamp()
        path = Path(file.path)
        if not file.is_local:
            path = self.new_path(".download")
            file.download(path)
        part = self.convert(path, file.name)
        if file.is_local and file.stamp() != before:
            message = f"{file.name} changed while it was read. Run again once it is written."
            raise DataError.of("files", message)
        return part

    def convert(self, path: Path, name: str) -> Part:
        with path.open("rb") as stream:
            start = stream.read(8)
        for mark, kind in OTHER_FORMATS.items():
            if start.startswith(mark):
                raise DataError.of("files", f"{name} is {kind}. Save the table as CSV or Parquet.")
        try:
            if start.startswith(PARQUET) or name.endswith(".parquet"):
                part = parquet_part(self.database, path, name, self._shapes)
                if self.limit:
                    return part
                if is_too_wide(path):
                    regroup(path, target := self.new_path(".parquet"))
                    return replace(part, data=target)
                read_every_page(path)
                return part
            target, encoding = self.new_path(".parquet"), self.settings.encoding
            return convert_text(self.database, path, name, target, encoding, self.limit)
        except UnicodeError:
            message = (
                f"{name} is not {self.settings.encoding} text. Set `encoding` (for init, "
                "--encoding) to the one it was saved in, such as cp1252 or utf-16."
            )
        except DAMAGE as error:
            if getattr(error, "errno", None):  # the system's fault, such as a full disk
                raise
            message = f"{name} is cut short or damaged. If it is still being written, run later."
        raise DataError.of("files", message)

    def new_path(self, suffix: str) -> Path:
        return self.scratch / f"{uuid4().hex}{suffix}"

    def _read_files(self, files: Iterable[File]) -> dict[str, Part]:
        parts, faults, rows = {}, [], 0
        for file in files:
            if self.limit and rows >= self.limit:
                break
            try:
                parts[file.name] = part = replace(self.read_file(file), partitions=file.partitions)
                rows += part.rows
            except DataError as error:
                faults += error.checks
        if faults:
            raise DataError(faults)
        return parts

    def _resembles(self, file: File, columns: set[str]) -> bool:
        """Whether a file whose name tells nothing is Parquet, or begins with the log's columns."""
        with file.open() as stream:
            if stream.read(len(PARQUET)) == PARQUET:
                return True
            stream.seek(0)
            try:
                with decoded(stream, self.settings.encoding) as text:
                    line = column_key(text.readline(100_000))
            except (UnicodeError, *DAMAGE):
                return False
        held = [
            key for key in columns if re.search(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", line)
        ]
        return len(held) > len(columns) / 2 or '"_label_cost"' in line

    def _read_query(self, source: Query) -> list[Part]:
        parts = []
        for batch in query_batches(source, self.folder):
            try:
                pq.write_table(batch, path := self.new_path(".parquet"))
            except pa.ArrowNotImplementedError as error:
                remedy = "Cast that column to text, or leave it out."
                raise ConfigError(
                    f"The query gives a type that cannot be stored: {error}. {remedy}"
                ) from None
            parts.append(self.convert(path, RESULT))
        return parts


def _without_reward_files(parts: list[Part]) -> list[Part]:
    """Among DSJSON, a file of rewards alone holds no decisions. Elsewhere it is a table."""
    if not any(part.dialect == DSJSON for part in parts):
        return parts
    return [
        replace(part, rows=0, left_out=part.rows)
        if part.dialect == JSON and "RewardValue" in part.columns and "action" not in part.columns
        else part
        for part in parts
    ]
