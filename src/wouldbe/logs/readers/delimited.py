"""CSV as people save it, turned into Parquet that holds every cell as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wouldbe.errors import DataError
from wouldbe.logs.parts import Part, header
from wouldbe.logs.readers.streams import LINE_LIMIT

DELIMITERS = ",;\t|"
HEAD_LINES = 200
BATCH_ROWS = 2_000
GROUP_CELLS = 1_000_000  # of a Parquet row group
_has_content = re.compile(r'[^\s,;|"\x1a]|^"$').search


@dataclass(frozen=True)
class _Layout:
    fit: tuple[int, ...]  # greater for a likelier delimiter
    delimiter: str
    start: int  # the line on which the data starts
    names: list[str]


def convert_csv(blocks: Iterable[str], name: str, target: Path, limit: int | None) -> Part:
    csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
    lines = filter(_has_content, chain.from_iterable(map(io.StringIO, blocks)))
    if not (head := list(islice(lines, HEAD_LINES))):
        return Part(name, target, 0, {})
    try:
        layout = _choose_layout(head)
    except csv.Error:
        raise EOFError from None
    names = header(layout.names, name)
    body = filter(head[layout.start - 1].__ne__, chain(head[layout.start :], lines))
    schema, rows = pa.schema(dict.fromkeys(names, pa.string())), 0
    with pq.ParquetWriter(target, schema, write_statistics=False) as writer:
        held: list[pa.RecordBatch] = []
        for batch in _batches(islice(_rows(body, layout, name), limit), layout, name):
            held.append(pa.record_batch(batch, schema))
            rows += len(held[-1])
            if len(held) * BATCH_ROWS * len(names) >= GROUP_CELLS:
                writer.write_table(pa.Table.from_batches(held))
                held = []
        writer.write_table(pa.Table.from_batches(held, schema))
    return Part(name, target, rows, dict.fromkeys(names, "VARCHAR"), dialect=layout.delimiter)


def _rows(lines: Iterable[str], layout: _Layout, name: str) -> Iterator[list[str]]:
    width, delimiter, count = len(layout.names), layout.delimiter, 0
    try:
        for cells in _split(lines, delimiter, strict=True):
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise csv.Error
            count += 1
            yield cells if len(cells) == width else cells[:width]
    except csv.Error:
        message = (
            f"Row {count + 1} of {name} does not split into the header's {width} columns at "
            f"{delimiter!r}. Look there for a stray quote or delimiter, a footer, or a line cut "
            "short because the file is still being written."
        )
        raise DataError.of("files", message) from None


def _split(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    if delimiter == " ":
        lines = (line.rstrip() + "\n" for line in lines)
    else:  # strictly, nothing may follow a closing quote
        unpadded = partial(re.compile(f'" +(?={re.escape(delimiter)}|$)').sub, '"')
        lines = (unpadded(line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _batches(rows: Iterator[list[str]], layout: _Layout, name: str) -> Iterator[list[pa.Array]]:
    """Columns of trimmed cells, without the headers that stand where files were joined."""
    names = [each.strip().lower() for each in layout.names]
    known, count = pa.array([each for each in names if each], pa.string()), 0
    while flat := list(chain.from_iterable(islice(rows, BATCH_ROWS))):
        cells = pc.utf8_trim_whitespace(pa.array(flat, pa.string()))
        places = np.arange(len(cells)).reshape(-1, len(names))
        is_name = pc.is_in(pc.utf8_lower(cells), known).to_numpy(zero_copy_only=False)
        is_header = is_name[places].sum(axis=1) > max(len(known) / 2, 1)
        for row in np.flatnonzero(is_header):
            if [flat[place].strip().lower() for place in places[row]] != names:
                message = (
                    f"Row {count + row + 1} of {name} is a second header, with other columns or "
                    "another order than the first. Keep the files that were joined apart."
                )
                raise DataError.of("files", message)
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        count += len(places) - int(is_header.sum())
        yield [cells.take(column) for column in places[~is_header].T]


def _choose_layout(head: list[str]) -> _Layout:
    text = "".join(head)
    layouts = [_layout(head, each) for each in DELIMITERS if each in text or each == ","]
    best = max(layouts, key=lambda layout: layout.fit)
    if len(_layout(head[:1], best.delimiter).names) == 1:  # else spaces are within the cells
        spaced = _layout(head, " ")
        is_header = len(best.names) == 1 or spaced.fit[0]  # and not a title
        if spaced.start == 1 and is_header and (not best.fit[0] or '" "' in head[0]):
            return spaced
    return best


def _layout(head: list[str], delimiter: str) -> _Layout:
    reader = _split(head, delimiter, strict=False)
    rows = [(cells, reader.line_num) for cells in reader]
    filled = [len(cells) - cells.count("") for cells, _ in rows]
    # A title fills a cell or two; the header is the first line to fill nearly all.
    enough = min(0.7 * max(filled), max(max(filled) - 1, 2))
    place = next(place for place, count in enumerate(filled) if count >= enough)
    (names, start), below = rows[place], [cells for cells, _ in rows[place + 1 :]]
    [(width, regular)] = Counter(map(len, below or [names])).most_common(1)
    if width == len(names) + 1 and not any(cells[-1] for cells in below):
        names = [*names, ""]  # rows end with a delimiter
    elif width == len(names) + 1 and _has_row_names(head[start], below, delimiter):
        names = ["", *names]
    elif width == len(names) - 1 and not names[-1]:
        names = names[:-1]  # the header alone ends with one
    has_names = sum(any(map(str.isalpha, cell)) for cell in names)
    # A list in a cell, such as a|b|c|d, splits regularly too, but not until the header has passed.
    is_table = len(names) == width > 2 and all(len(cells) == width for cells in below[:1])
    fit = is_table, -start * is_table, has_names if len(names) > 1 else 0, regular
    return _Layout(fit, delimiter, start, names)


def _has_row_names(line: str, rows: list[list[str]], delimiter: str) -> bool:
    """R begins each row with its name, in quotes or else a number, and gives that no header."""
    firsts = [cells[0] for cells in rows]
    is_numbered = delimiter.isspace() and all(map(str.isdigit, firsts))
    return len(set(firsts)) == len(firsts) and (line.startswith('"') or is_numbered)
