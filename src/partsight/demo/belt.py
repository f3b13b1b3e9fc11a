"""The demo's line, which a visitor can upset."""

import threading
from collections import OrderedDict
from itertools import count

import numpy as np

from partsight.errors import ImageError
from partsight.images import read_image
from partsight.screen.session import Truth
from partsight.simulator.line import PLATE_FAULTS, SimulatedLine, faulty_plate
from partsight.simulator.optics import Light
from partsight.simulator.parts import Part, Plate, Ring
from partsight.station.cameras.simulated import SimulatedCamera
from partsight.station.runtime.frames import Frame

NEW_FLAW = "faint pit"
_DIM = 0.55
_FAINT = 0.075
_MOST_REMEMBERED = 500


class Belt(SimulatedCamera):
    def __init__(self) -> None:
        super().__init__(SimulatedLine(seed=7))
        self.paused = self.dim = self.new_flaw = self.rings = self.unplugged = False
        self._numbers = count(1)
        self._flaw = ""
        self._truths: OrderedDict[bytes, Truth] = OrderedDict()
        self._lock = threading.Lock()

    def check(self) -> None:
        if self.unplugged:
            raise OSError("it is unplugged")

    def next_part(self) -> None:
        number = next(self._numbers)
        part: Part = (Ring if self.rings else Plate)(seed=10_000 + number)
        self._flaw = ""
        if self.new_flaw and number % 2:
            part, self._flaw = part.flawed("pit", 3.0, _FAINT), NEW_FLAW
        elif not self.rings and number % 6 == 0:
            self._flaw = PLATE_FAULTS[number // 6 % len(PLATE_FAULTS)]
            part = faulty_plate(self._flaw, part.seed)
        self.line.light = Light(level=_DIM if self.dim else 1.0)
        self.line.put(part)

    def frames(self, count: int) -> list[np.ndarray]:
        self.check()
        frames = super().frames(count)
        boxes = [box for _, box in self.line.truth.flaw_boxes] if self.line.truth else []
        with self._lock:
            self._truths[_fingerprint(frames[0])] = Truth(self._flaw, boxes[0] if boxes else None)
            if len(self._truths) > _MOST_REMEMBERED:
                self._truths.popitem(last=False)
        return frames

    def truth_of(self, frame: Frame) -> Truth | None:
        try:
            return self._truths.get(_fingerprint(read_image(frame)))
        except ImageError:
            return None


def _fingerprint(frame: np.ndarray) -> bytes:
    """The sensor's noise makes any row unique."""
    return frame[0].tobytes()
