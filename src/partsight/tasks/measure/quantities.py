"""The value of a check, from the landmarks that were found, and the lines that show it."""

import math

import numpy as np

from partsight.sense.gauging import angle_at, direction, distance
from partsight.sense.gauging.colours import Lab, delta_e
from partsight.sense.pose import wrap_angle
from partsight.tasks.measure.landmarks import Found, Landmarks, Missing
from partsight.tasks.measure.settings import Check


def value_of(check: Check, landmarks: Landmarks, reference: Lab | None = None) -> float | None:
    """Return the value, or None if a landmark is missing. A colour is compared with `reference`."""
    marks = [mark for name in check.landmarks if isinstance(mark := landmarks.get(name), Found)]
    value = _between(check.quantity, marks, reference) if len(marks) == len(check.landmarks) else None
    return None if value is None else round(float(value), 4)


def strokes_of(check: Check, landmarks: Landmarks) -> tuple[np.ndarray, ...]:
    """Return the lines to draw, or where a missing landmark was searched for. The text goes by the last."""
    marks = [landmarks.get(name, Missing()) for name in check.landmarks]
    found = [mark for mark in marks if isinstance(mark, Found)]
    if len(found) < len(marks):
        return tuple(stroke for mark in marks if isinstance(mark, Missing) for stroke in mark.searched)
    if len(found) > 1:
        return (*(mark.stroke for mark in found), _link(found, is_distance=bool(check.distance)))
    size = found[0].sizes.get(check.quantity)
    return (
        (found[0].stroke, size.stroke) if size and size.stroke is not found[0].stroke else (found[0].stroke,)
    )


def _link(marks: list[Found], is_distance: bool) -> np.ndarray:
    """Return the line from each landmark to the next. A distance from an edge is drawn square to it."""
    line, point = _line_first(marks)
    if not is_distance or line.angle is None:
        return np.array([mark.pixel for mark in marks])
    along = line.stroke[1] - line.stroke[0]
    return np.array(
        [point.pixel, line.pixel + along * ((point.pixel - line.pixel) @ along) / (along @ along)]
    )


def _line_first(marks: list[Found]) -> tuple[Found, Found]:
    return (marks[0], marks[-1]) if marks[0].angle is not None else (marks[-1], marks[0])


def _between(quantity: str, marks: list[Found], reference: Lab | None) -> float | None:
    first, last = marks[0], marks[-1]
    match quantity:
        case "diameter" | "length" | "width" | "area":
            return first.sizes[quantity].value
        case "colour":
            return delta_e(reference, first.colour) if reference and first.colour else None
        case "x" | "y":
            return first.centre["xy".index(quantity)]
        case "angle" if len(marks) == 3:
            return angle_at(first.centre, marks[1].centre, last.centre)
        case "angle" if first.angle is not None and last.angle is not None:
            return abs(wrap_angle(last.angle - first.angle))
        case "angle":
            return direction(first.centre, last.centre)
    line, point = _line_first(marks)
    if line.angle is None:
        return distance(first.centre, last.centre)
    across, down = np.subtract(point.centre, line.centre)
    return float(abs(across * math.sin(math.radians(line.angle)) + down * math.cos(math.radians(line.angle))))
