"""Immutable snapshots, named by their content, that share their parts.

store/format                 the layout's version
store/parts/HASH.parquet     one source file, typed; HASH.json says what it holds
store/seen/STAMP             the part for a file of that path, size and time
store/snapshots/ID/          manifest.json, and snapshot.duckdb with a view of each table
store/scratch/               work in progress; all else arrives by rename
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from wouldbe.config import Config
from wouldbe.errors import ConfigError, DataError
from wouldbe.logs.database import Database, identifier
from wouldbe.logs.log import Log
from wouldbe.logs.opening import log_source
from wouldbe.logs.parts import LOGS, Inputs, Part, side_sources
from wouldbe.logs.readers.files import File
from wouldbe.logs.readers.reader import Reader
from wouldbe.logs.relation import Relation

FORMAT = 1
CHANGE_MARKS = {"mtime", "etag", "lastmodified", "last_modified", "updated", "generation"}


@dataclass(frozen=True)
class Snapshot:
    id: str
    files: list[str]  # of the log itself
    rows: int  # as read: before the window and de-duplication
    path: Path  # opens in plain DuckDB


def ingest(config: Config, home: Path) -> str:
    """Stores every source of the config, and returns the snapshot's id."""
    with _locked(home) as store:
        reader = _StoringReader(config, store)
        sources = {LOGS: log_source(config), **side_sources(config)}
        inputs = {key: reader.read(source) for key, source in sources.items()}
        manifest = {key: [_entry(part) for part in parts] for key, parts in inputs.items()}
        snapshot = _digest(manifest)[:16]
        folder = store / "snapshots" / snapshot
        if not folder.exists():
            draft = reader.new_path("")
            draft.mkdir()
            (draft / "manifest.json").write_text(json.dumps(manifest, indent=1))
            _write_views(draft / "snapshot.duckdb", inputs)
            _publish(draft, folder)
        return snapshot


def open_snapshot(
    config: Config, home: Path, snapshot_id: str, as_of: datetime | None = None
) -> Log:
    inputs = _load(home, snapshot_id)
    if absent := side_sources(config).keys() - inputs.keys():
        raise ConfigError(f"{min(absent)}: snapshot {snapshot_id} was stored without that source.")
    reopen = open_snapshot, (config, home.resolve(), snapshot_id, as_of)
    with ExitStack() as on_error:
        log = Log(on_error.enter_context(Database()), inputs, config, as_of, snapshot_id, reopen)
        on_error.pop_all()
        return log


def describe_snapshot(home: Path, snapshot_id: str) -> Snapshot:
    parts = _load(home, snapshot_id)[LOGS]
    path = _store(home) / "snapshots" / snapshot_id / "snapshot.duckdb"
    files = list(dict.fromkeys(part.name for part in parts))
    return Snapshot(snapshot_id, files, sum(part.rows for part in parts), path)


def list_snapshots(home: Path) -> list[str]:
    return sorted(path.parent.name for path in _store(home).glob("snapshots/*/manifest.json"))


def prune(home: Path, keep: Collection[str]) -> int:
    """Deletes the other snapshots, and the parts that only they use. Returns the bytes freed."""
    with _locked(home) as store:
        before = _size(store)
        kept = set(list_snapshots(home)) & set(keep)
        used = {e["part"] for id_ in kept for es in _manifest(home, id_).values() for e in es}
        for snapshot in set(list_snapshots(home)) - kept:
            (store / "snapshots" / snapshot).rename(store / "scratch" / snapshot)
        for path in [*store.glob("parts/*.json"), *store.glob("parts/*.parquet")]:
            if path.stem not in used:
                path.unlink()
        for path in store.glob("seen/*"):
            if path.read_text() not in used:
                path.unlink()
    return before - _size(store)


