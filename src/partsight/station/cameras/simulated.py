"""The simulated line as a station's cameras."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from partsight.simulator.line import SimulatedLine, plates
from partsight.station.cameras.device import Device
from partsight.station.cameras.settings import CameraSettings


class SimulatedCamera(Device):
    """Looks down on the line, and brings its parts."""

    def __init__(self, line: SimulatedLine) -> None:
        self.line = self.stage = line

    def next_part(self) -> None:
        self.line.advance()

    def frames(self, count: int) -> list[np.ndarray]:
        return np.array_split(self.line.capture(), count)


class SimulatedSideCamera(Device):
    """Looks at the side of the part that a `SimulatedCamera` has brought."""

    def __init__(self, line: SimulatedLine) -> None:
        self.line = line

    def frames(self, count: int) -> list[np.ndarray]:
        return np.array_split(self.line.shoot_side().image, count)


class SimulatedSettings(CameraSettings):
    """A station's first simulated camera shows plates from the top, and any other their side."""

    is_live: ClassVar[bool] = False

    kind: Literal["simulated"] = "simulated"
    fault_rate: float = Field(default=0.1, ge=0, le=1)

    def device(self, others: Sequence[Device] = ()) -> Device:
        for other in others:
            if isinstance(other, SimulatedCamera):
                return SimulatedSideCamera(other.line)
        return SimulatedCamera(SimulatedLine(plates(self.fault_rate)))
