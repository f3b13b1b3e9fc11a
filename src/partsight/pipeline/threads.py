"""Judging several views, parts or captures at once. NumPy, OpenCV and the networks release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from partsight.sense.backbones.runtime import thread_count, use_one_core

T = TypeVar("T")
U = TypeVar("U")


def in_parallel(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Yield the function's value for each item in order. Only a few items are taken ahead."""
    if (isinstance(items, Sized) and len(items) < 2) or (threads := thread_count()) < 2:
        yield from map(function, items)
        return
    running: deque[Future[U]] = deque()
    for item in items:
        running.append(_pool(threads, os.getpid()).submit(function, item))
        if len(running) > 2 * threads:
            yield running.popleft().result()
    yield from (future.result() for future in running)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Each worker runs its networks on one core, since threads that share a session's cores stall it."""
    return ThreadPoolExecutor(threads, "inspection", use_one_core)
