"""ONNX Runtime, without telemetry and without threads that fight NumPy's for the cores."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cv2
from threadpoolctl import ThreadpoolController

from partsight.errors import PartsightError

CPU = "CPUExecutionProvider"
ARITHMETIC_VARIABLE = "PARTSIGHT_ARITHMETIC"
_this_thread = threading.local()
_MOST_THREADS = 8
_PRIORITY_SECONDS = 10.0
_VECTOR_UNITS = ("AVX512F", "AVX2", "AVX", "SSE2", "NEON")  # ONNX Runtime has float kernels for each


@cache
def backbone_provider() -> str:
    """Return the execution provider of the networks. It is read once, so that a process keeps to one."""
    name = os.environ.get("PARTSIGHT_PROVIDER") or CPU
    return name if name.endswith("ExecutionProvider") else f"{name}ExecutionProvider"


def arithmetic() -> str:
    """Return the processor's kind of arithmetic, such as "AVX2", which is part of the state hash.

    Vector units of different widths add floats in different orders. The 8-bit network rounds its values at
    every layer, so a change in the last bit can grow to a few percent of a score.
    """
    return os.environ.get(ARITHMETIC_VARIABLE) or _vector_units()


@cache
def _vector_units() -> str:
    numbers = filter(cv2.checkHardwareSupport, range(512))
    present = {cv2.getHardwareFeatureName(number) for number in numbers}
    widest = next((name for name in _VECTOR_UNITS if name in present), "generic")
    return f"{widest} with VNNI" if present & {"AVX512VNNI", "AVX_VNNI"} else widest


def use_one_core() -> None:
    """Make `thread_count` 1 for the calling thread, since it works beside others."""
    _this_thread.has_one_core = True


def thread_count() -> int:
    """Return how many threads the calling thread's work may use."""
    if getattr(_this_thread, "has_one_core", False):
        return 1
    if not (threads := os.environ.get("PARTSIGHT_THREADS") or "0").isdecimal():
        raise PartsightError(f"PARTSIGHT_THREADS must be a whole number, not {threads!r}.")
    count = int(threads) or min(cv2.getNumberOfCPUs(), _MOST_THREADS)
    return max(1, count // 2) if with_priority.is_held_elsewhere else count


class _Priority:
    """Marks the work of a running line. For a while after it, other threads get half the cores.

    They then have sessions of their own, too. Two threads that share a session stall each other.
    """

    def __init__(self) -> None:
        self._until = 0.0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        _this_thread.has_priority, self._until = True, time.perf_counter() + _PRIORITY_SECONDS
        try:
            yield
        finally:
            _this_thread.has_priority = False

    @property
    def is_held_elsewhere(self) -> bool:
        return not getattr(_this_thread, "has_priority", False) and time.perf_counter() < self._until


with_priority = _Priority()


def start_session(model: bytes, provider: str, threads: int) -> Any:
    """Load a serialised graph into ONNX Runtime."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    try:
        import onnxruntime
    except ImportError as error:
        raise PartsightError(
            f"ONNX Runtime cannot be loaded: {error}. On Windows it needs the Visual C++ Redistributable."
        ) from error
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Left to choose, the runtime pins its threads, and stalls whenever the caller lands on one's core.
    options.intra_op_num_threads = threads
    # Several sessions take turns; one that went on spinning would slow the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A pattern is kept for every input shape, which grows without end on images of varying size.
    options.enable_mem_pattern = False
    if provider not in (installed := onnxruntime.get_available_providers()):
        raise PartsightError(
            f"PARTSIGHT_PROVIDER: {provider} is not installed; choose from {', '.join(installed)}."
        )
    started = onnxruntime.InferenceSession(model, options, providers=[provider])
    # The runtime would go on with the CPU, and scores would no longer match what was learned.
    started.disable_fallback()
    if provider not in started.get_providers():
        raise PartsightError(f"PARTSIGHT_PROVIDER: {provider} did not start; check its drivers.")
    return started


class _BlasLimit:
    """BLAS threads spin long after a product ends. The limit is process-wide, so users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


single_threaded_blas = _BlasLimit()
