"""The demo's line, which a visitor can upset."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from itertools import count

import numpy as np

from partsight.errors import ImageError
from partsight.images import read_image
from partsight.result import Box
from partsight.screen.session import Truth
from partsight.simulator.line import PLATE_FAULTS, SIDE_FAULTS, SimulatedLine, faulty_plate
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import Part, Plate, Ring
from partsight.simulator.scene import Place, Shot
from partsight.simulator.tray import TRAY_FAULTS, TRAY_OPTICS, tray_of_plates
from partsight.station.cameras.device import Device
from partsight.station.runtime.frames import Frame

NEW_FLAW = "faint pit"
_DIM = 0.55
_FAINT = 0.075
_MOST_REMEMBERED = 1000
_PLATE_OPTICS = Optics()


class Belt:
    """A simulated line with two `cameras`. Its switches decide what comes next, and it keeps the truth."""

    def __init__(self) -> None:
        self.paused = self.dim = self.new_flaw = self.rings = self.unplugged = False
        self.product = "plate"  # or "tray" or "two cameras", as the demo's jobs are named
        self._line = line = SimulatedLine(seed=7)
        self.cameras = {"top": _Camera(self, line.shoot, self._bring), "side": _Camera(self, line.shoot_side)}
        self._numbers = count(1)
        self._flaw = ""
        self._truths: OrderedDict[bytes, list[Truth]] = OrderedDict()  # of a frame, and then of each place
        self._lock = threading.Lock()

    def truth_of(self, frame: Frame, place: int | None = None) -> Truth | None:
        """Return the truth about a recent frame, or about one place of its tray."""
        try:
            return self._truths[_fingerprint(read_image(frame))][place or 0]
        except (ImageError, LookupError):
            return None

    def remember(self, shot: Shot) -> None:
        places = [Truth(place.truth * (place.truth != "good"), _first_box(place)) for place in shot.places]
        with self._lock:
            self._truths[_fingerprint(shot.image)] = [Truth(self._flaw, _first_box(shot)), *places]
            if len(self._truths) > _MOST_REMEMBERED:
                self._truths.popitem(last=False)

    def _bring(self) -> None:
        part, self._flaw = self._part(next(self._numbers))
        self._line.optics = TRAY_OPTICS if part.contents() else _PLATE_OPTICS
        self._line.light = Light(level=_DIM if self.dim else 1.0)
        self._line.put(part)

    def _part(self, number: int) -> tuple[Part, str]:
        """Return the part with this number, and its flaw."""
        seed = 10_000 + number
        if self.product == "tray" and not self.rings:
            flaw = "" if number % 2 else TRAY_FAULTS[number // 2 % len(TRAY_FAULTS)]
            return tray_of_plates({5 * number % 12: flaw} if flaw else {}, seed), flaw
        part = (Ring if self.rings else Plate)(seed=seed)
        if self.new_flaw and number % 2:
            return part.flawed("pit", 3.0, _FAINT), NEW_FLAW
        faults, one_in = (SIDE_FAULTS, 3) if self.product == "two cameras" else (PLATE_FAULTS, 6)
        if self.rings or number % one_in:
            return part, ""
        flaw = faults[number // one_in % len(faults)]
        return faulty_plate(flaw, seed), flaw


class _Camera(Device):
    def __init__(
        self, belt: Belt, shoot: Callable[[], Shot], bring: Callable[[], None] = lambda: None
    ) -> None:
        self._belt, self._shoot, self._bring = belt, shoot, bring

    def check(self) -> None:
        if self._belt.unplugged:
            raise OSError("it is unplugged")

    def next_part(self) -> None:
        self._bring()

    def frames(self, count: int) -> list[np.ndarray]:
        self.check()
        self._belt.remember(shot := self._shoot())
        return np.array_split(shot.image, count)


def _first_box(truth: Shot | Place) -> Box | None:
    return next((box for _, box in truth.flaw_boxes), None)


def _fingerprint(frame: np.ndarray) -> bytes:
    """The sensor's noise makes any row unique."""
    return frame[0].tobytes()
