"""Whether a frame holds another part beside the one that was located, which later tasks would not see."""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.sense.outline import Outline, find_outlines
from partsight.sense.resampling import transform
from partsight.tasks.base import Frame
from partsight.tasks.locate import LocateTask

FURTHER_PART = "a further part is in view, and would not be checked"
# Of the part's area. Between the two, an outline may be dirt or all that shows of a dim part.
_DIRT, _PART = 0.05, 0.25
_MOST_AREA = 1.4  # a larger outline may be two parts that touch
_MOST_REPEATS = 16
_FAINT = 0.75  # of the limit: a repeat that scores so much on one piece may reach the limit on another


@dataclass(frozen=True)
class TaughtScene:
    """What the taught image shows beside the pattern, in its own pixels."""

    hull: np.ndarray  # of the part; empty if it has no clear outline
    area: float  # of the part's outline if nothing else stands out, or else 0
    repeats: np.ndarray  # the centres of the pattern's copies on the same part
    unplaced: int  # further repeats that have no pose, such as mirrored ones


class FurtherParts:
    def __init__(self, leader: LocateTask) -> None:
        self._leader = leader
        self._scene = leader.source.remember(("scene", leader.key), self._study, (TaughtScene,))

    def in_view(self, frame: Frame) -> bool:
        name = self._leader.name
        return name in frame.placed and frame.shared(("further parts", name), lambda: self._in_view(frame))

    def _in_view(self, frame: Frame) -> bool:
        scene, locator = self._scene, self._leader.locator
        assert locator
        to_taught = np.linalg.inv(frame.placed[self._leader.name])
        if scene.area:
            # On a plain belt, outlines are quicker than a search, and also show a wrong or broken part.
            area = scene.area / abs(np.linalg.det(to_taught))
            own, others = _split(find_outlines(frame.pixels), scene.hull, to_taught, area)
            if any(outline.area > _PART * area and not outline.cut_off for outline in others):
                return True
            if not others and 1 / _MOST_AREA < sum(outline.area for outline in own) / area < _MOST_AREA:
                return False
        count = len(scene.repeats) + scene.unplaced + 2
        finding = locator.find(frame.grey, count, self._leader.settings.least_score)
        known, reach = np.vstack([locator.origin, scene.repeats]), min(locator.box[2:]) / 2
        places = [transform(to_taught, np.array([match.pose.x, match.pose.y])) for match in finding.matches]
        return finding.unplaced > scene.unplaced or any(
            not _is_inside(place, scene.hull) and np.linalg.norm(known - place, axis=1).min() > reach
            for place in places
        )

    def _study(self) -> TaughtScene:
        leader = self._leader
        assert leader.locator
        frame, points = leader.source.frame(leader.reference), leader.part[1]
        hull, area = points, 0.0
        if len(points):
            hull, outlines = cv2.convexHull(points.astype(np.float32))[:, 0], find_outlines(frame.pixels)
            area = sum(outline.area for outline in outlines if _is_inside(outline.centre, hull))
            _, others = _split(outlines, hull, np.eye(3), area)
            area = 0.0 if others else area
        limit = leader.settings.least_score or leader.locator.min_score
        finding = leader.locator.find(frame.grey, _MOST_REPEATS, _FAINT * limit)
        centres = [np.array([match.pose.x, match.pose.y]) for match in finding.matches[1:]]
        repeats = [centre for centre in centres if not len(hull) or _is_inside(centre, hull)]
        return TaughtScene(hull, float(area), np.reshape(repeats, (-1, 2)), finding.unplaced)


def _split(
    outlines: list[Outline], hull: np.ndarray, to_taught: np.ndarray, area: float
) -> tuple[list[Outline], list[Outline]]:
    """Return the outlines of the located part, and the others that are larger than dirt."""
    own, others = [], []
    for outline in outlines:
        points = transform(to_taught, outline.points).astype(np.float32)
        # By overlap, since two parts that touch have one outline, whose centre may be on neither.
        overlap = cv2.intersectConvexConvex(cv2.convexHull(points), hull)[0]
        if overlap > 0.1 * min(area, outline.area):
            own.append(outline)
        elif outline.area > _DIRT * area:
            others.append(outline)
    return own, others


def _is_inside(point: np.ndarray, hull: np.ndarray) -> bool:
    return bool(len(hull)) and cv2.pointPolygonTest(hull, point.tolist(), False) >= 0
