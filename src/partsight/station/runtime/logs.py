"""Standard error behind a bounded queue, so that a blocked console or pipe never holds up a part."""

import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STDERR = 2
_MOST_LINES, _LONGEST_LINE = 2000, 4096
_PATIENCE = 2  # seconds for the last lines to get out


@contextmanager
def queued_stderr() -> Iterator[None]:
    """Log to standard error through a queue, and drop lines while the queue is full.

    The file descriptor itself is redirected, since image decoders print to it without going through Python.
    """
    sys.stderr.flush()
    original, console, (outlet, inlet) = sys.stderr, os.dup(_STDERR), os.pipe()
    lines: queue.Queue[bytes] = queue.Queue(_MOST_LINES)
    threading.Thread(target=_collect, args=(outlet, lines), name="log reader", daemon=True).start()
    writer = threading.Thread(target=_forward, args=(lines, os.dup(console)), name="log writer", daemon=True)
    writer.start()
    os.dup2(inlet, _STDERR)
    encoding = getattr(original, "encoding", None)
    with os.fdopen(
        inlet, "w", buffering=1, encoding=encoding, errors="backslashreplace", newline=""
    ) as stream:
        sys.stderr, handler = stream, logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logging.getLogger().addHandler(handler)
        try:
            yield
        finally:
            logging.getLogger().removeHandler(handler)
            sys.stderr = original
            os.dup2(console, _STDERR)
            os.close(console)
    writer.join(_PATIENCE)


def _collect(pipe: int, lines: queue.Queue[bytes]) -> None:
    dropped = 0
    with os.fdopen(pipe, "rb") as source:
        while line := source.readline(_LONGEST_LINE):
            try:
                lines.put_nowait(_gap(dropped) + line if dropped else line)
                dropped = 0
            except queue.Full:
                dropped += 1
    if dropped:
        lines.put(_gap(dropped))
    lines.put(b"")


def _gap(dropped: int) -> bytes:
    return f"{dropped} lines of the log were dropped while standard error was blocked.\n".encode()


def _forward(lines: queue.Queue[bytes], console: int) -> None:
    # Unbuffered, as Python cannot exit while a thread is stuck inside a buffered file.
    with os.fdopen(console, "wb", buffering=0) as target:
        while line := lines.get():
            with suppress(OSError):  # the reader has gone, or its disk is full
                while line:
                    line = line[target.write(line) or len(line) :]
