"""Measure with sub-pixel edges: circles, lines, distances and angles, in pixels or millimetres."""

from partsight.sense.gauging.calibration import Calibration
from partsight.sense.gauging.circles import Circle, detect_circles, find_circle
from partsight.sense.gauging.dimensions import Tolerance, angle_at, direction, distance
from partsight.sense.gauging.edges import Polarity
from partsight.sense.gauging.lines import Line, find_line

__all__ = [
    "Calibration",
    "Circle",
    "Line",
    "Polarity",
    "Tolerance",
    "angle_at",
    "detect_circles",
    "direction",
    "distance",
    "find_circle",
    "find_line",
]
