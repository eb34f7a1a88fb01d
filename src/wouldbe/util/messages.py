"""Sends the library's progress and warnings somewhere for a while."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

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
