"""The landmarks and checks that a lesson proposes, from the circles and the outline in an example."""

import math
from collections.abc import Collection
from typing import Any

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.gauging import detect_circles
from partsight.sense.gauging.profiles import as_pairs
from partsight.sense.gauging.tracing import NoOutline, find_silhouette
from partsight.sense.outline import find_outlines
from partsight.sense.resampling import corners, transform
from partsight.tasks.base import Frame
from partsight.tasks.measure.settings import MeasureSettings

Tables = dict[str, dict[str, Any]]

_MOST_CIRCLES = 8
_ROOM = 0.15  # of a box's size on each side, so that the background shows round a part that fills it
_OF_OUTLINE = ("length", "width", "area", "colour")


def propose(settings: MeasureSettings, frame: Frame, box: Box | None) -> tuple[Tables, Tables, str]:
    """Return landmarks and checks for the part in a frame, or for what its `box` holds.

    The last value says why the outline could not be used, if it was wanted.
    """
    located = frame.results.get(settings.follows or "")
    to_taught = np.linalg.inv(frame.placed[located.name]) if located else np.eye(3)
    area = corners(box) if box else located.strokes[0][:4] if located and located.count else None
    roomy = None if area is None else with_room(area)
    wanted = [quantity for quantity in _OF_OUTLINE if quantity in settings.propose]
    landmarks, checks = _circles(frame.grey, to_taught, area) if "circles" in settings.propose else ({}, {})
    if box and "colour" in wanted:
        wanted.remove("colour")
        landmarks["patch"] = {"box": taught_box(corners(box), to_taught, inner=True)}
        checks["colour"] = {"colour": "patch"}
    try:
        if wanted:
            landmarks["outline"] = _outline(
                frame.pixels, to_taught, roomy, bool(located and located.symmetry == 1)
            )
    except NoOutline as error:
        return landmarks, checks, str(error)
    return landmarks, checks | {quantity: {quantity: "outline"} for quantity in wanted}, ""


def with_room(area: np.ndarray) -> np.ndarray:
    """Return the corners of a box around a part, moved out so that some background shows."""
    return area + 2 * _ROOM * (area - area.mean(axis=0))


def only(landmarks: Tables, checks: Tables, kept: Collection[str]) -> dict[str, Tables]:
    """Return the keys for job.toml with the `kept` checks, and the landmarks that they use."""
    checks = {name: check for name, check in checks.items() if name in kept}
    used = {str(name) for check in checks.values() for name in np.ravel(list(check.values()))}
    return {"landmarks": {name: mark for name, mark in landmarks.items() if name in used}, "checks": checks}


def _outline(
    pixels: np.ndarray, to_taught: np.ndarray, within: np.ndarray | None, has_pose: bool
) -> dict[str, Any]:
    silhouette = find_silhouette(pixels, within)
    if silhouette.cut.any():
        raise NoOutline("the part is cut off by the edge of the image or of the box")
    if within is not None:
        return {"outline": silhouette.alignment, "box": taught_box(within, to_taught, inner=False)}
    if sum(outline.area for outline in find_outlines(pixels)[1:]) > silhouette.area / 3:
        raise NoOutline("other things are in view beside the part")
    if not has_pose:
        return {"outline": silhouette.alignment}
    # A box that follows the pose ties the outline to the located part, whatever else comes into view.
    points, room = (
        as_pairs(silhouette.points),
        _ROOM * 2 * float(abs(silhouette.points - silhouette.centre).max()),
    )
    x, y, width, height = taught_box(points, to_taught, inner=False)
    margin = round(room * math.hypot(*to_taught[:2, 0]))
    return {
        "outline": silhouette.alignment,
        "box": [x - margin, y - margin, width + 2 * margin, height + 2 * margin],
    }


def taught_box(points: np.ndarray, to_taught: np.ndarray, inner: bool) -> list[int]:
    """Return the upright box around points in the taught image, or with `inner` one inside four corners."""
    points = transform(to_taught, points)
    centre, half = points.mean(axis=0), np.ptp(points, axis=0) / 2
    if inner:
        offsets = (points - centre)[[0, 1]], np.roll(points - centre, -1, axis=0)[[0, 1]]
        normals = (offsets[1] - offsets[0])[:, ::-1] * (1, -1)
        half *= (abs((normals * offsets[0]).sum(axis=1)) / (abs(normals) @ half)).min()
    return [round(value) for value in (*(centre - half + 0.5), *np.maximum(2 * half, 1))]


def _circles(grey: np.ndarray, to_taught: np.ndarray, area: np.ndarray | None) -> tuple[Tables, Tables]:
    """Return the clear circles, with a check for each diameter and for the way from each to the next."""
    circles = [
        circle
        for circle in detect_circles(grey)
        if area is None or cv2.pointPolygonTest(area.astype(np.float32), circle.centre, False) >= 0
    ]
    zoom = math.hypot(*to_taught[:2, 0])
    places = sorted(
        ([*transform(to_taught, np.array(circle.centre)), circle.diameter * zoom], circle.polarity)
        for circle in circles[:_MOST_CIRCLES]
    )
    landmarks = {
        f"circle{number}": {"circle": np.round(place, 1).tolist(), "polarity": polarity}
        for number, (place, polarity) in enumerate(places, 1)
    }
    numbers = range(1, len(landmarks) + 1)
    checks: Tables = {f"diameter{number}": {"diameter": f"circle{number}"} for number in numbers}
    for first, second in zip(numbers, [*numbers[1:], *[1] * (len(numbers) > 2)], strict=False):
        low, high = sorted((first, second))
        checks[f"spacing{low}{high}"] = {"distance": [f"circle{low}", f"circle{high}"]}
    return landmarks, checks
