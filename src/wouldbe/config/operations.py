"""How unattended runs are carried out."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from wouldbe.config.base import Section, Text

BlockSlug = Annotated[str, Field(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")]


class DaskSettings(Section):
    """Where models are fitted and rows are scored: give one of the two."""

    workers: PositiveInt | None = None
    """Start this many worker processes on this machine."""
    address: str | None = None
    """A running scheduler, whose workers see the same files under the same paths."""

    @model_validator(mode="after")
    def _has_one_cluster(self) -> Self:
        if (self.workers is None) == (self.address is None):
            raise ValueError("give exactly one of workers and address")
        return self


class OperationSettings(Section):
    name: Annotated[Text, Field(max_length=200, pattern=r"\S")] = "wouldbe"
    """The MLflow experiment. Runs of one name share a history."""
    notify: list[BlockSlug] = []
    """Prefect notification blocks, such as "slack-webhook/team", told of failures and changes."""
    dask: DaskSettings | None = None
