"""Results go to stdout; progress, errors and whatever else is printed go to stderr.

The terminal is the log's owner's, so all that it prints is revealed.
"""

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
from wouldbe.util.messages import marked_message, progress_to
from wouldbe.util.private import reveal

STDOUT, STDERR = 1, 2
# Failures are told once, in our words. Prefect's server still gets its logs.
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
        revealed = json.loads(reveal(json.dumps(document, ensure_ascii=False)))
        print(json.dumps(revealed, indent=2, allow_nan=False), file=self.results, flush=True)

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
        return _harmless(marked_message(record))


def _harmless(text: str) -> str:
    return printable(reveal(text), keep="\n")
