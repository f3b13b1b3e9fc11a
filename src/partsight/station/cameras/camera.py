"""One camera: it joins its strips, follows the job's settings, and comes back after it is lost."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from time import perf_counter, time

import numpy as np

from partsight.station.cameras.device import Device, Grab
from partsight.station.cameras.settings import CameraSetup
from partsight.station.faults import Fault, PartFault, StationError


@dataclass(frozen=True, eq=False)
class TakenFrame:
    """A frame with the settings that it was taken with."""

    pixels: np.ndarray
    setup: CameraSetup
    is_preview: bool = False  # it was taken only to be looked at
    origin: tuple[int, int] = (0, 0)  # of its pixels, in those that a region is counted in
    time: float = field(default_factory=time)  # seconds since 1970
    _counter: float = field(default_factory=perf_counter)

    @property
    def age(self) -> float:
        """The seconds since it came."""
        return perf_counter() - self._counter


class Camera:
    """Any thread may call it. `problem` says why it gives no frames, and is empty while it works."""

    def __init__(self, device: Device, strips: int = 1, is_live: bool = True, prefix: str = "") -> None:
        """Only a camera that `is_live` cannot give the same frame twice. `prefix` begins its messages."""
        self.device, self.strips, self.is_live, self._prefix = device, strips, is_live, prefix
        self.problem = f"{prefix}the camera is being opened"
        self._lock, self._next_in_line = threading.Lock(), threading.Lock()
        self._applied: CameraSetup | None = None
        self._last_grabbed: np.ndarray | None = None
        self._is_on_trial = False
        self.trial: CameraSetup | None = None
        """Settings that `maintain` puts in place of the job's, while the line does without the camera."""
        self.newest: TakenFrame | None = None

    def capture(self, setup: CameraSetup) -> np.ndarray:
        """Return a frame that is exposed after this call."""
        with self._working():
            self._apply(setup)
            return self._take(is_preview=False)

    def preview(self) -> None:
        """Make a fresh frame the `newest`, with the settings as they are. A capture may have to wait."""
        with self._working():
            self._take(is_preview=True)

    def peek(self) -> bool:
        """Do as `preview` if no capture can be held up by it, and return whether that was so."""
        if self.strips > 1 or (frame := self.device.peek()) is None:
            return False
        with suppress(StationError):  # a region that does not fit, of which a capture will tell
            self._note(self.device.crop(frame), is_preview=True)
        return True

    def grab(self, timeout: float) -> Grab | None:
        """Return the next frame of the hardware trigger, if one comes in time."""
        with self._working():
            if not (grab := self.device.grab(timeout)):
                return None
            self._last_grabbed = grab.pixels
            if grab.pixels is not None:
                self._note(grab.pixels, is_preview=False)
            # It may reach the line after the trial has ended, and must not be judged then.
            return replace(grab, pixels=None) if self._is_on_trial else grab

    def last_grabbed(self, setup: CameraSetup) -> np.ndarray:
        """Return the last frame of the hardware trigger. Raise unless it was taken with these settings."""
        self._require_camera()
        if (frame := self._last_grabbed) is None or setup != self._applied:
            raise StationError(
                "The camera has a hardware trigger. Send a part past it, with this job active."
            )
        return frame

    def next_part(self) -> None:
        """Have a simulation bring its next part."""
        with self._working():
            self.device.next_part()

    def maintain(self, setup: CameraSetup) -> None:
        """Open the camera if it is lost, and have it ready for this job."""
        with self._using():
            if self.problem:
                self._close()
                self.device.open()
            self._apply((trial := self.trial) or setup)
            self._is_on_trial = trial is not None
            self.device.check()
            self.problem = ""

    def close(self) -> None:
        """Let go of the camera. A hung driver keeps it until the process ends."""
        if self._lock.acquire(timeout=1):
            self.problem = Fault.STOPPING.text
            self._close()
            self._lock.release()

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._require_camera()  # at once, while another thread is busy reconnecting
        with self._using():
            self._require_camera()
            yield

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._next_in_line:  # or a thread that takes frame after frame would keep the others out
            self._lock.acquire()
        try:
            yield
        except PartFault:
            raise
        except Exception as error:
            self.problem = f"{self._prefix}{Fault.CAMERA.text}: {error}"
            raise PartFault(Fault.CAMERA, self.problem) from error
        finally:
            self._lock.release()

    def _take(self, is_preview: bool) -> np.ndarray:
        pixels = self.device.crop(np.concatenate(self.device.frames(self.strips)))
        self._note(pixels, is_preview)
        return pixels

    def _note(self, pixels: np.ndarray, is_preview: bool) -> None:
        setup, ranges = self._applied or CameraSetup(), self.device.ranges
        x, y, *_ = setup.region or [int(ranges[key].own) if key in ranges else 0 for key in "xy"]
        self.newest = TakenFrame(pixels, setup, is_preview, (x, y))

    def _require_camera(self) -> None:
        if problem := self.problem:
            raise PartFault(Fault.CAMERA, problem)

    def _apply(self, setup: CameraSetup) -> None:
        if setup != self._applied:
            self.device.apply(setup)
            self._last_grabbed, self._applied = None, setup

    def _close(self) -> None:
        self._applied = None
        with suppress(Exception):  # a driver that has lost its camera may fail at this too
            self.device.close()
