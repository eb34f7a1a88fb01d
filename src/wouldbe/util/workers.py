"""Passes over a log. They run in this process or, within `working_on`, on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from wouldbe.util.merging import merge
from wouldbe.util.threads import in_threads, without_blas_threads


class Workers(NamedTuple):
    run: Callable[[list[Callable[[], Any]]], list[Any]]  # gives the calls' outcomes, in order
    shards: int


_WORKERS: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def working_on(workers: Workers | None) -> Iterator[None]:
    token = _WORKERS.set(workers)
    try:
        yield
    finally:
        _WORKERS.reset(token)


def has_workers() -> bool:
    return _WORKERS.get() is not None


def spread[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item], is_threaded: bool = False
) -> list[Outcome]:
    """Like `map`. Workers are sent the work and its item, pickled."""
    if workers := _WORKERS.get():
        return workers.run([partial(work, item) for item in items])
    return list((in_threads if is_threaded else map)(work, items))


def by_shard[Sums](work: Callable[[int, int], Sums]) -> Sums:
    """Adds up `work(shard, shards)`, with one shard for each worker."""
    shards = workers.shards if (workers := _WORKERS.get()) else 1
    return reduce(merge, spread(lambda shard: work(shard, shards), range(shards)))


def fold[Item, Sums](parts: Sequence[Callable[[], Item]], tally: Callable[[Item], Sums]) -> Sums:
    """Adds up the tallies of what each part loads, in order."""

    def tally_quietly(load: Callable[[], Item]) -> Sums:
        with np.errstate(all="ignore"):  # what is not finite is reported as null, with a reason
            return tally(load())

    def of_shard(shard: int, shards: int) -> Any:
        own = parts[shard * len(parts) // shards : (shard + 1) * len(parts) // shards]
        with without_blas_threads():
            return reduce(merge, in_threads(tally_quietly, own), None)

    sums: Sums = by_shard(of_shard) if len(parts) > 1 else of_shard(0, 1)
    return sums
