"""Reads any source as parts."""

import csv
import gzip
import lzma
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow.parquet as pq

from wouldbe.config.sources import Query, SourceSettings
from wouldbe.errors import DataError
from wouldbe.logs.database import Database
from wouldbe.logs.parts import Part, header, parquet_scan
from wouldbe.logs.readers.files import File, find_files
from wouldbe.logs.readers.queries import RESULT, query_batches
from wouldbe.logs.readers.text import convert_text

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, csv.Error)


class Reader:
    """Local Parquet is read where it lies; all else is converted into `scratch`."""

    def __init__(
        self, settings: SourceSettings, folder: Path, scratch: Path, limit: int | None = None
    ) -> None:
        self.settings, self.folder, self.scratch, self.limit = settings, folder, scratch, limit

    def read(self, source: Paths | Query) -> list[Part]:
        if isinstance(source, Query):
            return self._read_query(source)
        paths = [source] if isinstance(source, str | os.PathLike) else source
        files = find_files(
            [os.fspath(p) for p in paths], self.folder, self.settings.storage_options
        )
        parts: list[Part] = []
        faults = []
        for file in files:
            if self.limit and sum(part.rows for part in parts) >= self.limit:
                break
            try:
                parts.append(replace(self.read_file(file), partitions=file.partitions))
            except DataError as error:
                faults += error.checks
        if faults:
            raise DataError(faults)
        return parts

    def read_file(self, file: File) -> Part:
        before = file.stamp()
        path = Path(file.path)
        if not file.is_local:
            path = self.new_path(Path(file.name).suffix)
            file.download(path)
        part = self.convert(path, file.name)
        if file.is_local and file.stamp() != before:
            message = f"{file.name} changed while it was read. Run again once it is written."
            raise DataError.of("files", message)
        return part

    def convert(self, path: Path, name: str) -> Part:
        with path.open("rb") as stream:
            start = stream.read(4)
        try:
            if start == b"PAR1" or name.endswith(".parquet"):
                return _parquet_part(path, name)
            if start == b"PK\x03\x04":
                message = f"{name} is a workbook or a zip archive. Save the table as CSV."
                raise DataError.of("files", message)
            return convert_text(path, name, self.new_path(".parquet"), self.settings, self.limit)
        except UnicodeError:
            message = (
                f"{name} is not {self.settings.encoding} text. Set `encoding` (for init, "
                "--encoding) to the one it was saved in, such as cp1252 or utf-16."
            )
        except (*DAMAGE, duckdb.InvalidInputException):
            message = f"{name} is cut short or damaged. If it is still being written, run later."
        raise DataError.of("files", message)

    def new_path(self, suffix: str) -> Path:
        return self.scratch / f"{uuid4().hex}{suffix}"

    def _read_query(self, source: Query) -> list[Part]:
        parts = []
        for batch in query_batches(source, self.folder):
            pq.write_table(batch, path := self.new_path(".parquet"))
            parts.append(self.convert(path, RESULT))
        return parts


def _parquet_part(path: Path, name: str) -> Part:
    with Database() as database:
        scan = parquet_scan([path])
        types = database.types(scan)
        [(rows,)] = database.run("count", relation=scan)
    header(types, name)
    return Part(name, path, rows, types)
