"""A conveyor that stops each part on a rotary stage under a camera."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from partsight.sense.pose import Pose
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import BLOCK_KINDS, Block, Part, Plate, Ring
from partsight.simulator.scene import Shot, photograph

ARC_OPTICS = Optics(width=160, height=240, pixels_per_mm=8.0, aim=33 + 0j)
"""A close view of about 50° of a `Ring`, at three o'clock."""

PLATE_FAULTS = ("scratch", "pit", "stain", "spacing", "hole size", "missing hole")


class SimulatedLine:
    """Both a `Camera` and a `Stage`. The same seed and the same calls give the same frames."""

    def __init__(
        self,
        parts: Iterable[Part | None] = (),
        *,
        optics: Optics | None = None,
        light: Light | None = None,
        scatter: float = 5.0,
        stage_error: float = 0.01,
        seed: int = 0,
    ) -> None:
        """Parts stop within `scatter` mm of the axis. A move errs by about `stage_error` of itself."""
        self.optics, self.light = optics or Optics(), light or Light()
        self._parts, self._scatter, self._stage_error, self._seed = iter(parts), scatter, stage_error, seed
        self._random = np.random.default_rng(seed)
        self._frames = 0
        self.part: Part | None = None
        self.place, self.angle = 0j, 0.0
        self.truth: Shot | None = None
        """The last frame captured, with all that is known about it."""

    def __iter__(self) -> Iterator[Shot]:
        """One shot of each part that is still to come."""
        while self.advance():
            yield self.shoot()

    def advance(self) -> bool:
        """Bring the next part, at any angle. False, and an empty belt, if there are no more."""
        for part in self._parts:
            self.put(part)
            return True
        self.put(None)
        return False

    def put(self, part: Part | None, angle: float | None = None, place: complex | None = None) -> None:
        """Set a part on the stage; what is not given is left to chance."""
        chance = Pose(0, 0, self._random.uniform(0, 360), self._scatter * math.sqrt(self._random.random()))
        self.part, self.place = part, chance.turn if place is None else place
        self.angle = self._random.uniform(-180, 180) if angle is None else angle

    def shoot(self) -> Shot:
        self.truth = photograph(
            self.part,
            self.place,
            self.angle,
            optics=self.optics,
            light=self.light,
            seed=self._seed,
            frame=self._frames,
        )
        self._frames += 1
        return self.truth

    def capture(self) -> np.ndarray:
        return self.shoot().image

    def turn(self, degrees: float) -> None:
        if not math.isfinite(degrees):
            raise ValueError(f"the stage cannot turn by {degrees}")
        made = degrees * (1 + self._stage_error * self._random.standard_normal())
        self.angle += made
        self.place *= Pose(0, 0, made).turn


def faulty_plate(fault: str, seed: int = 0) -> Plate:
    """A plate with one of `PLATE_FAULTS`, or any kind of flaw. Wrong sizes are 0.5 mm too large."""
    plate = Plate(seed=seed)
    if fault == "spacing":
        return replace(plate, spacing=plate.spacing + 0.5)
    if fault == "hole size":
        return replace(plate, hole=plate.hole + 0.5)
    if fault == "missing hole":
        return replace(plate, missing=("right",))
    return plate.flawed(fault, 10.0 if fault == "scratch" else 6.0)


def plates(fault_rate: float = 0.0, seed: int = 0) -> Iterator[Plate]:
    """An endless supply, of which about `fault_rate` have one of `PLATE_FAULTS`."""
    random = np.random.default_rng(seed)
    for piece in _piece_seeds(random):
        faulty = random.random() < fault_rate
        yield faulty_plate(str(random.choice(PLATE_FAULTS)), piece) if faulty else Plate(seed=piece)


def rings(seed: int = 0) -> Iterator[Ring]:
    return (Ring(seed=piece) for piece in _piece_seeds(np.random.default_rng(seed)))


def blocks(seed: int = 0) -> Iterator[Block]:
    """Every face of every block in turn, over and over."""
    faces = itertools.cycle(itertools.product(BLOCK_KINDS, range(1, 7)))
    for (kind, face), piece in zip(faces, _piece_seeds(np.random.default_rng(seed)), strict=True):
        yield Block(kind=kind, face=face, seed=piece)


def _piece_seeds(random: np.random.Generator) -> Iterator[int]:
    while True:
        yield int(random.integers(2**31))
