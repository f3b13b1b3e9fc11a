"""USB cameras, network streams and video files."""

import math
import os
import queue
import sys
import threading
import time
from dataclasses import dataclass, field

import cv2
import numpy as np

from partsight.images import without_idle_colour
from partsight.station.cameras.device import Device
from partsight.station.cameras.settings import CameraSettings, JobSetup
from partsight.station.faults import StationError

_DRIVER_BUFFERS = 5  # OpenCV asks V4L2 for four, and one more may be in mid-exposure
_WAITED = 0.002  # seconds; a frame that comes sooner was lying in a buffer


def _open(settings: CameraSettings) -> cv2.VideoCapture:
    # Both libraries would print the address, with its password.
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if settings.kind == "usb":
        capture = cv2.VideoCapture(settings.index)
    else:
        source = (
            settings.url.get_secret_value() if settings.url and settings.kind == "rtsp" else settings.path
        )
        timeout = round(settings.timeout_ms)
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, timeout, cv2.CAP_PROP_READ_TIMEOUT_MSEC, timeout]
        if settings.kind == "rtsp":  # each further decoder thread holds the stream back by a frame
            limits += [cv2.CAP_PROP_N_THREADS, 1]
        capture = cv2.VideoCapture(str(source), cv2.CAP_FFMPEG, limits)
    if not capture.isOpened():
        raise StationError(f"the {settings.kind} source cannot be opened")
    return capture


def _as_rgb(strips: list[np.ndarray]) -> list[np.ndarray]:
    """Grey only if all are, or they could not be joined."""
    rgb = [cv2.cvtColor(each, cv2.COLOR_BGR2RGB) if each.ndim == 3 else each for each in strips]
    plain = [without_idle_colour(each) for each in rgb]
    return plain if all(each.ndim == 2 for each in plain) else rgb


class VideoFile(Device):
    """Each capture takes the next frame. It plays once."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._capture: cv2.VideoCapture | None = None
        self._ended = False

    def open(self) -> None:
        if self._ended:
            raise StationError("the video has ended")
        self._capture = _open(self._settings)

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
class _Order:
    not_before: float
    left: int
    started: bool = False
    frames: queue.SimpleQueue[np.ndarray | None] = field(default_factory=queue.SimpleQueue)


class LiveStream(Device):
    """A thread takes every frame as it comes, so that none grows old in a buffer."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._latency = settings.latency_ms / 1000 if settings.kind == "rtsp" else 0.0
        self._timeout = settings.timeout_ms / 1000
        self._order: _Order | None = None
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._controls: dict[int, float] = {}
        self._originals: dict[int, float] = {}

    def open(self) -> None:
        capture = _open(self._settings)
        for control, value in self._controls.items():
            self._originals.setdefault(control, capture.get(control))
            if not capture.set(control, value):
                raise StationError("the camera's driver refuses the job's exposure or gain")
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._drain, args=(capture, self._closing), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join(self._timeout)

    def check(self) -> None:
        if self._closing.is_set():
            raise StationError("the stream has stopped")

    def apply(self, setup: JobSetup) -> None:
        super().apply(setup)
        controls = self._originals | _usb_controls(setup)
        if self._settings.kind == "usb" and controls != self._controls:
            self._controls = controls
            self.close()
            self.open()

    def frames(self, count: int) -> list[np.ndarray]:
        order = self._order = _Order(time.monotonic() + self._latency, count)
        self.check()
        frames = []
        for _ in range(count):
            try:
                frame = order.frames.get(timeout=self._latency + self._timeout)
            except queue.Empty:
                raise StationError("no fresh frame came in time") from None
            if frame is None:
                raise StationError("the stream has stopped")
            frames.append(frame)
        return _as_rgb(frames)

    def _drain(self, capture: cv2.VideoCapture, closing: threading.Event) -> None:
        most_buffered = _DRIVER_BUFFERS if self._settings.kind == "usb" else math.inf
        at_once = 0
        while not closing.is_set():
            began, worked = time.monotonic(), time.thread_time()
            if not capture.grab():
                break
            waited = time.monotonic() - began - (time.thread_time() - worked) > _WAITED
            at_once = 0 if waited else at_once + 1
            if (order := self._order) is None or not order.left:
                continue
            if order.started:
                order.left -= 1
                order.frames.put(capture.retrieve()[1])
            elif began >= order.not_before and (waited or at_once > most_buffered):
                # The buffers are empty. This frame may have been exposed before the trigger; the next not.
                order.started = True
        closing.set()
        capture.release()
        if self._order:
            self._order.frames.put(None)


def _usb_controls(setup: JobSetup) -> dict[int, float]:
    controls: dict[int, float] = {}
    if setup.exposure_us is not None:
        if sys.platform == "win32":  # counts in powers of two of a second
            controls = {cv2.CAP_PROP_EXPOSURE: round(math.log2(setup.exposure_us / 10**6))}
        else:  # V4L2 counts in 100 µs, and its mode 1 is manual
            controls = {cv2.CAP_PROP_AUTO_EXPOSURE: 1, cv2.CAP_PROP_EXPOSURE: setup.exposure_us / 100}
    if setup.gain is not None:
        controls[cv2.CAP_PROP_GAIN] = setup.gain
    return controls
