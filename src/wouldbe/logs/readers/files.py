"""Finds the files that a path, folder, glob or URL names."""

import glob
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import fsspec

from wouldbe.config.sources import from_environment
from wouldbe.errors import ConfigError, DataError
from wouldbe.logs.parts import Note
from wouldbe.util.redaction import redact

FORMATS = (".csv", ".tsv", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".dsjson")
PLAIN = ("", ".txt", ".log", ".dat", ".tab")
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4")
UNFINISHED = (".tmp", ".part", ".partial", ".crc", ".crdownload", ".inprogress", "~")
# Their folders keep files of rows that were since replaced or deleted.
TABLE_FORMATS = {
    "a Delta Lake": "_delta_log",
    "a Hudi": ".hoodie",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Paimon": "snapshot/LATEST",
}


@dataclass(frozen=True)
class File:
    system: Any  # an fsspec file system
    path: str
    name: str  # below the folder that the source names
    within: str = ""  # the archive or host, where `path` does not say it
    note: Note | None = None  # why it is not to be read, or not without a look

    @property
    def is_local(self) -> bool:
        return _is_local(self.system)

    @property
    def partitions(self) -> dict[str, str]:
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}

    def stamp(self) -> dict[str, str]:
        """What the file system knows of it, which changes when it is written to."""
        self.system.invalidate_cache()
        with _without_credentials(self.system, self.name):
            return {key: str(value) for key, value in self.system.info(self.path).items()}

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _without_credentials(self.system, self.name), self.system.open(self.path) as stream:
            yield stream

    def download(self, target: Path) -> None:
        with _without_credentials(self.system, self.name):
            self.system.get_file(self.path, str(target))


def find_files(addresses: list[str], folder: Path, options: dict[str, Any]) -> list[File]:
    """In the order given, each address's files by name. No two of them share a name."""
    found: dict[tuple[str, str], File] = {}
    roots = []
    for address in addresses:
        system, path, pattern = _open(address, folder, options)
        with _without_credentials(system, address):
            root, notes = _expand(system, path, pattern)
        if all(notes.values()):
            where = "" if "://" in address or os.path.isabs(address) else f" in {folder}"
            raise ConfigError(f"No CSV, Parquet or JSON file matches {redact(address)}{where}.")
        if path not in notes:
            _refuse_table_formats(system, [*notes], address)
        first, _, outer = from_environment(address).partition("::")
        within = "" if _is_local(system) else outer or "/".join(first.split("/")[:3])
        for path, note in sorted(notes.items()):
            if not note or (within, path) not in found:
                found[within, path] = File(system, path, "", within, note)
        roots.append(root.split("/"))
    depth = len(list(takewhile(lambda steps: len(set(steps)) == 1, zip(*roots, strict=False))))
    files, taken = [], Counter[str]()
    for file in found.values():
        name = _without_query("/".join(file.path.split("/")[depth:]), file.path)
        taken[name] += 1
        files.append(replace(file, name=f"{name} ({taken[name]})" if taken[name] > 1 else name))
    return _without_links(files)


def _open(address: str, folder: Path, options: dict[str, Any]) -> tuple[Any, str, str]:
    """The file system, the path in it, and that path as a glob."""
    target = from_environment(address)
    if "://" not in target:
        own = Path(target).expanduser()
        path = Path(os.path.abspath(folder / own)).as_posix()
        pattern = Path(os.path.abspath(Path(glob.escape(str(folder))) / own)).as_posix()
        return fsspec.filesystem("file"), path, pattern
    options = {k: from_environment(v) if isinstance(v, str) else v for k, v in options.items()}
    try:
        system, path = fsspec.url_to_fs(target, skip_instance_cache=True, **options)
    except (ImportError, ValueError) as error:
        raise ConfigError(f"Cannot open {redact(address)}: {redact(str(error))}") from None
    return system, path, path


