"""The two faults that are the user's to fix."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from wouldbe.util.private import reveal

if TYPE_CHECKING:
    from wouldbe.result import Check


class ConfigError(ValueError):
    """The config is wrong, or does not fit the log's columns. The command exits 2."""


class StoreError(ConfigError):
    """A database that is not ours would have to be migrated. The command exits 5."""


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


@contextmanager
def revealing() -> Iterator[None]:
    """Errors that pass through here reach the log's owner, and so quote its cells."""
    try:
        yield
    except ConfigError as error:
        error.args = (reveal(str(error)),)
        raise
    except DataError as error:
        error.checks = [c.model_copy(update={"message": reveal(c.message)}) for c in error.checks]
        error.args = (error.checks,)
        raise
