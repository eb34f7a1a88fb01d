"""Counts how often a question has been put to new data, so that verdicts can allow for it."""

from collections.abc import Sequence
from datetime import UTC, datetime

from filelock import FileLock

from wouldbe.config import LOGGER, Config, Policy
from wouldbe.errors import ConfigError
from wouldbe.runs.records import ANY, Record
from wouldbe.runs.runs import Run, read_records
from wouldbe.util.names import digest

THE_LOGGER = Policy(logging=True)


def questions_of(config: Config) -> list[str]:
    """Is this candidate better in the primary metric? Asked by its name and by its definition.

    So neither renaming a candidate nor retraining it restarts its count, nor does any setting.
    """
    metric = config.metrics[config.primary].column
    return [
        digest(repr((metric, candidate)))
        for name, policy in config.policies.items()
        if name != config.baseline and not (policy == THE_LOGGER and config.baseline == LOGGER)
        for candidate in (name, policy.model_dump(exclude_defaults=True, exclude={"held_out"}))
    ]


def count_look(questions: Sequence[str], fingerprint: str | None, records: Sequence[Record]) -> int:
    """Numbers each set of rows that a question was put to, and returns the highest number."""

    def place(question: str) -> int:
        met = [r.fingerprint for r in records if question in r.questions or ANY in r.questions]
        return list(dict.fromkeys([*met, fingerprint])).index(fingerprint) + 1

    return max(map(place, questions), default=1)


def claim_look(run: Run, questions: list[str]) -> int:
    """Records the run's look under a lock, so that two runs at once get different looks."""
    record = run.record
    with FileLock(run.home / "looks.lock"):
        records = sorted(read_records(run.home, record.name), key=lambda r: r.looked or r.started)
        record.look = count_look(questions, record.fingerprint, records)
        record.questions, record.looked = questions, datetime.now(UTC)
        run.save()
    return record.look


def run_to_repeat(records: Sequence[Record], reference: str) -> Record | None:
    """The run with that id, or else the first that evaluated the snapshot with that id."""
    for record in records:
        if record.rebuilt and record.id == reference:
            raise ConfigError(
                f"Run {reference} cannot be repeated by its id: its record was damaged, and its "
                "as-of date is lost. Give a snapshot's id, with --as-of if the run had one."
            )
        if record.id == reference and record.snapshot is None:
            raise ConfigError(f"Run {reference} ended before it stored a snapshot.")
        if record.id == reference or (record.snapshot == reference and record.summary):
            return record
    return None
