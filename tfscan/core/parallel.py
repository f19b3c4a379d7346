"""Run a function over a stream on several threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

QUEUED_PER_WORKER = 4


def batched(items: Iterable[Item], size_of: Callable[[Item], int], enough: int) -> Iterator[list[Item]]:
    """Group neighbouring items until their sizes add up to `enough`."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= enough:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `Executor.map`, but reads only a little ahead, so that memory does not grow with the input."""
    items = iter(items)
    firsts = list(islice(items, 2 * (workers > 1)))
    items = chain(firsts, items)
    if len(firsts) < 2:  # a thread would take longer to start than one small item takes
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from in_order((pool.submit(function, item) for item in items), lambda: QUEUED_PER_WORKER * workers)
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Future[Result]], ahead: Callable[[], int]) -> Iterator[Result]:
    """Yield in order the results of lazily submitted futures, with at most `ahead()` in flight."""
    pending: deque[Future[Result]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) >= ahead():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
