"""What people are told about a run."""

from collections.abc import Sequence

from wouldbe.runs.history import newest_night, verdict_changes
from wouldbe.runs.records import Record

_ENDINGS = {
    "refused": "refused the logs",
    "failed": "failed",
    "cancelled": "was cancelled",
    "killed": "was killed",
}


def notice(record: Record, records: Sequence[Record]) -> str | None:
    """There is no notice if the run was evaluated and delivered, and changed no verdict."""
    lines = []
    if record.status != "evaluated":
        lines.append(f"Run {record.id} {_ENDINGS[record.status]}: {record.error}")
    elif not record.delivered:
        lines.append(f"Run {record.id} is kept, but could not be delivered to MLflow.")
    if record.summary and (before := _superseded(record, records)):
        lines += [f"{name}: {old} -> {new}" for name, old, new in verdict_changes(before, record)]
    return "\n".join(lines) or None


def _superseded(record: Record, records: Sequence[Record]) -> Record | None:
    """The run whose verdicts stood until now. A backfill or a rerun of old rows replaces none."""
    newest = newest_night([r for r in records if r.started < record.started])
    return newest if newest and newest.order < record.order else None