def _expand(system: Any, path: str, pattern: str) -> tuple[str, dict[str, Note | None]]:
    """The folder that the files' names start at, and the files."""
    if system.isfile(path):
        return posixpath.dirname(path), {path: None}
    if system.isdir(path):
        root, matches = path.rstrip("/"), [path]
    else:
        matches = glob.glob(pattern, recursive=True) if _is_local(system) else system.glob(pattern)
        root = path
        while glob.has_magic(root) and not system.isdir(root):
            root = posixpath.dirname(root)
    notes: dict[str, Note | None] = {}
    for match in matches:
        is_folder = system.isdir(match)
        for inner in _files_in(system, match) if is_folder else [match]:
            if hidden := _hidden_part(inner.removeprefix(root)):
                notes[root + hidden] = "hidden", ""
            elif _is_local(system) and not os.path.isfile(inner):
                notes[inner] = "broken", ""
            else:
                notes[inner] = (
                    ("other", "") if is_folder and _suffix(inner) not in FORMATS else None
                )
    if all(notes.values()):  # as Athena, Hive and R name theirs
        plain = [p for p, note in notes.items() if note == ("other", "") and _suffix(p) in PLAIN]
        notes |= dict.fromkeys(plain)
    return root, notes


def _refuse_table_formats(system: Any, paths: list[str], address: str) -> None:
    """Looks for a format's marks among the files, and in the folders above them."""
    above = [] if "http" in system.protocol else PurePosixPath(posixpath.commonpath(paths)).parents
    folders = [posixpath.commonpath(paths), *map(str, above)] if above else []
    folders += {posixpath.dirname(path) for path in paths if _is_local(system)}
    for kind, mark in TABLE_FORMATS.items():
        marked = any(PurePosixPath(path).match(mark) for path in paths)
        for folder in folders:
            with suppress(Exception):  # above the source, a bucket may forbid us to look
                if system.exists(f"{folder}/{mark.partition('/')[0]}"):
                    marked = marked or bool(system.glob(f"{glob.escape(folder)}/{mark}"))
        if marked:
            message = (
                f"{redact(address)} holds files of {kind} table, which keeps rows that were since "
                "changed or deleted. Export its current rows to Parquet, or read it with a query."
            )
            raise DataError.of("files", message)


def _without_links(files: list[File]) -> list[File]:
    """A file that is reached by several links is read once, by its own name if it can be."""
    local = [file for file in files if file.is_local and file.note in (None, ("other", ""))]
    real = {file.path: os.path.realpath(file.path) for file in local}
    originals: dict[str, File] = {}
    for file in sorted(
        local, key=lambda f: (bool(f.note), os.path.islink(f.path), -len(f.partitions))
    ):
        originals.setdefault(real[file.path], file)
    firsts = (originals.get(real.get(file.path, ""), file) for file in files)
    return [
        file if first is file else replace(file, note=("copy", first.name))
        for file, first in zip(files, firsts, strict=True)
    ]


def _is_local(system: Any) -> bool:
    return "file" in system.protocol


@contextmanager
def _without_credentials(system: Any, name: str) -> Iterator[None]:
    """Each remote file system raises its own kinds, and quotes the signed URL in them."""
    try:
        yield
    except Exception as error:
        if _is_local(system):
            raise
        cause = f"{type(error).__name__}: {redact(str(error))}"
        raise ConnectionError(f"{redact(name)} could not be read. {cause}") from None


def _files_in(system: Any, folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Follows links, but not in a circle. A hidden folder stands for all that it holds."""
    if not _is_local(system):
        yield from (path for path in system.find(folder) if not path.endswith("/"))
    elif (real := os.path.realpath(folder)) not in above:
        for entry in list(os.scandir(folder)):
            path = Path(entry.path).as_posix()
            if entry.is_dir() and not _hidden_part(entry.name):
                yield from _files_in(system, path, (*above, real))
            else:
                yield path


def _suffix(path: str) -> str:
    stem, suffix = posixpath.splitext(path.lower())
    return posixpath.splitext(stem)[1] if suffix in COMPRESSIONS else suffix


def _hidden_part(path: str) -> str | None:
    """Writers keep their notes and unfinished work under names like _SUCCESS and .x.csv.tmp."""
    steps = path.split("/")
    for count, step in enumerate(steps, 1):
        if "=" not in step and step.startswith((".", "_", "~$")):
            return "/".join(steps[:count])
    return path if path.endswith(UNFINISHED) else None


def _without_query(name: str, path: str) -> str:
    return posixpath.basename(path.partition("?")[0]) if "://" in path else name
