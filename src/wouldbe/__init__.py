"""What a new policy would earn, and whether your logs can tell."""

from typing import TYPE_CHECKING, Any

from wouldbe.errors import ConfigError, DataError
from wouldbe.util.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from wouldbe.pipeline import evaluate
    from wouldbe.result import Result

__all__ = ["ConfigError", "DataError", "Result", "evaluate"]

switch_off_telemetry()


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `wouldbe --help` does not wait for scikit-learn.
    if name == "evaluate":
        from wouldbe.pipeline import evaluate

        return evaluate
    if name == "Result":
        from wouldbe.result import Result

        return Result
    raise AttributeError(f"module 'wouldbe' has no attribute {name!r}")
