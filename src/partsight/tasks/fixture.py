"""Where a task looks: a fixed area, or one that follows a located pose."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from partsight.result import Box, Pose, TaskResult
from partsight.sense.framing import CUT_OFF, Placement
from partsight.sense.pose import wrap_angle
from partsight.sense.resampling import corners, enclosing_box, shift, transform
from partsight.tasks.base import Example, Frame, Library, digest
from partsight.tasks.locate import LocateTask

T = TypeVar("T")
_SLACK = 2  # pixels by which an area may leave the image


@dataclass(frozen=True)
class Fixture:
    area: Box  # in the leader's taught image, or else in every image
    must_show: np.ndarray  # points of the area that have to be in view
    leader: LocateTask | None

    @classmethod
    def of(cls, area: Box | None, leader: LocateTask | None) -> "Fixture | None":
        if area:
            return cls(area, corners(area), leader)
        return cls(*leader.part, leader) if leader else None

    @property
    def key(self) -> str:
        return digest(self.area, self.leader and self.leader.key)

    def place(self, frame: Frame) -> Placement:
        size, to_image = self.area[2:], np.eye(3)
        if self.leader:
            if self.leader.name not in frame.placed:
                return Placement(to_image, size, f"{self.leader.name} was not located")
            to_image = frame.placed[self.leader.name]
        points = transform(to_image, self.must_show)
        cut_off = (points < -_SLACK).any() or (points > np.add(frame.pixels.shape[1::-1], _SLACK)).any()
        problem = CUT_OFF if self.leader else "its area is not inside the image"
        return Placement(to_image @ shift(*self.area[:2]), size, problem if cut_off else "")

    def inside(self, boxes: Sequence[Box]) -> tuple[Box, ...]:
        """Boxes in the area's own pixels."""
        moved = []
        for x, y, width, height in boxes:
            x, y = x - self.area[0], y - self.area[1]
            if x + width > 0 and y + height > 0:
                moved.append((max(x, 0), max(y, 0), width + min(x, 0), height + min(y, 0)))
        return tuple(moved)


def in_the_image(result: TaskResult, placement: Placement, shape: tuple[int, ...]) -> TaskResult:
    """A result on a crop, in the pixels of the image that it was cut from."""
    matrix, pose = placement.to_image, result.pose
    if pose:
        x, y = transform(matrix, np.array([pose.x, pose.y])).round(3).tolist()
        pose = Pose(
            x, y, round(wrap_angle(pose.angle - np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0]))), 3)
        )
    return replace(
        result,
        pose=pose,
        regions=tuple(
            replace(each, box=enclosing_box(transform(matrix, corners(each.box)), shape))
            for each in result.regions
        ),
        heat=tuple(replace(each, to_image=matrix @ each.to_image) for each in result.heat),
    )


class FollowingLibrary:
    """Examples on which the locate tasks before this one have already run."""

    def __init__(self, library: Library, leaders: Sequence[LocateTask]) -> None:
        self._library, self._leaders = library, leaders
        self.key = digest(library.key, *(each.key for each in leaders))
        self._last: tuple[str, Frame] | None = None

    def frame(self, example: Example) -> Frame:
        return self.whole_frame(example)

    def whole_frame(self, example: Example) -> Frame:
        if not (last := self._last) or last[0] != example.image:
            frame = self._library.frame(example)
            for leader in self._leaders:
                frame.results[leader.name] = leader.inspect(frame)
            last = self._last = example.image, frame
        return last[1]

    def region(self, example: Example) -> np.ndarray | None:
        return self._library.region(example)

    def remember(self, key: tuple[object, ...], compute: Callable[[], T], classes: Sequence[type] = ()) -> T:
        return self._library.remember((self.key, *key), compute, classes)

    def load_state(self, key: str, classes: Sequence[type]) -> Any | None:
        return self._library.load_state(key, classes)

    def save_state(self, key: str, state: Callable[[], object], now: bool) -> None:
        self._library.save_state(key, state, now)

    def progress(self, items: Sequence[T], doing: str) -> Iterator[T]:
        return self._library.progress(items, doing)


class FixturedLibrary(FollowingLibrary):
    """Examples cut to a fixture's area."""

    def __init__(self, library: Library, fixture: Fixture) -> None:
        super().__init__(library, [fixture.leader] if fixture.leader else [])
        self._fixture = fixture
        self.key = digest(library.key, fixture.key)

    def problem(self, example: Example) -> str:
        return self.remember(
            ("placed", example.image), lambda: self._fixture.place(self.whole_frame(example)).problem
        )

    def frame(self, example: Example) -> Frame:
        whole = self.whole_frame(example)
        return Frame(self._fixture.place(whole).crop(whole.pixels))

    def region(self, example: Example) -> np.ndarray | None:
        region = super().region(example)
        return None if region is None else self._fixture.place(self.whole_frame(example)).crop(region)
