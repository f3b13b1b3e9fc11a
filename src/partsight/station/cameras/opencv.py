"""Network streams and video files, through OpenCV."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field, SecretStr

from partsight.images import without_idle_colour
from partsight.station.cameras.device import Device
from partsight.station.cameras.settings import CameraSettings
from partsight.station.faults import StationError

_WAITED = 0.002  # seconds; a frame that comes sooner was lying in a buffer
_LONGEST_PEEK = 1.0  # seconds
_SCHEDULER = Path("/proc/thread-self/schedstat")


class VideoSettings(CameraSettings):
    """A video file, which plays once."""

    is_live: ClassVar[bool] = False

    kind: Literal["video"] = "video"
    path: Path

    def device(self, others: Sequence[Device] = ()) -> Device:
        return VideoFile(lambda: _with_ffmpeg(str(self.path), self))


class RtspSettings(CameraSettings):
    """Any stream that FFmpeg opens."""

    kind: Literal["rtsp"] = "rtsp"
    url: SecretStr
    latency_ms: float = Field(default=500, ge=0, le=10_000)

    def device(self, others: Sequence[Device] = ()) -> Device:
        # Each further decoder thread holds the stream back by a frame.
        return LiveStream(
            lambda: _with_ffmpeg(self.url.get_secret_value(), self, cv2.CAP_PROP_N_THREADS, 1),
            self.timeout_ms / 1000,
            self.latency_ms / 1000,
        )


def open_capture(kind: str, *arguments: Any) -> cv2.VideoCapture:
    """Return an open `VideoCapture` of these arguments, or raise."""
    # Both libraries would print the address, with its password.
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if not (capture := cv2.VideoCapture(*arguments)).isOpened():
        raise StationError(f"the {kind} source cannot be opened")
    return capture


def _with_ffmpeg(source: str, settings: CameraSettings, *options: int) -> cv2.VideoCapture:
    timeout = round(settings.timeout_ms)
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, timeout, cv2.CAP_PROP_READ_TIMEOUT_MSEC, timeout]
    return open_capture(settings.kind, source, cv2.CAP_FFMPEG, [*limits, *options])


def _as_rgb(strips: list[np.ndarray]) -> list[np.ndarray]:
    """Return the strips as RGB, or as grey if all of them are, so that they can be joined."""
    rgb = [cv2.cvtColor(strip, cv2.COLOR_BGR2RGB) if strip.ndim == 3 else strip for strip in strips]
    plain = [without_idle_colour(strip) for strip in rgb]
    return plain if all(strip.ndim == 2 for strip in plain) else rgb


class VideoFile(Device):
    """Each capture takes the file's next frame."""

    is_recording = True

    def __init__(self, connect: Callable[[], cv2.VideoCapture]) -> None:
        self._connect = connect
        self._capture: cv2.VideoCapture | None = None
        self._ended = False

    def open(self) -> None:
        if self._ended:
            raise StationError("the video has ended")
        self._capture = self._connect()

    def close(self) -> None:
        self._capture = None

    def frames(self, count: int) -> list[np.ndarray]:
        assert self._capture
        read = [self._capture.read() for _ in range(count)]
        self._ended = not all(ok for ok, _ in read)
        if self._ended:
            raise StationError("the video has ended")
        return _as_rgb([frame for _, frame in read])


@dataclass
class _Request:
    not_before: float
    left: int
    started: bool = False
    frames: queue.SimpleQueue[np.ndarray | None] = field(default_factory=queue.SimpleQueue)


class LiveStream(Device):
    """A thread takes every frame as it comes, so that none grows old in a buffer."""

    most_buffered: ClassVar[float] = math.inf

    def __init__(self, connect: Callable[[], cv2.VideoCapture], timeout: float, latency: float = 0.0) -> None:
        self._connect, self._timeout, self._latency = connect, timeout, latency
        self._request: _Request | None = None
        self._peeker: queue.SimpleQueue[np.ndarray | None] | None = None
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self.capture: cv2.VideoCapture | None = None

    def open(self) -> None:
        self.capture = self._connect()
        self.resume()

    def close(self) -> None:
        capture, self.capture = self.capture, None
        if self.pause() and capture:
            capture.release()

    def resume(self) -> None:
        """Start the thread that drains the stream."""
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._drain, args=(self.capture, self._stopped), daemon=True)
        self._thread.start()

    def pause(self) -> bool:
        """Stop that thread, and return whether it has ended in time."""
        self._stopped.set()
        if self._thread:
            self._thread.join(self._timeout)
        return not (self._thread and self._thread.is_alive())

    def check(self) -> None:
        if self._stopped.is_set():
            raise StationError("the stream has stopped")

    def frames(self, count: int) -> list[np.ndarray]:
        request = self._request = _Request(time.perf_counter() + self._latency, count)
        self.check()
        frames = []
        for _ in range(count):
            try:
                frame = request.frames.get(timeout=self._latency + self._timeout)
            except queue.Empty:
                raise StationError("no fresh frame came in time") from None
            if frame is None:
                raise StationError("the stream has stopped")
            frames.append(frame)
        return _as_rgb(frames)

    def peek(self) -> np.ndarray | None:
        frames = self._peeker = queue.SimpleQueue()
        with suppress(queue.Empty):
            if (frame := frames.get(timeout=_LONGEST_PEEK)) is not None:
                return _as_rgb([frame])[0]
        return None

    def _drain(self, capture: cv2.VideoCapture, stopped: threading.Event) -> None:
        at_once = 0
        while not stopped.is_set():
            busy, began = _busy_seconds(), time.perf_counter()
            is_due = (request := self._request) is not None and time.perf_counter() >= request.not_before
            if not capture.grab():
                break
            waited = time.perf_counter() - began - (_busy_seconds() - busy) > _WAITED
            at_once = 0 if waited else at_once + 1
            if request is None or not request.left:
                if peeker := self._peeker:
                    self._peeker = None
                    peeker.put(capture.retrieve()[1])
                continue
            if request.started:
                request.left -= 1
                request.frames.put(capture.retrieve()[1])
            elif is_due and (waited or at_once > self.most_buffered):
                # The buffers are empty. This frame may have been exposed before the trigger; the next not.
                request.started = True
        stopped.set()
        if self._request:
            self._request.frames.put(None)


def _busy_seconds() -> float:
    """Return how long this thread has worked, and on Linux also how long it has queued for a core."""
    try:
        queued = int(_SCHEDULER.read_bytes().split()[1]) / 1e9
    except OSError:
        queued = 0.0
    return time.thread_time() + queued
