"""The two faults that are the user's to fix."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wouldbe.result import Check


class ConfigError(ValueError):
    """The config is wrong, or does not fit the log's columns. The command exits 2."""


class DataError(ValueError):
    """The logs were refused. `checks` holds every check made so far. The command exits 3."""

    def __init__(self, checks: "Sequence[Check]") -> None:
        super().__init__(checks)
        self.checks = list(checks)

    def __str__(self) -> str:
        return "\n".join(check.message for check in self.checks if check.status == "fail")

    @classmethod
    def of(cls, name: str, message: str) -> "DataError":
        """A refusal with a single cause."""
        from wouldbe.result import Check

        return cls([Check(name=name, status="fail", message=message)])
