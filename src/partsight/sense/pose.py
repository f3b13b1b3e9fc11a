"""Where something lies in a frame, and how it is turned."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from partsight import result
from partsight.sense.resampling import transform


def wrap_angle(degrees: float, period: float = 360.0) -> float:
    """Return the same direction, above -period/2 and at most period/2."""
    return period / 2 - (period / 2 - degrees) % period


@dataclass(frozen=True)
class Pose(result.Pose):
    """A result's pose with a scale, and the arithmetic that goes with it."""

    angle: float = 0.0
    scale: float = 1.0

    @classmethod
    def from_complex(cls, centre: complex, turn: complex) -> "Pose":
        angle = wrap_angle(-math.degrees(cmath.phase(turn)))
        return cls(float(centre.real), float(centre.imag), angle, float(abs(turn)))

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    @property
    def turn(self) -> complex:
        """The factor that turns and scales an offset written x + iy. Rows count downwards, hence the sign."""
        return cmath.rect(self.scale, -math.radians(self.angle))

    def matrix(self, origin: tuple[float, float] = (0.0, 0.0)) -> np.ndarray:
        """Return the 2×3 map that turns and scales about `origin`, and moves it to (x, y)."""
        turn = self.turn
        shift = self.centre - turn * complex(*origin)
        return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])

    def apply(self, points: ArrayLike, origin: tuple[float, float] = (0.0, 0.0)) -> np.ndarray:
        """Send (x, y) points through `matrix(origin)`."""
        return transform(self.matrix(origin), np.asarray(points, float))

    def reported(self) -> result.Pose:
        """Return the pose as a result gives it. Adding 0 turns an angle of -0.0 into 0.0."""
        return result.Pose(round(self.x, 3), round(self.y, 3), round(self.angle, 3) + 0.0)
