"""The runs kept in a home. They are written here first and go to MLflow afterwards.

runs/ID.json    the record
runs/ID/        the result, the report and the rest of the run's artifacts
runs/ID.lock    held by the process that works on the run; the system frees it at a crash
scratch/ID/     files needed only while it runs
"""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from wouldbe.errors import ConfigError
from wouldbe.result import Result
from wouldbe.runs.home import write_whole
from wouldbe.runs.records import FORMAT, Record, Status, Summary
from wouldbe.util.private import conceal


class Run:
    # No dataclass: Prefect looks inside those, and would draw an arrow between any two stages.
    def __init__(self, home: Path, record: Record) -> None:
        self.home, self.record = home, record
        self.result: Result | None = None  # as given to `keep`: it can still be revealed

    @property
    def folder(self) -> Path:
        return self.home / "runs" / self.record.id

    @property
    def scratch(self) -> Path:
        return self.home / "scratch" / self.record.id

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def save(self) -> None:
        write_whole(self.folder.with_suffix(".json"), self.record.model_dump_json(indent=1))

    def write_result(self, result: Result) -> None:
        document = json.dumps(result.to_dict(), indent=1, allow_nan=False)
        write_whole(self.folder / "result.json", document)

    def read_result(self) -> Result | None:
        if not self.record.has_result:
            return None
        return Result.model_validate_json((self.folder / "result.json").read_bytes())

    def keep(self, result: Result) -> None:
        """Stores the result without the log's cells.

        The record is written last, so it never speaks of files that are not there.
        """
        place = {"snapshot": self.record.snapshot, "report": str(self.report)}
        self.result = result.model_copy(update=place)
        result = self.result.concealed().model_copy(update=place)
        checks = [check.model_dump() for check in result.checks]
        write_whole(self.folder / "validation.json", json.dumps(checks, indent=1))
        self.write_result(result)
        write_whole(self.report, result.to_html())
        self.record.summary = Summary.of(result)
        failures = [check.message for check in result.checks if check.status == "fail"]
        self._end("evaluated" if result.policies else "refused", "\n".join(failures) or None)

    def abandon(self, status: Status, error: str) -> None:
        """Ends a run that has no result, so that no part of one is taken for the whole."""
        self.result = self.record.summary = None
        shutil.rmtree(self.folder / "policies", ignore_errors=True)
        for name in ("validation.json", "result.json", "report.html"):
            (self.folder / name).unlink(missing_ok=True)
        self._end(status, conceal(error))

    def _end(self, status: Status, error: str | None) -> None:
        self.record.status, self.record.error = status, error
        self.record.ended = datetime.now(UTC)
        shutil.rmtree(self.scratch, ignore_errors=True)  # first, as the disk may be full
        self.save()


@contextmanager
def start_run(home: Path, name: str, flow_run_id: str | None = None) -> Iterator[Run]:
    now = datetime.now(UTC)
    identifier = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    run = Run(home, Record(id=identifier, name=name, started=now, flow_run_id=flow_run_id))
    run.folder.mkdir(parents=True)
    with _lock(run):
        run.save()
        run.scratch.mkdir(parents=True)
        yield run


def read_records(home: Path, name: str | None = None) -> list[Record]:
    """Oldest first."""
    records = [_read(path) for path in (home / "runs").glob("*.json")]
    return sorted((r for r in records if name in (None, r.name)), key=lambda r: r.started)


def unfinished_runs(home: Path) -> Iterator[Run]:
    """Locks in turn each run that MLflow lacks and no live process holds.

    Those whose process died are marked as killed and cleared of scratch files.
    """
    for record in read_records(home):
        if record.delivered:
            continue
        run = Run(home, record)
        try:
            held = _lock(run).acquire(blocking=False)
        except Timeout:
            continue
        with held:
            run.record = _read(run.folder.with_suffix(".json"))  # it may have ended meanwhile
            for draft in run.folder.glob(".*.draft"):
                draft.unlink()
            if run.record.status == "running":
                run.abandon("killed", "The process was stopped before the run ended.")
            if not run.record.delivered:
                yield run


def snapshots_lock(home: Path) -> FileLock:
    """Held from storing a snapshot until a record names it, and while pruning."""
    return FileLock(home / "snapshots.lock")


def snapshots_in_use(home: Path, name: str, newest: int) -> set[str]:
    """Those of runs under way, of other names in the home, and this name's newest few."""
    records = [record for record in reversed(read_records(home)) if record.snapshot]
    own = list(dict.fromkeys(record.snapshot for record in records if record.name == name))
    others = [r.snapshot for r in records if r.name != name or r.status == "running"]
    return {snapshot for snapshot in (*own[:newest], *others) if snapshot}


def _lock(run: Run) -> FileLock:
    return FileLock(run.folder.with_suffix(".lock"))


def _read(path: Path) -> Record:
    document = json.loads(path.read_bytes())
    if document["format"] > FORMAT:
        raise ConfigError(
            f"{path} was written by a newer wouldbe (format {document['format']}; this one reads "
            f"{FORMAT}). Upgrade wouldbe, or set WOULDBE_HOME to another folder."
        )
    return Record.model_validate(document)
