"""Turn a part until a landmark is where it should be."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from partsight.devices import Camera, Stage
from partsight.sense.pattern import Locator
from partsight.sense.pose import wrap_angle

Look = Callable[[np.ndarray], float | None]
"""From a frame to the degrees that the landmark lies anticlockwise of its place; None if it is not seen."""

_OVERLAP = 0.2  # of neighbouring views, which absorbs the stage's error
_MOST_FINE_MOVES = 6
_ALIGNING_MOVES = 2


@dataclass(frozen=True)
class Outcome:
    """How a search or an alignment ended, and how many looks and moves it took."""

    centred: bool
    """True only if the last frame, taken after the last move, showed the landmark within the tolerance."""
    offset: float | None
    looks: int
    moves: int
    turned: float
    reason: str = ""


def look_with(locator: Locator, symmetry: int = 1, min_score: float | None = None) -> Look:
    """Return a `Look` from a locator that was taught with the part in place, given its `symmetry`."""

    def look(frame: np.ndarray) -> float | None:
        match = locator.find(frame, min_score=min_score).best
        return match.pose.angle if match and match.is_certain(symmetry) else None

    return look


def search_landmark(
    camera: Camera, stage: Stage, look: Look, visible_arc: float, tolerance: float = 0.5
) -> Outcome:
    """Turn in coarse steps until the landmark shows, then centre it; give up after one turn.

    `visible_arc` is the range of angles, in degrees, over which `look` sees the landmark.
    """
    if not 0 < visible_arc <= 360:
        raise ValueError(f"the visible arc must be above 0° and at most 360°, not {visible_arc}")
    rig = _Rig(camera, stage, look, tolerance)
    stops = math.ceil(360 / (visible_arc * (1 - _OVERLAP)))
    reason = "the landmark was not seen in a full turn"
    for stop in range(stops):
        # Stops are counted from the start, so chasing a false sighting leaves no arc unseen.
        rig.turn(360 * stop / stops - rig.turned)
        if rig.observe() is not None:
            if rig.centre(_MOST_FINE_MOVES):
                return rig.outcome()
            reason = "the landmark was seen but could not be centred: check the stage's direction"
    return rig.outcome(reason)


def align(camera: Camera, stage: Stage, look: Look, tolerance: float = 0.5) -> Outcome:
    """Align a part whose angle shows in one view: one move for the angle, and one for the stage's error."""
    rig = _Rig(camera, stage, look, tolerance)
    rig.observe()
    if rig.centre(_ALIGNING_MOVES):
        return rig.outcome()
    if rig.offset is None:
        return rig.outcome("the part's angle could not be seen")
    return rig.outcome(f"the part is still {abs(rig.offset):.1f}° off after two moves")


class _Rig:
    def __init__(self, camera: Camera, stage: Stage, look: Look, tolerance: float) -> None:
        if not 0 < tolerance < 180:
            raise ValueError(f"the tolerance must be between 0° and 180°, not {tolerance}")
        self._camera, self._stage, self._look, self._tolerance = camera, stage, look, tolerance
        self._looks = self._moves = 0
        self.turned = 0.0
        self.offset: float | None = None

    def observe(self) -> float | None:
        seen = self._look(self._camera.capture())
        self._looks += 1
        self.offset = wrap_angle(seen) if seen is not None and math.isfinite(seen) else None
        return self.offset

    def turn(self, degrees: float) -> None:
        if degrees:
            self._stage.turn(degrees)
            self._moves += 1
            self.turned += degrees

    def centre(self, moves: int) -> bool:
        for _ in range(moves):
            if self.offset is None or abs(self.offset) <= self._tolerance:
                break
            self.turn(-self.offset)
            self.observe()
        return self.offset is not None and abs(self.offset) <= self._tolerance

    def outcome(self, failure: str = "") -> Outcome:
        return Outcome(not failure, self.offset, self._looks, self._moves, self.turned, failure)
