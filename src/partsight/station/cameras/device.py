"""What the station asks of a camera's driver."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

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


class Range(NamedTuple):
    """The values that a camera takes for one setting, and the one that it was found with."""

    own: float
    low: float
    high: float
    step: int = 1  # of a whole number

    def floor(self, value: int) -> int:
        """Return the nearest whole value at or below this one, or else the lowest."""
        return int(max(self.low, value - (value - self.low) % self.step))


class Device(ABC):
    """Used by one thread at a time. Any exception means that the camera is lost, and will be reopened."""

    stage: Stage | None = None
    setup = CameraSetup()
    sets_exposure: ClassVar[bool] = False
    """Whether `apply` heeds a job's exposure and gain."""
    is_recording: ClassVar[bool] = False
    """Whether a frame that is taken is lost to the line."""
    ranges: Mapping[str, Range] = {}
    """Of `exposure_us`, `gain` and the region's `x`, `y`, `width` and `height`, where the camera tells."""

    @abstractmethod
    def frames(self, count: int) -> list[np.ndarray]:
        """Return grey or RGB frames with none missing between them, exposed after this call began."""

    def grab(self, timeout: float) -> Grab | None:
        """Return the next frame of a hardware trigger, or None if none comes within `timeout` seconds."""
        raise StationError("it has no hardware trigger")

    def peek(self) -> np.ndarray | None:
        """Return a frame that comes anyway, if there is one. Any thread may call this, beside the others."""
        return None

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
