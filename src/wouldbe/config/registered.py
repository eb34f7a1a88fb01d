"""A policy whose training is dated by the model registry, and not by the config."""

from datetime import UTC, datetime

from wouldbe.config.schema import Policy

NEVER = datetime.min.replace(tzinfo=UTC)


class Registered(Policy):
    """A version in the model registry. It cannot have seen a row logged after it was registered."""

    registered: datetime


def in_utc(moment: datetime | None) -> datetime | None:
    return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
