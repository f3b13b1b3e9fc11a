"""A camera that joins its strips, follows the job's settings, and comes back after it is lost."""

import threading
from contextlib import suppress

import numpy as np

from partsight.extras import import_extra
from partsight.simulator.line import SimulatedLine, plates
from partsight.station.cameras.device import Device
from partsight.station.cameras.opencv import LiveStream, VideoFile
from partsight.station.cameras.settings import CameraSettings, JobSetup
from partsight.station.cameras.simulated import SimulatedCamera
from partsight.station.faults import Fault, PartFault


def device_for(settings: CameraSettings) -> Device:
    if settings.kind == "basler":
        return import_extra("partsight.station.cameras.basler", "basler").BaslerCamera(settings)
    if settings.kind == "simulated":
        return SimulatedCamera(SimulatedLine(plates(settings.fault_rate)))
    return VideoFile(settings) if settings.kind == "video" else LiveStream(settings)


class Feed:
    def __init__(self, device: Device, strips: int = 1, is_live: bool = True) -> None:
        """Only a camera that `is_live` cannot give the same frame twice, unlike a recording."""
        self.device, self._strips, self.is_live = device, strips, is_live
        self.problem = "the camera is being opened"
        self._lock = threading.Lock()
        self._applied: JobSetup | None = None

    def capture(self, setup: JobSetup, new_part: bool = False) -> np.ndarray:
        self._require_camera()  # at once, while another thread is busy reconnecting
        with self._lock:
            self._require_camera()
            try:
                self._apply(setup)
                if new_part:
                    self.device.next_part()
                return self.device.crop(np.concatenate(self.device.frames(self._strips)))
            except Exception as error:
                raise self._lost(error) from error

    def maintain(self, setup: JobSetup) -> None:
        """Open the camera if it is lost, and have it ready for this job."""
        with self._lock:
            try:
                if self.problem:
                    self._close()
                    self.device.open()
                self._apply(setup)
                self.device.check()
                self.problem = ""
            except Exception as error:
                raise self._lost(error) from error

    def close(self) -> None:
        if self._lock.acquire(timeout=1):  # a hung driver keeps its camera until the process ends
            self.problem = Fault.STOPPING.text
            self._close()
            self._lock.release()

    def _require_camera(self) -> None:
        if problem := self.problem:
            raise PartFault(Fault.CAMERA, problem)

    def _apply(self, setup: JobSetup) -> None:
        if setup != self._applied:
            self.device.apply(setup)
            self._applied = setup

    def _close(self) -> None:
        self._applied = None
        with suppress(Exception):  # a driver that has lost its camera may fail at this too
            self.device.close()

    def _lost(self, error: Exception) -> PartFault:
        self.problem = f"{Fault.CAMERA.text}: {error}"
        return PartFault(Fault.CAMERA, self.problem)
