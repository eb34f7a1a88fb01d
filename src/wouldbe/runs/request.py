"""The config and as-of date that a run is asked for."""

import os
from datetime import UTC, datetime

from wouldbe.config import Config, load_config
from wouldbe.errors import ConfigError
from wouldbe.util.redaction import holds_credential


def requested_config(
    path: str, logs: str | None = None, snapshot: str | None = None, as_of: str | None = None
) -> Config:
    """Raises every ConfigError that needs no data, so that commands can fail at once."""
    config = load_config(path)
    if logs and snapshot:
        raise ConfigError("Give logs or a snapshot, not both.")
    if parse_as_of(as_of) and not config.columns.time:
        raise ConfigError("An as-of date needs the decisions' time: set `columns.time`.")
    if logs:
        return config.model_copy(update={"logs": _address(logs)})
    if not (config.logs or snapshot):
        raise ConfigError(f"{path} names no logs. Add `logs:` with a file, folder or glob.")
    return config


def _address(logs: str) -> str:
    if holds_credential(logs):
        raise ConfigError(
            "The logs' address holds a password or a token, which Prefect would store with the "
            "run. Put the address in an environment variable, and pass '${NAME}' in single quotes."
        )
    # Like any argument of a command, a path starts at the working directory.
    return logs if "://" in logs or logs.startswith("${") else os.path.abspath(logs)


def parse_as_of(text: str | None) -> datetime | None:
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        example = "2026-03-01 or 2026-03-01T06:00+01:00"
        raise ConfigError(f"The as-of date {text!r} is not like {example}.") from None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
