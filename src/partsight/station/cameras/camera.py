"""One camera: it joins its strips, follows the job's settings, and comes back after it is lost."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from partsight.station.cameras.device import Device, Grab
from partsight.station.cameras.settings import CameraSetup
from partsight.station.faults import Fault, PartFault, StationError


class Camera:
    """Any thread may call it. `problem` says why it gives no frames, and is empty while it works."""

    def __init__(self, device: Device, strips: int = 1, is_live: bool = True, prefix: str = "") -> None:
        """Only a camera that `is_live` cannot give the same frame twice. `prefix` begins its messages."""
        self.device, self._strips, self.is_live, self._prefix = device, strips, is_live, prefix
        self.problem = f"{prefix}the camera is being opened"
        self._lock, self._next_in_line = threading.Lock(), threading.Lock()
        self._applied: CameraSetup | None = None
        self._last_grabbed: np.ndarray | None = None

    def capture(self, setup: CameraSetup) -> np.ndarray:
        """Return a frame that is exposed after this call."""
        with self._working():
            self._apply(setup)
            return self.device.crop(np.concatenate(self.device.frames(self._strips)))

    def grab(self, timeout: float) -> Grab | None:
        """Return the next frame of the hardware trigger, if one comes in time."""
        with self._working():
            if grab := self.device.grab(timeout):
                self._last_grabbed = grab.pixels
            return grab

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
            self._apply(setup)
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
