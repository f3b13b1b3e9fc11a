"""A conveyor that stops each part on a rotary stage under a camera, with a second camera at its side."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from partsight.sense.pose import Pose
from partsight.simulator.optics import Light, Optics
from partsight.simulator.parts import BLOCK_KINDS, Block, Part, Plate, Ring
from partsight.simulator.scene import Shot, photograph

AnyPart = TypeVar("AnyPart", bound=Part)

ARC_OPTICS = Optics(width=160, height=240, pixels_per_mm=8.0, aim=33 + 0j)
"""A close view of about 50° of a `Ring`, at three o'clock."""

SIDE_OPTICS = Optics(width=416, height=144)
"""The side camera's view of a `Plate`."""

_MOST_SIDE_PLAY = 2.5  # mm

SURFACE_FAULTS = ("scratch", "pit", "stain")
PLATE_FAULTS = (*SURFACE_FAULTS, "spacing", "hole size", "missing hole")
SIDE_FAULTS = ("side scratch", "side pit", "side stain")


class SimulatedLine:
    """Both a `Camera` and a `Stage`. The same seed and the same calls give the same frames."""

    def __init__(
        self,
        parts: Iterable[Part | None] = (),
        *,
        optics: Optics | None = None,
        side_optics: Optics = SIDE_OPTICS,
        light: Light | None = None,
        scatter: float = 5.0,
        stage_error: float = 0.01,
        seed: int = 0,
    ) -> None:
        """Parts stop within `scatter` mm of the axis. A move errs by about `stage_error` of itself."""
        self.optics, self.light = optics or Optics(), light or Light()
        self.side_optics = side_optics
        self._parts, self.scatter, self._stage_error, self._seed = iter(parts), scatter, stage_error, seed
        self._random = np.random.default_rng(seed)
        self._frames = self._side_frames = 0
        self.part: Part | None = None
        self.place, self.angle = 0j, 0.0
        self.truth: Shot | None = None
        """The last frame captured, with all that is known about it."""

    def __iter__(self) -> Iterator[Shot]:
        """Yield one shot of each part that is still to come."""
        while self.advance():
            yield self.shoot()

    def advance(self) -> bool:
        """Bring the next part. If there is none, leave the belt empty and return False."""
        for part in self._parts:
            self.put(part)
            return True
        self.put(None)
        return False

    def put(self, part: Part | None, angle: float | None = None, place: complex | None = None) -> None:
        """Set a part on the stage; what is not given is left to chance."""
        chance = Pose(0, 0, self._random.uniform(0, 360), self.scatter * math.sqrt(self._random.random()))
        self.part, self.place = part, chance.turn if place is None else place
        most_turn = (part or Part).most_turn
        self.angle = self._random.uniform(-most_turn, most_turn) if angle is None else angle

    def shoot(self) -> Shot:
        """Return a shot from the top camera."""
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

    def shoot_side(self) -> Shot:
        """Return a shot of the same part from the side camera, to which a guide always turns one side."""
        self._side_frames += 1
        return photograph(
            self.part.side if self.part else None,
            self.place / max(2, self.scatter / _MOST_SIDE_PLAY),
            math.sin(math.radians(self.angle)),  # the guide leaves a degree of play
            optics=self.side_optics,
            light=self.light,
            seed=self._seed + 2**31,
            frame=self._side_frames,
        )

    def capture(self) -> np.ndarray:
        return self.shoot().image

    def turn(self, degrees: float) -> None:
        """Turn the stage anticlockwise, with its usual error."""
        if not math.isfinite(degrees):
            raise ValueError(f"the stage cannot turn by {degrees}")
        made = degrees * (1 + self._stage_error * self._random.standard_normal())
        self.angle += made
        self.place *= Pose(0, 0, made).turn


def faulty_plate(fault: str, seed: int = 0) -> Plate:
    """Return a plate with one of `PLATE_FAULTS` or `SIDE_FAULTS`, or with any kind of flaw."""
    plate = Plate(seed=seed)
    if fault == "spacing":
        return replace(plate, spacing=plate.spacing + 0.5)
    if fault == "hole size":
        return replace(plate, hole=plate.hole + 0.5)
    if fault == "missing hole":
        return replace(plate, missing=("right",))
    return plainly_flawed(plate, fault)


def plainly_flawed(part: AnyPart, fault: str) -> AnyPart:
    """Return the part with a flaw that is plain to see, such as `pit` or `side pit`."""
    kind = fault.removeprefix("side ")
    return (part.flawed if kind == fault else part.flawed_on_side)(kind, 10.0 if kind == "scratch" else 6.0)


def plates(fault_rate: float = 0.0, seed: int = 0, faults: Sequence[str] = PLATE_FAULTS) -> Iterator[Plate]:
    """Yield plates without end, of which about `fault_rate` have one of `faults`."""
    random = np.random.default_rng(seed)
    for piece in _piece_seeds(random):
        faulty = random.random() < fault_rate
        yield faulty_plate(str(random.choice(faults)), piece) if faulty else Plate(seed=piece)


def rings(seed: int = 0) -> Iterator[Ring]:
    """Yield good rings without end."""
    return (Ring(seed=piece) for piece in _piece_seeds(np.random.default_rng(seed)))


def blocks(seed: int = 0) -> Iterator[Block]:
    """Yield every face of every block in turn, over and over."""
    faces = itertools.cycle(itertools.product(BLOCK_KINDS, range(1, 7)))
    for (kind, face), piece in zip(faces, _piece_seeds(np.random.default_rng(seed)), strict=True):
        yield Block(kind=kind, face=face, seed=piece)


def _piece_seeds(random: np.random.Generator) -> Iterator[int]:
    while True:
        yield int(random.integers(2**31))
