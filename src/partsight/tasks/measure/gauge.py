"""Finding a task's landmarks in a frame, and the quantities between them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partsight.errors import ImageError
from partsight.result import Box
from partsight.sense.gauging import (
    Circle,
    Line,
    angle_at,
    detect_circles,
    direction,
    distance,
    find_circle,
    find_line,
)
from partsight.sense.gauging.circles import SMALLEST_DIAMETER
from partsight.sense.pose import wrap_angle
from partsight.sense.resampling import transform
from partsight.tasks.base import Frame
from partsight.tasks.measure.settings import Check, Landmark, MeasureSettings

_MOST_PROPOSED = 8
_LEAST_CONTRAST = 1 / 3  # of the faintest example's; texture and scratches also make circles and lines
_MOST_TILT = 20  # degrees; a line that lies further from the one drawn is another edge
_AROUND = np.exp(2j * np.pi * np.arange(49) / 48)


@dataclass(frozen=True)
class Found:
    centre: tuple[float, float]  # in the task's unit
    pixel: np.ndarray  # the same in the image
    stroke: np.ndarray
    diameter: float | None = None
    angle: float | None = None  # of a line
    contrast: float = 0  # of a circle's or a line's edge; positive if it is rising
    is_faint: bool = False  # a pattern that matched nearer to its limit than to a perfect copy


def find_landmarks(
    settings: MeasureSettings, frame: Frame, contrasts: Mapping[str, Sequence[float]]
) -> dict[str, Found]:
    """Return those that are there. `contrasts` holds each edge's contrast on the examples."""
    if to_mm := settings.to_mm:
        try:
            to_mm.check_frame(frame.grey)
        except ValueError as error:
            raise ImageError(str(error)) from error
    found = {}
    for name in settings.located:
        result = frame.results.get(name)
        if result and result.pose and result.verdict == "pass":
            pixel = np.array([result.pose.x, result.pose.y])
            x, y = to_mm.to_mm(pixel) if to_mm else pixel
            is_faint = (result.score or 0) < (1 + (result.limit or 0)) / 2
            found[name] = Found((float(x), float(y)), pixel, pixel[None], is_faint=is_faint)
    to_image = frame.placed.get(settings.follows) if settings.follows else np.eye(3)
    if to_image is None:
        return found
    in_angles = {name for check in settings.checks.values() for name in check.angle or ()}
    for name, landmark in settings.landmarks.items():
        taught = contrasts.get(name, ())
        if "polarity" not in landmark.model_fields_set and len({value > 0 for value in taught}) == 1:
            landmark = landmark.model_copy(update={"polarity": "rising" if taught[0] > 0 else "falling"})
        mark = _find(landmark, settings, frame.grey, to_image, may_tilt=name in in_angles)
        if mark and abs(mark.contrast) >= _LEAST_CONTRAST * min(map(abs, taught), default=0):
            found[name] = mark
    return found


def value_of(check: Check, marks: list[Found]) -> float | None:
    first, last = marks[0], marks[-1]
    match check.quantity:
        case "diameter":
            return first.diameter
        case "x" | "y":
            return first.centre["xy".index(check.quantity)]
        case "angle" if len(marks) == 3:
            return angle_at(first.centre, marks[1].centre, last.centre)
        case "angle" if first.angle is not None and last.angle is not None:
            return abs(wrap_angle(last.angle - first.angle))
        case "angle":
            return direction(first.centre, last.centre)
    line, point = (first, last) if first.angle is not None else (last, first)
    if line.angle is None:
        return distance(first.centre, last.centre)
    across, down = np.subtract(point.centre, line.centre)
    return float(abs(across * math.sin(math.radians(line.angle)) + down * math.cos(math.radians(line.angle))))


def strokes_of(check: Check, marks: list[Found]) -> tuple[np.ndarray, ...]:
    """What to draw; the value is written by the last one."""
    links = [np.array([each.pixel for each in marks])] if len(marks) > 1 else []
    return (*(each.stroke for each in marks), *links)


def propose(frame: Frame, to_image: np.ndarray, box: Box | None) -> dict[str, Any]:
    """Settings that measure the clear circles of an image: each diameter, and each one's way to the next."""
    x, y, width, height = box or (0, 0, *frame.grey.shape[::-1])
    circles = [
        each for each in detect_circles(frame.grey) if 0 <= each.x - x <= width and 0 <= each.y - y <= height
    ]
    to_taught, zoom = np.linalg.inv(to_image), math.hypot(*to_image[:2, 0])
    places = [
        (*transform(to_taught, np.array(each.centre)), each.diameter / zoom)
        for each in circles[:_MOST_PROPOSED]
    ]
    order = sorted(range(len(places)), key=lambda index: places[index])
    landmarks = {
        f"circle{number}": {
            "circle": np.round(places[index], 1).tolist(),
            "polarity": circles[index].polarity,
        }
        for number, index in enumerate(order, 1)
    }
    numbers = range(1, len(landmarks) + 1)
    checks: dict[str, Any] = {f"diameter{number}": {"diameter": f"circle{number}"} for number in numbers}
    for first, second in zip(numbers, [*numbers[1:], *[1] * (len(numbers) > 2)], strict=False):
        low, high = sorted((first, second))
        checks[f"spacing{low}{high}"] = {"distance": [f"circle{low}", f"circle{high}"]}
    return {"landmarks": landmarks, "checks": checks}


def _find(
    landmark: Landmark, settings: MeasureSettings, grey: np.ndarray, to_image: np.ndarray, may_tilt: bool
) -> Found | None:
    to_mm = settings.to_mm
    if landmark.circle:
        x, y = transform(to_image, np.array(landmark.circle[:2]))
        diameter = max(landmark.circle[2] * math.hypot(*to_image[:2, 0]), SMALLEST_DIAMETER)
        if not (circle := find_circle(grey, (x, y), diameter, landmark.reach, landmark.polarity)):
            return None
        true, rim = (
            to_mm.circle(circle) if to_mm else circle,
            complex(*circle.centre) + _AROUND * circle.diameter / 2,
        )
        return Found(
            true.centre,
            np.array(circle.centre),
            np.column_stack([rim.real, rim.imag]),
            diameter=true.diameter,
            contrast=_signed_contrast(circle),
        )
    start, end = map(tuple, transform(to_image, np.reshape(landmark.line or (), (2, 2))))
    if not (line := find_line(grey, start, end, landmark.reach or 8.0, landmark.polarity)):
        return None
    straight = to_mm.line(line) if to_mm else line
    # A fitted line has no sense of its own; it takes that of the ends it was given.
    wanted = direction(start, end) or 0.0
    if not may_tilt and abs(wrap_angle(line.angle - wanted, 180)) > _MOST_TILT:
        return None
    angle = wanted + wrap_angle(straight.angle - wanted, 180)
    ends = line.points[[0, -1]]
    return Found(straight.centre, np.array(line.centre), ends, angle=angle, contrast=_signed_contrast(line))


def _signed_contrast(edge: Circle | Line) -> float:
    return edge.contrast if edge.polarity == "rising" else -edge.contrast
