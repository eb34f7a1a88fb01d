"""Finds the files that a path, folder, glob or URL names."""

import glob
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsspec

from wouldbe.config.sources import from_environment
from wouldbe.errors import ConfigError
from wouldbe.util.redaction import redact

FORMATS = (".csv", ".tsv", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".dsjson")
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
UNFINISHED = (".tmp", ".part", ".partial", ".crc", ".crdownload", ".inprogress", "~")


@dataclass(frozen=True)
class File:
    system: Any  # an fsspec file system
    path: str
    name: str  # below the folder that the source names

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

    def download(self, target: Path) -> None:
        with _without_credentials(self.system, self.name):
            self.system.get_file(self.path, str(target))


def find_files(addresses: list[str], folder: Path, options: dict[str, Any]) -> list[File]:
    """In the order given, each address's files by name; a file named twice is read once."""
    found: dict[str, Any] = {}
    roots = []
    for address in addresses:
        system, path, pattern = _open(address, folder, options)
        with _without_credentials(system, address):
            root, paths = _expand(system, path, pattern)
        if not paths:
            where = "" if "://" in address or os.path.isabs(address) else f" in {folder}"
            raise ConfigError(f"No CSV, Parquet or JSON file matches {redact(address)}{where}.")
        found |= dict.fromkeys(sorted(paths), system)
        roots.append(root.split("/"))
    depth = len(list(takewhile(lambda steps: len(set(steps)) == 1, zip(*roots, strict=False))))
    return [
        File(system, path, _without_query("/".join(path.split("/")[depth:]), path))
        for path, system in found.items()
    ]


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


def _expand(system: Any, path: str, pattern: str) -> tuple[str, list[str]]:
    """The folder that the files' names start at, and the files."""
    if system.isfile(path):
        return posixpath.dirname(path), [path]
    if system.isdir(path):
        root, matches = path.rstrip("/"), [path]
    else:
        matches = glob.glob(pattern, recursive=True) if _is_local(system) else system.glob(pattern)
        root = path
        while glob.has_magic(root) and not system.isdir(root):
            root = posixpath.dirname(root)
    paths = [path for match in matches for path in _files_at(system, match)]
    return root, [path for path in paths if _is_finished(path.removeprefix(root))]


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


def _files_at(system: Any, path: str) -> list[str]:
    if not system.isdir(path):
        return [path]
    return [
        inner
        for inner in system.find(path)
        if any(inner.lower().removesuffix(packed).endswith(FORMATS) for packed in COMPRESSIONS)
    ]


def _is_finished(path: str) -> bool:
    """Writers keep their notes and unfinished work under names like _SUCCESS and .x.csv.tmp."""
    steps = [step for step in path.split("/") if "=" not in step]
    return not path.endswith(UNFINISHED) and not any(s.startswith((".", "_", "~$")) for s in steps)


def _without_query(name: str, path: str) -> str:
    return posixpath.basename(path.partition("?")[0]) if "://" in path else name
