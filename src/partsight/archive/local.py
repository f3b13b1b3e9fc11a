"""Inspecting on this machine: in this process, until the run proves long enough to repay workers."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, islice

import cv2

from partsight.archive.findings import Finding, Order, inspect_files
from partsight.jobs.importers.views import Files
from partsight.jobs.snapshot import Snapshot

_TRIAL_SECONDS = 1.0
# A run is long if what is left would take half a minute, or is many files and more than a moment.
_LONG_SECONDS = 30.0
_MANY_FILES, _MOMENT_SECONDS = 1000, 5.0


def inspect_here(
    snapshot: Snapshot, order: Order, captures: Iterator[Files], workers: int | None
) -> Generator[Iterable[Finding]]:
    """Yield each capture's findings in order. With `workers` of 1 it all stays in this process."""
    count = workers or cv2.getNumberOfCPUs()
    if count == 1:
        yield from (inspect_files(snapshot, files, order.draw) for files in captures)
        return
    ahead: deque[Files] = deque()
    if not workers:
        yield from _while_short(snapshot, order, captures, ahead)
        if not ahead:
            return
    from partsight.archive.workers import inspect_in_workers

    yield from inspect_in_workers(order, chain(ahead, captures), count)


def _files_that_repay_workers(seconds_each: float) -> int:
    return int(min(_LONG_SECONDS / seconds_each, max(_MANY_FILES, _MOMENT_SECONDS / seconds_each))) + 1


def _while_short(
    snapshot: Snapshot, order: Order, captures: Iterator[Files], ahead: deque[Files]
) -> Iterator[Iterable[Finding]]:
    """Stops early if the run is long, and leaves the files that it has counted in `ahead`."""
    began, timed = None, 0
    while (files := ahead.popleft() if ahead else next(captures, None)) is not None:
        yield inspect_files(snapshot, files, order.draw)
        if began is None:  # the first file pays for imports, and says little about the rest
            began = time.perf_counter()
            continue
        timed += 1
        if (elapsed := time.perf_counter() - began) >= _TRIAL_SECONDS:
            enough = max(2, _files_that_repay_workers(elapsed / timed))
            ahead.extend(islice(captures, max(0, enough - len(ahead))))
            if len(ahead) >= enough:
                return
