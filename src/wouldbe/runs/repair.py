"""Makes a run's record again when its file is damaged."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import yaml

from wouldbe.result import Result
from wouldbe.runs.records import ANY, Record, Summary


def repaired_record(path: Path) -> Record:
    """Restores a record from its second copy, or else from what the run's folder holds."""
    with suppress(OSError, ValueError):
        record = Record.model_validate_json(path.with_suffix(".copy").read_bytes())
        record.damage = f"The record {path.name} was damaged, and is restored from its copy."
        return record
    return _rebuilt(path.with_suffix(""))


def _rebuilt(folder: Path) -> Record:
    """If no result holds the run's looks, it counts as a look of its own for any candidate."""
    started = datetime.strptime(folder.name[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
    record = Record(id=folder.name, name=_name(folder), started=started, rebuilt=True)
    record.status, record.damage = "failed", f"The record {folder.name}.json was damaged"
    record.delivered = True  # without a result there is nothing to send
    try:
        result = Result.model_validate_json((folder / "result.json").read_bytes())
    except (OSError, ValueError):
        record.damage += ", and the run left no result to rebuild it from."
    else:
        record.damage += ", and is rebuilt from the run's result."
        record.name, record.snapshot, record.summary = (
            result.name,
            result.snapshot,
            Summary.of(result),
        )
        record.run_id, record.delivered = result.run_id, result.run_id is not None
        if not result.policies:
            record.status = "refused"
            return record
        record.status, record.look = "evaluated", result.look
        record.looks = [policy.look for policy in result.policies.values() if policy.look]
        if record.looks:
            record.fingerprint = f"unknown {record.id}"
            return record
    record.questions, record.fingerprint = [ANY], f"unknown {record.id}"
    record.damage += " It counts as one look for every candidate."
    return record


def _name(folder: Path) -> str:
    try:
        return str(yaml.safe_load((folder / "config.yaml").read_bytes())["name"])
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return ANY
