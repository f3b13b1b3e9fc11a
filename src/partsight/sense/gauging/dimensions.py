"""Distances and angles between points, and whether they are in tolerance. A missing point gives None."""

import math
from dataclasses import dataclass

from partsight.sense.pose import wrap_angle

Point = tuple[float, float]


def distance(first: Point | None, second: Point | None) -> float | None:
    """Return the distance between two points."""
    return None if first is None or second is None else math.dist(first, second)


def direction(start: Point | None, end: Point | None) -> float | None:
    """Return the way from one point to another, in degrees anticlockwise on screen from three o'clock."""
    if start is None or end is None or math.dist(start, end) == 0:
        return None
    return math.degrees(math.atan2(start[1] - end[1], end[0] - start[0]))


def angle_at(first: Point | None, vertex: Point | None, second: Point | None) -> float | None:
    """Return the angle between two arms, from 0° to 180°."""
    one, other = direction(vertex, first), direction(vertex, second)
    return None if one is None or other is None else abs(wrap_angle(other - one))


@dataclass(frozen=True)
class Tolerance:
    """A nominal value, and how far below and above it a value may lie."""

    nominal: float
    minus: float
    plus: float
    period: float | None = None
    """360 for a direction, so that 359° is 1° short of 0°."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.nominal) and self.minus >= 0 and self.plus >= 0):
            raise ValueError(
                "a tolerance needs a nominal value, and margins below and above it that are not negative"
            )

    def admits(self, value: float | None) -> bool:
        """Return whether a value is in tolerance. One that was not measured never is."""
        if value is None or not math.isfinite(value):
            return False
        if self.period:
            return -self.minus <= wrap_angle(value - self.nominal, self.period) <= self.plus
        return self.nominal - self.minus <= value <= self.nominal + self.plus
