"""Whether a frame holds another part beside the one that was located, which later tasks would not see."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from partsight.sense.outline import Outline, find_outlines
from partsight.sense.resampling import transform
from partsight.tasks.base import Frame
from partsight.tasks.locate.outlines import contains

if TYPE_CHECKING:
    from partsight.tasks.locate.task import LocateTask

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
    """The check for a task that locates one part."""

    def __init__(self, leader: "LocateTask") -> None:
        self._leader = leader
        self._scene = leader.source.remember(("scene", leader.key), self._study, (TaughtScene,))

    def in_view(self, frame: Frame) -> bool:
        """Return whether a frame holds another part beside the located one."""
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
            not contains(scene.hull, place) and np.linalg.norm(known - place, axis=1).min() > reach
            for place in places
        )

    def _study(self) -> TaughtScene:
        leader = self._leader
        assert leader.locator
        frame, points = leader.source.frame(leader.reference), leader.part[1]
        hull, area = points, 0.0
        if len(points):
            hull, outlines = cv2.convexHull(points.astype(np.float32))[:, 0], find_outlines(frame.pixels)
            area = sum(outline.area for outline in outlines if contains(hull, outline.centre))
            _, others = _split(outlines, hull, np.eye(3), area)
            area = 0.0 if others else area
        limit = leader.settings.least_score or leader.locator.min_score
        finding = leader.locator.find(frame.grey, _MOST_REPEATS, _FAINT * limit)
        centres = [np.array([match.pose.x, match.pose.y]) for match in finding.matches[1:]]
        repeats = [centre for centre in centres if not len(hull) or contains(hull, centre)]
        return TaughtScene(hull, float(area), np.reshape(repeats, (-1, 2)), finding.unplaced)


class FurtherPartsInCrowd:
    """The check for a task that locates several: a copy too many, one without a pose, or a foreign part."""

    def __init__(self, leader: "LocateTask") -> None:
        self._leader = leader
        self._area, self._is_plain = leader.source.remember(("crowd", leader.key), self._study)

    def in_view(self, frame: Frame) -> bool:
        """Return whether a frame holds a part beside those that will be judged."""
        finding, settings = self._leader.find(frame), self._leader.settings
        if not finding.matches:
            return False
        if settings.count != "any" and len(finding.matches) < settings.count:
            return False  # an empty place stops the tray already
        if len(finding.matches) > settings.most or finding.unplaced:
            return True
        # A broken or wrong part does not match the pattern, but on a plain belt its outline shows.
        return self._is_plain and any(area > _PART * self._area for area in self._areas(frame)[1])

    def _study(self) -> tuple[float, bool]:
        frame = self._leader.source.frame(self._leader.reference)
        own, others = self._areas(frame)
        area, is_plain = (
            float(np.median(own)) if own else 0.0,
            len(own) >= len(self._leader.find(frame).matches),
        )
        return area, bool(own) and is_plain and not any(other > _PART * area for other in others)

    def _areas(self, frame: Frame) -> tuple[list[float], list[float]]:
        """Return the areas of the outlines that lie on a located part, and of the others."""
        points = self._leader.part[1]
        hulls = [
            cv2.convexHull(transform(placement, points).astype(np.float32))
            for placement in self._leader.inspect(frame).placements
        ]
        own, others = [], []
        for outline in find_outlines(frame.pixels):
            hull = cv2.convexHull(outline.points)
            covered = sum(cv2.intersectConvexConvex(hull, part)[0] for part in hulls)
            if covered > 0.1 * outline.area:
                own.append(outline.area)
            # A foreign part that touches a located one shares its outline.
            others.append(max(0.0, outline.area - 1.15 * covered))
        return own, others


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
