"""From a shape that was drawn by hand to a landmark that lies on the part's own edge."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from partsight.errors import JobError
from partsight.result import Box
from partsight.sense.gauging.circles import SMALLEST_DIAMETER
from partsight.sense.gauging.tracing import NoOutline, find_silhouette
from partsight.sense.resampling import corners, transform
from partsight.tasks.base import Frame
from partsight.tasks.measure.landmarks import Found, find_landmarks
from partsight.tasks.measure.proposals import taught_box
from partsight.tasks.measure.settings import SHORTEST_LINE, Landmark, MeasureSettings

Table = dict[str, Any]
Stroke = Literal["circle", "line", "caliper"]  # the shapes that are drawn from one point to another

_REACHES = (None, 20, 40, 80)  # pixels; a finger on a large image can be far from the edge that it meant
_NOT_FOUND = {
    "circle": "No round edge was found there. Zoom in, and drag from rim to rim through the middle.",
    "line": "No straight edge was found there. Zoom in, and drag along the edge.",
    "caliper": "No pair of edges was found there. Start a little before one edge, and end past the other.",
}


def from_stroke(shape: Stroke, frame: Frame, start: Sequence[float], end: Sequence[float]) -> Table:
    """Return the landmark at a stroke, in the frame's pixels. A circle is drawn along its diameter."""
    length = math.dist(start, end)
    if length < (SMALLEST_DIAMETER if shape == "circle" else SHORTEST_LINE):
        raise JobError(f"That {shape} is too small. Draw a larger one.")
    place = [*np.mean([start, end], axis=0), length] if shape == "circle" else [*start, *end]
    for reach in _REACHES[: 1 if shape == "caliper" else None]:
        if found := _found({shape: place, "reach": reach}, frame):
            if shape == "circle":
                return {shape: [*found.pixel, found.sizes["diameter"].value]}
            is_edge = shape == "line" and math.dist(*found.stroke) > SHORTEST_LINE + 1
            return {shape: list(found.stroke.ravel()) if is_edge else place}
    raise JobError(_NOT_FOUND[shape])


def outermost_in(frame: Frame, box: Box) -> Table:
    """Return the tip of the end of the part that a box holds. It points away from where the box cuts it."""
    try:
        silhouette = find_silhouette(frame.pixels, corners(box))
    except NoOutline as error:
        raise JobError(f"No end of the part was found: {error}. Leave some background in the box.") from error
    away = silhouette.centre - silhouette.points[silhouette.cut].mean() if silhouette.cut.any() else 1
    table = {"outermost": 90 * round(-np.angle(away, deg=True) / 90) % 360, "box": box}
    if not _found(table, frame):
        raise JobError("The box cuts off that end of the part. Leave some background around it.")
    return table


def moved(table: Table, matrix: np.ndarray) -> Table:
    """Return a landmark in other coordinates, to which the 3×3 matrix leads."""
    landmark, changes = Landmark.model_validate(table), dict[str, Any]()
    if landmark.circle:
        *centre, diameter = landmark.circle
        place = *transform(matrix, np.array(centre)), diameter * math.hypot(*matrix[:2, 0])
        changes["circle"] = np.round(place, 1).tolist()
    if ends := landmark.line or landmark.caliper:
        changes[landmark.shape] = transform(matrix, np.reshape(ends, (2, 2))).round(1).ravel().tolist()
    if landmark.outermost is not None:
        changes["outermost"] = (
            round(landmark.outermost - math.degrees(math.atan2(*matrix[1::-1, 0])), 1) % 360
        )
    if landmark.box:
        changes["box"] = taught_box(corners(landmark.box), matrix, inner=landmark.shape == "box")
    return table | changes


def _found(table: Table, frame: Frame) -> Found | None:
    settings = MeasureSettings.model_validate({"landmarks": {"drawn": table}})
    mark = find_landmarks(settings, frame, {})["drawn"]
    return mark if isinstance(mark, Found) else None
