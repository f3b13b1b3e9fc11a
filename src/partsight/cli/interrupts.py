"""Ctrl-C at any moment, as one KeyboardInterrupt that nothing swallows or turns into another error."""

import _thread
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_RETRY_SECONDS = 0.05


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """Let Ctrl-C end the block as one KeyboardInterrupt, without a traceback."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # started in the background
        yield
        return
    interrupted, report_unraisable = False, sys.unraisablehook

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        # Half-imported extension modules turn the exception into others, swallow it or crash.
        if not _is_importing(frame):
            raise KeyboardInterrupt
        _retry()

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        """Finalisers and callbacks from C cannot pass an exception on."""
        if unraisable.exc_type is KeyboardInterrupt:
            _retry()
        elif not interrupted:
            report_unraisable(unraisable)

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = on_unraisable
    try:
        try:
            yield
        finally:
            # While Python shuts down there is nothing left to roll back.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
    except BaseException:
        if not interrupted:
            raise
    if interrupted:
        raise KeyboardInterrupt


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _retry() -> None:
    def again() -> None:
        time.sleep(_RETRY_SECONDS)
        _thread.interrupt_main()

    _thread.start_new_thread(again, ())
