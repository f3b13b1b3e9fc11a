"""A part's outline in a taught image, which says what to learn and what later tasks are given."""

from collections.abc import Sequence

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.outline import Outline, find_outlines
from partsight.sense.resampling import corners, enclosing_box

_MARGIN = 0.03  # of the part's length


def whole_part(pixels: np.ndarray, box: Box, others: np.ndarray | None) -> tuple[Box, np.ndarray]:
    """Return the box of the part that the pattern's `box` lies on, and the points of its outline.

    `others` are the centres of the other parts, if the image may hold several.
    """
    near = [
        outline
        for outline in whole_parts(pixels, others is not None)
        if _overlap(cv2.boundingRect(outline.points), box) > 0.1
    ]
    if others is not None:
        # A neighbour, the tray and parts that touch have outlines too.
        near = [outline for outline in near if not any(contains(outline.points, centre) for centre in others)]
        if not near:
            return box, corners(box)
    if not near:
        return (0, 0, pixels.shape[1], pixels.shape[0]), np.empty((0, 2))
    points = np.vstack([outline.points for outline in near])
    reach = _MARGIN * np.ptp(points, axis=0).max()
    return enclosing_box(np.vstack([points - reach, points + reach, corners(box)]), pixels.shape), points


def contains(points: np.ndarray, point: np.ndarray) -> bool:
    """Return whether a point lies in the convex hull of others."""
    hull = cv2.convexHull(points.astype(np.float32)) if len(points) else None
    return hull is not None and cv2.pointPolygonTest(hull, point.tolist(), False) >= 0


def whole_parts(pixels: np.ndarray, several: bool) -> list[Outline]:
    """Return none for a surface, whose blotches are small or run over the edge."""
    outlines = find_outlines(pixels)
    rest = 0 if several else sum(outline.area for outline in outlines[1:])
    stands_out = (
        outlines
        and not outlines[0].cut_off
        and outlines[0].share > (0 if several else 0.01)
        and outlines[0].area > rest / 2
    )
    return [outline for outline in outlines if not outline.cut_off] if stands_out else []


def mask_of(part: Outline, grey: np.ndarray) -> np.ndarray:
    """Return the part with a margin for its edge, but not the belt that shows through a wide bore."""
    side = 2 * max(3, round(_MARGIN * np.ptp(part.points, axis=0).max())) + 1
    square = np.ones((side, side), np.uint8)
    inside = cv2.fillPoly(np.zeros_like(grey), [part.points.round().astype(np.int32)], 255)
    mask, smooth = cv2.dilate(inside, square), cv2.blur(grey, (5, 5))
    if (belt := smooth[mask == 0]).size:
        level = np.median(belt)
        is_belt = (np.abs(smooth - level) <= 5 * np.median(np.abs(belt - level)) + 2).view(np.uint8)
        mask[cv2.erode(is_belt & cv2.erode(inside, square), square) > 0] = 0
    return mask


def _overlap(first: Sequence[int], second: Sequence[int]) -> float:
    """Return the share of the second box that lies in the first."""
    sides = [
        min(first[i] + first[i + 2], second[i] + second[i + 2]) - max(first[i], second[i]) for i in (0, 1)
    ]
    return max(sides[0], 0) * max(sides[1], 0) / (second[2] * second[3])
