"""The demo's line, which a visitor can upset."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from partsight.errors import ImageError
from partsight.images import read_image
from partsight.result import Box
from partsight.screen.session import Truth
from partsight.simulator.line import (
    PLATE_FAULTS,
    SIDE_FAULTS,
    SURFACE_FAULTS,
    SimulatedLine,
    faulty_plate,
    plainly_flawed,
)
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import Part, Plate, Ring
from partsight.simulator.scene import Place, Shot
from partsight.simulator.tray import TRAY_FAULTS, TRAY_OPTICS, tray_of_plates
from partsight.station.cameras.device import Device
from partsight.station.runtime.frames import Frame

NEW_FLAW = "faint pit"
_DIM = 0.55
_FAINT_ON_PLATES, _FAINT_ON_RINGS = 0.09, 0.25  # a ring's lathe marks hide more
_RING = Ring(outer=52.0, inner=28.0)
_PLATE_SCATTER, _RING_SCATTER = 5.0, 14.0  # mm; a smaller part has more play on the belt
_MOST_REMEMBERED = 1000
_PLATE_OPTICS = Optics()


class Belt:
    """A simulated line with two `cameras`. Its switches decide what comes next, and it keeps the truth."""

    def __init__(self, seed: int = 7) -> None:
        self.paused = self.dim = self.new_flaw = self.rings = self.unplugged = False
        self.product = "plate"  # or "tray" or "two cameras", as the demo's jobs are named
        self._line = line = SimulatedLine(seed=seed)
        self.cameras = {"top": _Camera(self, line.shoot, self._bring), "side": _Camera(self, line.shoot_side)}
        self._numbers, self._seeds = count(1), count(10_000 * seed)
        self._is_for_line = False
        self._flaw = ""
        self._truths: OrderedDict[bytes, list[Truth]] = OrderedDict()  # of a frame, and then of each place
        self._lock = threading.Lock()

    def feed_line(self) -> None:
        """Let the next part be one of the production, which may be flawed. Any other is a good sample."""
        self._is_for_line = True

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
        is_for_line, self._is_for_line = self._is_for_line, False
        part, self._flaw = self._good_part(next(self._seeds)), ""
        if is_for_line:
            part, self._flaw = self._as_produced(part, next(self._numbers))
        self._line.scatter = _RING_SCATTER if self.rings else _PLATE_SCATTER
        self._line.optics = TRAY_OPTICS if part.contents() else _PLATE_OPTICS
        self._line.light = Light(level=_DIM if self.dim else 1.0)
        self._line.put(part)

    def _good_part(self, seed: int) -> Part:
        if self.rings:
            return replace(_RING, seed=seed)
        return tray_of_plates(seed=seed) if self.product == "tray" else Plate(seed=seed)

    def _as_produced(self, part: Part, number: int) -> tuple[Part, str]:
        """Return a good part as the line brings it under this number, and its flaw."""
        if part.contents():
            flaw = _in_turn(TRAY_FAULTS, number, one_in=2)
            return tray_of_plates({5 * number % 12: flaw} if flaw else {}, part.seed), flaw
        if self.new_flaw and number % 2:
            return part.flawed("pit", 3.0, _FAINT_ON_RINGS if self.rings else _FAINT_ON_PLATES), NEW_FLAW
        if self.rings:
            flaw = _in_turn(SURFACE_FAULTS, number, one_in=3)
            return plainly_flawed(part, flaw) if flaw else part, flaw
        faults, one_in = (SIDE_FAULTS, 3) if self.product == "two cameras" else (PLATE_FAULTS, 6)
        flaw = _in_turn(faults, number, one_in)
        return faulty_plate(flaw, part.seed) if flaw else part, flaw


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


def _in_turn(faults: Sequence[str], number: int, one_in: int) -> str:
    return "" if number % one_in else faults[number // one_in % len(faults)]


def _first_box(truth: Shot | Place) -> Box | None:
    return next((box for _, box in truth.flaw_boxes), None)


def _fingerprint(frame: np.ndarray) -> bytes:
    """The sensor's noise makes any row unique."""
    return frame[0].tobytes()
