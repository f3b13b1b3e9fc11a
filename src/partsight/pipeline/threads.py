"""Judging several views, parts or captures at once. NumPy, OpenCV and the networks release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from partsight.sense.backbones.runtime import thread_count

T = TypeVar("T")
U = TypeVar("U")

_NAME = "partsight-inspection"


def in_parallel(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Yield the function's value for each item in order. Only a few items are taken ahead."""
    is_nested = threading.current_thread().name.startswith(_NAME)
    if is_nested or (isinstance(items, Sized) and len(items) < 2) or (threads := thread_count()) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads, _NAME) as pool:
        running: deque[Future[U]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
