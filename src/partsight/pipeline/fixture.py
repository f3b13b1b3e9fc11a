"""Where a task looks: a fixed area, or one that follows a located pose."""

import math
from dataclasses import dataclass, replace

import numpy as np

from partsight.result import Box, Region, TaskResult
from partsight.sense.framing import CUT_OFF, Placement
from partsight.sense.pose import Pose, wrap_angle
from partsight.sense.resampling import as_pixels, corners, enclosing_box, shift, transform
from partsight.tasks.base import Frame, Leader, digest
from partsight.tasks.settings import TaskSettings

_SLACK = 2  # pixels by which an area may leave the image


@dataclass(frozen=True)
class Fixture:
    """A region of interest, which may move with a located part."""

    area: Box  # in the leader's taught image, or else in every image
    must_show: np.ndarray  # points of the area that have to be in view
    leader: Leader | None

    @classmethod
    def of(cls, settings: TaskSettings, leader: Leader | None) -> "Fixture | None":
        """Return where a task looks, or None if it is given the whole frame."""
        if not settings.is_cropped:
            return None
        if area := settings.region_of_interest:
            return cls(area, corners(area), leader)
        return cls(*leader.part, leader) if leader else None

    @property
    def key(self) -> str:
        return digest(self.area, self.leader and self.leader.key)

    def place(self, frame: Frame) -> Placement:
        """Return where the area lies in a frame, with the problem if it is not wholly in view."""
        size, to_image = self.area[2:], np.eye(3)
        if self.leader:
            if self.leader.name not in frame.placed:
                return Placement(to_image, size, f"{self.leader.name} was not located")
            to_image = frame.placed[self.leader.name]
        points = transform(to_image, self.must_show)
        cut_off = (points < -_SLACK).any() or (points > np.add(frame.pixels.shape[1::-1], _SLACK)).any()
        problem = CUT_OFF if self.leader else "its area is not inside the image"
        return Placement(to_image @ shift(*self.area[:2]), size, problem if cut_off else "")


def in_the_image(result: TaskResult, placement: Placement, shape: tuple[int, ...]) -> TaskResult:
    """Return a result on a crop in the pixels of the image that it was cut from."""
    matrix, pose = placement.to_image, result.pose
    if pose:
        x, y = transform(matrix, np.array([pose.x, pose.y])).tolist()
        turn = math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))
        pose = Pose(x, y, wrap_angle(pose.angle - turn)).reported()
    return replace(
        result,
        pose=pose,
        regions=tuple(_moved(region, matrix, shape) for region in result.regions),
        codes=tuple(replace(code, box=_moved_box(code.box, matrix, shape)) for code in result.codes),
        strokes=tuple(transform(matrix, stroke) for stroke in result.strokes),
        heat=tuple(replace(heat, to_image=matrix @ heat.to_image) for heat in result.heat),
    )


def _moved(region: Region, matrix: np.ndarray, shape: tuple[int, ...]) -> Region:
    outline = as_pixels(transform(matrix, np.reshape(region.outline, (-1, 2))), shape)
    return replace(region, box=_moved_box(region.box, matrix, shape), outline=outline)


def _moved_box(box: Box, matrix: np.ndarray, shape: tuple[int, ...]) -> Box:
    return enclosing_box(transform(matrix, corners(box)), shape)
