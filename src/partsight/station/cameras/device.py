"""What the station asks of a camera's driver."""

from abc import ABC, abstractmethod

import numpy as np

from partsight.devices import Stage
from partsight.sense.resampling import box_slices
from partsight.station.cameras.settings import JobSetup
from partsight.station.faults import StationError


class Device(ABC):
    """Used by one thread at a time. Any exception means that the camera is lost, and will be reopened."""

    stage: Stage | None = None
    setup = JobSetup()

    @abstractmethod
    def frames(self, count: int) -> list[np.ndarray]:
        """Grey or RGB frames with none missing between them, exposed after this call began."""

    def open(self) -> None:
        return

    def close(self) -> None:
        return

    def check(self) -> None:
        """Raise if the camera has gone, without taking a frame."""
        return

    def next_part(self) -> None:
        """Only a simulation has to bring its own parts."""
        return

    def apply(self, setup: JobSetup) -> None:
        self.setup = setup

    def crop(self, frame: np.ndarray) -> np.ndarray:
        if not (region := self.setup.region):
            return frame
        height, width = frame.shape[:2]
        if region[0] + region[2] > width or region[1] + region[3] > height:
            raise StationError(f"the job's region {list(region)} is not inside the {width}×{height} px frame")
        return frame[box_slices(region)].copy()
