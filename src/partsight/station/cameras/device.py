"""What the station asks of a camera's driver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from partsight.devices import Stage
from partsight.sense.resampling import box_slices
from partsight.station.cameras.settings import CameraSetup
from partsight.station.faults import StationError


@dataclass(frozen=True)
class Grab:
    """A frame that the camera has sent."""

    pixels: np.ndarray | None  # None if it came damaged
    dropped: int = 0  # frames that the camera has counted since the last one, but that never came


class Device(ABC):
    """Used by one thread at a time. Any exception means that the camera is lost, and will be reopened."""

    stage: Stage | None = None
    setup = CameraSetup()

    @abstractmethod
    def frames(self, count: int) -> list[np.ndarray]:
        """Return grey or RGB frames with none missing between them, exposed after this call began."""

    def grab(self, timeout: float) -> Grab | None:
        """Return the next frame of a hardware trigger, or None if none comes within `timeout` seconds."""
        raise StationError("it has no hardware trigger")

    def open(self) -> None:
        """Connect to the camera. `apply` follows before any frame is taken."""
        return

    def close(self) -> None:
        """Let go of the camera. It may never have been opened."""
        return

    def check(self) -> None:
        """Raise if the camera has gone, without taking a frame."""
        return

    def next_part(self) -> None:
        """Bring the next part, as only a simulation has to."""
        return

    def apply(self, setup: CameraSetup) -> None:
        """Take on a job's exposure, gain and region."""
        self.setup = setup

    def crop(self, frame: np.ndarray) -> np.ndarray:
        """Return the job's region of a frame."""
        if not (region := self.setup.region):
            return frame
        height, width = frame.shape[:2]
        if region[0] + region[2] > width or region[1] + region[3] > height:
            raise StationError(f"the job's region {list(region)} is not inside the {width}×{height} px frame")
        return frame[box_slices(region)].copy()
