"""Parquet files, which are read where they lie."""

from pathlib import Path

import pyarrow.parquet as pq

from wouldbe.logs.database import Database
from wouldbe.logs.parts import Part, header, parquet_scan, zones_of

Shapes = dict[str, list[str]]  # DuckDB's types for each schema met so far


def parquet_part(database: Database, path: Path, name: str, shapes: Shapes) -> Part:
    with path.open("rb") as stream, pq.ParquetFile(stream) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        shape = str(file.schema).partition("\n")[2]  # the first line is its address in memory
    names = header(schema.names, name)
    if shape not in shapes:
        shapes[shape] = list(database.types(parquet_scan([path])).values())
    columns = dict(zip(names, shapes[shape], strict=True))
    return Part(name, path, rows, columns, zones=zones_of(names, schema))


def read_every_page(path: Path) -> None:
    """Raises for damage that a query would meet only halfway through, or not at all."""
    with path.open("rb") as stream, pq.ParquetFile(stream, page_checksum_verification=True) as file:
        if sum(map(len, file.iter_batches(use_threads=False))) != file.metadata.num_rows:
            raise EOFError
