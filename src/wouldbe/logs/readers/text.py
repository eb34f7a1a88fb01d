"""CSV and JSON Lines as people save them, turned into typed Parquet."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import duckdb
import fsspec

from wouldbe.config.sources import SourceSettings
from wouldbe.errors import DataError
from wouldbe.logs.database import Database, render
from wouldbe.logs.parts import EMPTY, Part, header, parquet_scan
from wouldbe.logs.readers import dsjson
from wouldbe.logs.readers.cells import choose_readings

DELIMITERS = ",;\t|"
HEAD_LINES = 200
_has_content = re.compile(r'[^\s,;|"\x1a]|^"$').search
_is_json_name = re.compile(r"(?i)\.(nd|ds)?jsonl?(\.\w{2,3})?$").search
_starts_json = re.compile(r'\s*(\{\s*("|$)|\[\s*(\{|$))').match


def convert_text(
    file: Path, name: str, target: Path, settings: SourceSettings, limit: int | None
) -> Part:
    """Reads `file`, or at least `limit` rows of it, and writes `target`."""
    with (
        Database() as database,
        fsspec.open(
            str(file), "rt", compression="infer", encoding=settings.encoding, expand=False
        ) as stream,
    ):
        lines = islice(filter(_has_content, stream), limit and limit + HEAD_LINES)
        head = [line.lstrip("\ufeff") for line in islice(lines, HEAD_LINES)]
        head = list(filter(_has_content, head))
        if not head:
            return Part(name, target, 0, {})
        if "\0" in head[0]:
            raise UnicodeError
        database.run("readings")
        delimiter, left_out = None, Counter[str]()
        if dsjson.is_dsjson(head[0]):
            _load_json(database, dsjson.decisions(chain(head, lines), name, left_out), name)
        elif _is_json_name(name) or _starts_json(head[0]):
            _load_json(database, chain(head, lines), name)
        else:
            delimiter = _load_csv(database, head, lines, name)
        readings = choose_readings(database, name, settings, delimiter)
        [(rows,)] = database.run("write_part", readings=readings, path=target)
        types = database.types(parquet_scan([target]))
        columns = {
            column: kind if column in readings.filled else EMPTY for column, kind in types.items()
        }
        return Part(name, target, rows, columns, left_out=left_out.total())


def _load_csv(database: Database, head: list[str], rest: Iterator[str], name: str) -> str:
    _, delimiter, start, names = max((_layout(head, d) for d in DELIMITERS), key=itemgetter(0))
    body = filter(head[start - 1].__ne__, chain(head[start:], rest))  # joined files repeat it
    names = header(names, name)
    try:
        database.run("load_csv", path=_save(database, body), names=names, delimiter=delimiter)
    except duckdb.InvalidInputException as error:
        row = re.search(r"Line: (\d+)", str(error))
        message = (
            f"{f'Row {row[1]} of ' if row else ''}{name} does not split into the header's "
            f"{len(names)} columns at {delimiter!r}. Look there for a stray quote or delimiter, "
            "a footer, or a line cut short because the file is still being written."
        )
        raise DataError.of("files", message) from None
    return delimiter


def _layout(head: list[str], delimiter: str) -> tuple[tuple[int, ...], str, int, list[str]]:
    """How well the delimiter fits, the line on which the data starts, and the header's cells."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows = [(cells, reader.line_num) for cells in reader]
    filled = [sum(bool(cell.strip()) for cell in cells) for cells, _ in rows]
    # A title fills a cell or two; the header is the first line to fill nearly all.
    enough = min(0.7 * max(filled), max(max(filled) - 1, 2))
    place = next(place for place, count in enumerate(filled) if count >= enough)
    names, start = rows[place]
    widths = Counter(len(cells) for cells, _ in rows[place + 1 :] or rows[place:])
    [(width, regular)] = widths.most_common(1)
    if width == len(names) + 1 and not any(cells[-1] for cells, _ in rows[place + 1 :]):
        names = [*names, ""]  # rows end with a delimiter
    elif width == len(names) - 1 and not names[-1]:
        names = names[:-1]  # the header alone does
    has_names = sum(any(map(str.isalpha, cell)) for cell in names)
    # A list in a cell, such as a|b|c|d, splits regularly too, but not until the header has passed.
    is_table = len(names) == width > 2 and all(len(c) == width for c, _ in rows[place + 1 :][:1])
    fit = is_table, -start * is_table, has_names if len(names) > 1 else 0, regular
    return fit, delimiter, start, names


def _load_json(database: Database, lines: Iterator[str], name: str) -> None:
    path = _save(database, lines)
    try:
        types = database.types(render("scan_json", path=path, types=None))
        # Scalars are read as text and typed as a CSV's cells are; nested values keep their shape.
        types = {key: kind if kind[-1] in ")]" else "VARCHAR" for key, kind in types.items()}
        scan = render("scan_json", path=path, types=types)
        database.run("load_json", scan=scan, types=types, names=header(types, name))
    except duckdb.InvalidInputException as error:
        cause = str(error).partition("\n")[0].replace(f'"{path}"', name).partition(": ")[2]
        message = (
            f"{cause} Each line must be one whole JSON object; is the file still being written?"
        )
        raise DataError.of("files", message) from None


def _save(database: Database, lines: Iterator[str]) -> Path:
    path = database.scratch / "lines"
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(lines)
    return path
