"""The demo's line, which a visitor can upset."""

import threading
from collections import OrderedDict
from itertools import count

import numpy as np

from partsight.simulator.line import PLATE_FAULTS, SimulatedLine, faulty_plate
from partsight.simulator.optics import Light
from partsight.simulator.parts import Part, Plate, Ring
from partsight.station.cameras.simulated import SimulatedCamera
from partsight.station.history.images import Frame

NEW_FLAW = "faint stain"
_DIM = 0.55
_FAINT = 0.3
_MOST_REMEMBERED = 500


class Belt(SimulatedCamera):
    def __init__(self) -> None:
        super().__init__(SimulatedLine(seed=7))
        self.paused = self.dim = self.new_flaw = self.rings = self.unplugged = False
        self._numbers = count(1)
        self._flaw = ""
        self._flaws: OrderedDict[bytes, str] = OrderedDict()
        self._lock = threading.Lock()

    def check(self) -> None:
        if self.unplugged:
            raise OSError("it is unplugged")

    def next_part(self) -> None:
        number = next(self._numbers)
        part: Part = (Ring if self.rings else Plate)(seed=10_000 + number)
        self._flaw = ""
        if self.new_flaw and number % 2:
            part, self._flaw = part.flawed("stain", 6.0, _FAINT), NEW_FLAW
        elif not self.rings and number % 6 == 0:
            self._flaw = PLATE_FAULTS[number // 6 % len(PLATE_FAULTS)]
            part = faulty_plate(self._flaw, part.seed)
        self.line.light = Light(level=_DIM if self.dim else 1.0)
        self.line.put(part)

    def frames(self, count: int) -> list[np.ndarray]:
        self.check()
        frames = super().frames(count)
        with self._lock:
            self._flaws[_fingerprint(frames[0])] = self._flaw
            if len(self._flaws) > _MOST_REMEMBERED:
                self._flaws.popitem(last=False)
        return frames

    def flaw_in(self, frame: Frame) -> str | None:
        return self._flaws.get(_fingerprint(frame)) if isinstance(frame, np.ndarray) else None


def _fingerprint(frame: np.ndarray) -> bytes:
    """The sensor's noise makes any row unique."""
    return frame[0].tobytes()
