"""The simulated line as a station's camera."""

import numpy as np

from partsight.simulator.line import SimulatedLine
from partsight.station.cameras.device import Device


class SimulatedCamera(Device):
    def __init__(self, line: SimulatedLine) -> None:
        self.line = self.stage = line

    def next_part(self) -> None:
        self.line.advance()

    def frames(self, count: int) -> list[np.ndarray]:
        return np.array_split(self.line.capture(), count)
