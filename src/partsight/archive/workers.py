"""Single-threaded processes that inspect files side by side and answer in the files' order.

Each has its own pipe. With the shared queues of the standard pools, one dead worker takes the others
with it or hangs them, and nobody knows which file it died on.
"""

import multiprocessing
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

from partsight.archive.findings import Finding, Order, inspect_files, use_one_thread
from partsight.errors import PartsightError
from partsight.jobs.importers.views import Files

_QUEUED = 8  # files a worker holds, so that it never waits for the next
_AHEAD = 32  # files a worker may be ahead of a slow one; this bounds the memory


@dataclass
class _File:
    views: Files
    outcome: list[Finding] | PartsightError | None = None
    has_crashed: bool = False


class _Worker:
    def __init__(self, order: Order) -> None:
        self._order = order
        self.files: deque[_File] = deque()
        self._is_ready = False
        self._start()

    def give(self, file: _File) -> None:
        self.files.append(file)
        with suppress(OSError):  # if it is dead, `collect` finds out
            self.pipe.send(file.views)

    def collect(self) -> None:
        try:
            message = self.pipe.recv()
        except (EOFError, OSError):
            self._restart()
            return
        if self._is_ready:
            self.files.popleft().outcome = message
        elif message:
            raise message
        self._is_ready = True

    def stop(self) -> None:
        self._process.kill()  # it has nothing to save
        self._process.join()
        self.pipe.close()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._order, theirs), daemon=True)
        # Ctrl-C is for the parent. The child inherits this, and so is deaf to it even during its imports.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()

    def _restart(self) -> None:
        self.stop()
        if not self._is_ready:
            raise PartsightError(
                f"A worker died as it started (exit code {self._process.exitcode}). "
                "If memory is short, ask for fewer with --workers."
            )
        files, self.files, self._is_ready = self.files, deque(), False
        if files and files[0].has_crashed:
            culprit = files.popleft()
            culprit.outcome = self._order.crashed_on(culprit.views)
        elif files:
            files[0].has_crashed = True
        self._start()
        for file in files:
            self.give(file)


def inspect_in_workers(order: Order, captures: Iterable[Files], count: int) -> Iterator[list[Finding]]:
    """Close the iterator to stop the workers. Call it from the main thread."""
    workers: list[_Worker] = []
    waiting: deque[_File] = deque()
    remaining = iter(captures)
    try:
        workers.extend(_Worker(order) for _ in range(count))
        while True:
            while len(waiting) < _AHEAD * count:
                idlest = min(workers, key=lambda worker: len(worker.files))
                if len(idlest.files) >= _QUEUED or (views := next(remaining, None)) is None:
                    break
                waiting.append(file := _File(views))
                idlest.give(file)
            if not waiting:
                return
            answered = wait([worker.pipe for worker in workers])
            for worker in workers:
                if worker.pipe in answered:
                    worker.collect()
            while waiting and (outcome := waiting[0].outcome) is not None:
                waiting.popleft()
                if isinstance(outcome, PartsightError):
                    raise outcome
                yield outcome
    finally:
        for worker in workers:
            worker.stop()


def _serve(order: Order, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not pass it on
    use_one_thread()
    with suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            snapshot = order.open()
        except PartsightError as error:
            pipe.send(error)
            return
        pipe.send(None)
        while True:
            try:
                pipe.send(list(inspect_files(snapshot, pipe.recv(), order.draw)))
            except PartsightError as error:
                pipe.send(error)
