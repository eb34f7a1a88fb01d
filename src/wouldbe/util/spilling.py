"""Keeps an object of arrays in a scratch file, from which only the arrays in use are read."""

import mmap
import pickle
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ALIGNMENT = 64  # bytes


def spilled[Item](item: Item, folder: Path) -> Callable[[], Item]:
    """Returns what loads a fresh copy."""
    buffers: list[pickle.PickleBuffer] = []
    path, places = folder / f"{uuid.uuid4().hex}.scores", []
    rest = pickle.dumps(item, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    with path.open("wb") as file:
        for data in (*(each.raw() for each in buffers), memoryview(rest)):
            start = file.seek(-file.tell() % ALIGNMENT, 1)
            places.append(slice(start, start + file.write(data)))
    return partial(_load, path, places)


def _load(path: Path, places: list[slice]) -> Any:
    with path.open("rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    *buffers, rest = (whole[place] for place in places)
    return pickle.loads(rest, buffers=buffers)
