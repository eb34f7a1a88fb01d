"""Results go to stdout; progress, errors and whatever else is printed go to stderr."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from enum import IntEnum
from typing import TextIO

from wouldbe.report.text import printable
from wouldbe.util.messages import progress_to

STDOUT, STDERR = 1, 2
# Failures are told once, in our words. Prefect's server still gets the full logs.
QUIET_LIBRARIES = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "DASK_LOGGING__DISTRIBUTED": "error",
}


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_CONFIG = 2
    REFUSED = 3
    GATE_NOT_MET = 4
    NOT_DELIVERED = 5
    INTERRUPTED = 130


@dataclass(frozen=True)
class Terminal:
    results: TextIO

    def show(self, text: str) -> None:
        print(_harmless(text), file=self.results, flush=True)

    def show_json(self, document: object) -> None:
        print(json.dumps(document, indent=2, allow_nan=False), file=self.results, flush=True)

    def complain(self, text: str) -> None:
        print(_harmless(f"wouldbe: {text}"), file=sys.stderr)


@contextmanager
def open_terminal() -> Iterator[Terminal]:
    """Sets the real stdout aside, out of reach of users' code, C libraries and subprocesses."""
    for name, value in QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Harmless())
    sys.stdout.flush()
    with open(os.dup(STDOUT), "w", encoding=sys.stdout.encoding, errors="replace") as results:
        os.dup2(STDERR, STDOUT)
        try:
            with redirect_stdout(sys.stderr), progress_to(handler):
                yield Terminal(results)
        finally:
            sys.stdout.flush()
            os.dup2(results.fileno(), STDOUT)


class _Harmless(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _harmless(super().format(record))


def _harmless(text: str) -> str:
    return printable(text, keep="\n")