class _StoringReader(Reader):
    def __init__(self, config: Config, store: Path) -> None:
        super().__init__(config, config.folder, store / "scratch")
        self.store = store
        self.recipe = [FORMAT, config.encoding, config.decimal, config.day_first]

    def read_file(self, file: File) -> Part:
        stamp = file.stamp()
        seen = self.store / "seen" / _digest([self.recipe, file.system.protocol, stamp])
        if seen.exists() and (part := _stored_part(self.store, seen.read_text(), file.name)):
            return part
        part = super().read_file(file)
        if CHANGE_MARKS & {key.lower() for key in stamp}:
            self._write(seen, _entry(part)["part"])
        return part

    def convert(self, path: Path, name: str) -> Part:
        # Hash and conversion work on one private copy, so they agree even if the source changes.
        if path.parent != self.scratch:
            path = Path(shutil.copyfile(path, self.new_path(path.suffix)))
        with path.open("rb") as stream:
            digest = _digest([self.recipe, hashlib.file_digest(stream, "sha256").hexdigest()])
        if not (stored := _stored_part(self.store, digest, name)):
            part, target = super().convert(path, name), self.store / "parts" / f"{digest}.parquet"
            if part.rows:
                _publish(Path(part.data), target)
            facts = {"rows": part.rows, "columns": part.columns, "left_out": part.left_out}
            self._write(target.with_suffix(".json"), json.dumps(facts))
            stored = Part(name, target, part.rows, part.columns, left_out=part.left_out)
        path.unlink(missing_ok=True)
        return stored

    def _write(self, target: Path, text: str) -> None:
        (draft := self.new_path("")).write_text(text)
        _publish(draft, target)


def _store(home: Path) -> Path:
    store = home.resolve() / "store"
    version = store / "format"
    if version.exists() and int(version.read_text()) > FORMAT:
        raise ConfigError(
            f"{store} has format {version.read_text().strip()}, and this wouldbe reads up to "
            f"{FORMAT}. Upgrade wouldbe, or set WOULDBE_HOME to another folder."
        )
    return store


@contextmanager
def _locked(home: Path) -> Iterator[Path]:
    """One writer at a time; the system frees the lock of one that is killed. Readers need none."""
    store = _store(home)
    store.mkdir(parents=True, exist_ok=True)
    with FileLock(store / "lock"):
        scratch = store / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        for name in ("parts", "seen", "snapshots", "scratch"):
            (store / name).mkdir(exist_ok=True)
        try:
            if not (store / "format").exists():
                (scratch / "format").write_text(f"{FORMAT}\n")
                _publish(scratch / "format", store / "format")
            yield store
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _publish(draft: Path, target: Path) -> None:
    for path in draft.iterdir() if draft.is_dir() else [draft]:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    draft.replace(target)


def _write_views(path: Path, inputs: Inputs) -> None:
    """For users alone: we never open this file again, so their holding it locks nothing."""
    with Database(path) as database:
        for key, parts in inputs.items():
            if any(part.rows for part in parts):
                Relation(
                    database, identifier(re.sub(r"\.source$", "", key).replace(".", "_")), parts
                )


def _manifest(home: Path, snapshot: str) -> dict[str, list[dict[str, Any]]]:
    if snapshot not in list_snapshots(home):
        raise ConfigError(
            f"There is no snapshot {snapshot!r} in {home}; `wouldbe history` lists them."
        )
    path = _store(home) / "snapshots" / snapshot / "manifest.json"
    manifest: dict[str, list[dict[str, Any]]] = json.loads(path.read_text())
    return manifest


def _load(home: Path, snapshot: str) -> Inputs:
    store = _store(home)

    def load(entry: dict[str, Any]) -> Part:
        if part := _stored_part(store, entry["part"], entry["name"]):
            return replace(part, partitions=entry["partitions"])
        message = f"Snapshot {snapshot} has lost its copy of {entry['name']}. Ingest it again."
        raise DataError.of("files", message)

    return {key: list(map(load, entries)) for key, entries in _manifest(home, snapshot).items()}


def _stored_part(store: Path, digest: str, name: str) -> Part | None:
    data, facts = (store / "parts" / f"{digest}.{suffix}" for suffix in ("parquet", "json"))
    part = Part(name, data, **json.loads(facts.read_text())) if facts.exists() else None
    return part if part and (data.exists() or not part.rows) else None


def _entry(part: Part) -> dict[str, Any]:
    return {"name": part.name, "part": Path(part.data).stem, "partitions": part.partitions}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
