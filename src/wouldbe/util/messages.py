"""Sends the library's progress and warnings somewhere for a while."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from wouldbe.util.private import conceal
from wouldbe.util.progress import logger


@contextmanager
def progress_to(handler: logging.Handler) -> Iterator[None]:
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def concealed_progress() -> Iterator[None]:
    """Every handler gets concealed messages, unless it asks for `marked_message`."""

    def conceal_record(record: logging.LogRecord) -> bool:
        record.marked = marked = marked_message(record)
        record.msg, record.args = conceal(marked), ()
        return True

    logger.addFilter(conceal_record)
    try:
        yield
    finally:
        logger.removeFilter(conceal_record)


def marked_message(record: logging.LogRecord) -> str:
    return getattr(record, "marked", None) or record.getMessage()
