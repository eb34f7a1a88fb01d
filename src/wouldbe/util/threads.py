"""Work on several cores. NumPy, DuckDB and scikit-learn all let go of the interpreter."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from warnings import catch_warnings

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

THREADS = min(4, cpu_count())  # beyond that, memory's speed is the limit


def in_threads[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item]
) -> Iterator[Outcome]:
    """Like `map`: in order, and reading only a few items ahead."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or THREADS == 1:
        yield from map(work, chain(first, items))
        return
    pending: deque[Future[Outcome]] = deque()
    # scikit-learn swaps the process's warning filters as it predicts, so put them back after.
    with catch_warnings(), ThreadPoolExecutor(THREADS, initializer=without_openmp) as pool:
        for item in chain(first, items):
            pending.append(pool.submit(work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)


def without_blas_threads() -> AbstractContextManager[object]:
    """Our matrices are thin, so BLAS's own threads would only spin on cores that we can use."""
    return _pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


def without_openmp() -> AbstractContextManager[object]:
    """On a busy machine, its threads wait for each other longer than small trees take to grow."""
    return _pools().limit(limits=1, user_api="openmp")  # type: ignore[no-any-return]


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
