"""Finds the files that a path, folder, glob or URL names."""

import glob
import os
import posixpath
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsspec

from wouldbe.config.sources import redact
from wouldbe.errors import ConfigError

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
        return "file" in self.system.protocol

    @property
    def partitions(self) -> dict[str, str]:
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}

    def stamp(self) -> dict[str, str]:
        """What the file system knows of it, which changes when it is written to."""
        self.system.invalidate_cache()
        return {key: str(value) for key, value in self.system.info(self.path).items()}


def find_files(addresses: list[str], folder: Path, options: dict[str, Any]) -> list[File]:
    """In the order given, each address's files by name; a file named twice is read once."""
    found: dict[str, Any] = {}
    roots = []
    for address in addresses:
        system, root, paths = _expand(address, folder, options)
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


def _expand(address: str, folder: Path, options: dict[str, Any]) -> tuple[Any, str, list[str]]:
    if "://" in address:
        options = {
            k: os.path.expandvars(v) if isinstance(v, str) else v for k, v in options.items()
        }
        try:
            url = os.path.expandvars(address)
            system, path = fsspec.url_to_fs(url, skip_instance_cache=True, **options)
        except (ImportError, ValueError) as error:
            raise ConfigError(f"Cannot open {redact(address)}: {redact(str(error))}") from None
        pattern = path
    else:
        system, own = fsspec.filesystem("file"), Path(address).expanduser()
        path = Path(os.path.abspath(folder / own)).as_posix()
        pattern = Path(os.path.abspath(Path(glob.escape(str(folder))) / own)).as_posix()
    if system.isfile(path):
        return system, posixpath.dirname(path), [path]
    if system.isdir(path):
        root, matches = path.rstrip("/"), [path]
    else:
        matches = system.glob(pattern) if "://" in address else glob.glob(pattern, recursive=True)
        root = path
        while glob.has_magic(root) and not system.isdir(root):
            root = posixpath.dirname(root)
    paths = [path for match in matches for path in _files_at(system, match)]
    return system, root, [path for path in paths if _is_finished(path.removeprefix(root))]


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
