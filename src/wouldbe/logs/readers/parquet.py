"""Parquet files, which are read where they lie unless they are very wide."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import batched, chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from wouldbe.logs.database import Database
from wouldbe.logs.parts import Part, header, parquet_scan, zones_of

BATCH_ROWS, FIELDS_AT_ONCE = 65_536, 64
PAGE_BYTES, SCAN_BYTES, GROUP_CELLS = 2**20, 2**29, 2**24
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
    with _verified(path) as file:
        for batches in _by_fields(file, BATCH_ROWS):
            if sum(map(len, batches)) != file.metadata.num_rows:
                raise EOFError


def is_too_wide(path: Path) -> bool:
    """Whether a scan would hold too much: DuckDB keeps a page and a dictionary of each column."""
    metadata = pq.read_metadata(path)
    sizes = (metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups))
    return bool(min(max(sizes, default=0), 2 * PAGE_BYTES * metadata.num_columns) > SCAN_BYTES)


def regroup(path: Path, target: Path) -> None:
    """Copies a file into small row groups. A few fields at a time go through scratch files."""
    with _verified(path) as file, TemporaryDirectory(dir=target.parent) as folder:
        schema, pieces = file.schema_arrow, list[str]()
        for batches in _by_fields(file, max(GROUP_CELLS // file.metadata.num_columns, 1)):
            pieces.append(f"{folder}/{len(pieces)}")
            first = next(batches)
            with pa.ipc.new_stream(pieces[-1], first.schema) as piece:
                for batch in chain([first], batches):
                    piece.write_batch(batch)
        with ExitStack() as stack:
            streams = [pa.ipc.open_stream(stack.enter_context(pa.OSFile(p))) for p in pieces]
            writer = stack.enter_context(pq.ParquetWriter(target, schema, use_dictionary=False))
            for group in zip(*streams, strict=True):
                columns = [column for batch in group for column in batch.columns]
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))


@contextmanager
def _verified(path: Path) -> Iterator[pq.ParquetFile]:
    options = {"page_checksum_verification": True, "pre_buffer": False}
    with path.open("rb") as stream, pq.ParquetFile(stream, **options) as file:
        yield file


def _by_fields(file: pq.ParquetFile, rows: int) -> Iterator[Iterator[pa.RecordBatch]]:
    """For a few fields at a time, all their batches."""
    names, groups = [path[0] for path in file.reader.column_paths], range(file.num_row_groups)
    fields = [list(leaves) for _, leaves in groupby(range(len(names)), names.__getitem__)]
    for some in batched(fields, FIELDS_AT_ONCE):
        yield file.reader.iter_batches(rows, groups, list(chain(*some)), use_threads=False)
