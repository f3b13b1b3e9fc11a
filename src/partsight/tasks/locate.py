"""The `locate` task: where a taught pattern is, and how it is turned."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from partsight.errors import JobError
from partsight.images import to_grey
from partsight.result import Box, TaskResult
from partsight.sense.outline import Outline, find_outlines
from partsight.sense.resampling import corners, enclosing_box
from partsight.tasks.base import Example, ExampleSource, Frame, Task, digest
from partsight.tasks.labels import look_up
from partsight.tasks.settings import TaskSettings

if TYPE_CHECKING:
    from partsight.sense.pattern import Locator

_MOST_EXAMPLES = 24
_MARGIN = 0.03  # of the part's length


class LocateSettings(TaskSettings):
    kind: Literal["locate"] = "locate"
    follows: None = None
    count: int = Field(1, ge=1, le=100)
    exact: bool | None = None  # a further part fails, or with False is ignored; by default it is for review
    symmetry: int | None = Field(None, ge=1, le=60)  # the part's own; any more doubt about its angle stops it
    least_score: float | None = Field(None, gt=0, le=1)
    scale_range: float = Field(0.1, ge=0, le=0.3)

    searches_frame: ClassVar[bool] = True

    def passes(self, label: str) -> bool:
        return True

    def takes_region(self, label: str) -> bool:
        return True


def reference_of(examples: Sequence[Example]) -> Example | None:
    """The first example with a box says what the pattern is; the others only show how it varies."""
    return min(examples, key=lambda each: not (each.box or each.mask), default=None)


class LocateTask(Task):
    Settings = LocateSettings
    default_name = "part"
    settings: LocateSettings

    def __init__(
        self,
        name: str,
        settings: LocateSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: object = None,
    ) -> None:
        super().__init__(name, settings, examples, source)
        first = reference_of(self.examples)
        others = [each for each in self.examples if each is not first][-_MOST_EXAMPLES:]
        self._taught = [first, *others] if first else []
        pattern = (settings.scale_range, *(each.key for each in self._taught))
        self.key = digest(source.key, settings.least_score, settings.symmetry, *pattern)
        self.locator = _locator(source.remember(("pattern", *pattern), self._teach)) if self._taught else None

    @property
    def reference(self) -> Example:
        """The example that says what the pattern is. There is one if there is a `locator`."""
        return self._taught[0]

    @cached_property
    def part(self) -> tuple[Box, np.ndarray]:
        """The box that holds the whole part in the taught image, and the points that must be in view."""
        if not self.locator:
            return (0, 0, 64, 64), np.empty((0, 2))
        pixels, box = self.source.frame(self._taught[0]).pixels, self.locator.box
        near = [each for each in _whole_parts(pixels) if _overlap(cv2.boundingRect(each.points), box) > 0.1]
        if not near:
            return (0, 0, pixels.shape[1], pixels.shape[0]), np.empty((0, 2))
        points = np.vstack([each.points for each in near])
        reach = _MARGIN * np.ptp(points, axis=0).max()
        return enclosing_box(np.vstack([points - reach, points + reach, corners(box)]), pixels.shape), points

    def inspect(self, frame: Frame) -> TaskResult:
        if not (locator := self.locator):
            return TaskResult(self.name, "locate", "review", "it has no examples yet")
        settings, label = self.settings, self._taught[0].label
        finding = locator.find(frame.grey, settings.count + bool(settings.exact), settings.least_score)
        certain = not settings.symmetry or all(each.is_certain(settings.symmetry) for each in finding.matches)
        poses = [each.pose for each in finding.matches if certain]
        reported = tuple(each.reported() for each in poses)
        if poses:
            frame.placed[self.name] = np.vstack([poses[0].matrix(locator.origin), (0, 0, 1)])
        too_many = len(poses) + finding.unplaced > settings.count
        complete = len(poses) == settings.count and not too_many
        if not certain:
            reason = "its angle cannot be told: the notch or mark does not show"
        elif too_many:
            reason = f"found more than {settings.count}"
        else:
            reason = f"found {len(poses)} of {settings.count}" if poses else finding.reason
        outline = corners(locator.box)[[0, 1, 2, 3, 0]]
        return TaskResult(
            self.name,
            "locate",
            "pass" if complete else "fail",
            "" if complete else reason,
            label if complete else None,
            score=round(float(finding.score), 4),
            limit=round(settings.least_score or float(locator.min_score), 4),
            bin=look_up(settings.bins, label) if complete else None,
            pose=reported[0] if reported else None,
            poses=reported,
            symmetry=int(finding.matches[0].symmetry) if finding.matches else None,
            strokes=tuple(each.apply(outline, locator.origin) for each in poses),
        )

    def angle_in(self, pixels: np.ndarray) -> float | None:
        """The turn from the taught image, if the frame leaves no doubt about it."""
        from partsight.act.search import look_with

        assert self.locator
        look = look_with(self.locator, self.settings.symmetry or 1, self.settings.least_score)
        return look(to_grey(pixels))

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        if not self.locator:
            return []
        found = [
            f"{self._taught[index]} was not learned: the pattern was not found in it."
            for index in self.locator.skipped
        ]
        for example in added:
            if example.box and example != self._taught[0] and not self._is_at_its_box(example):
                found.append(
                    f"The box on {example} is not the pattern of {self._taught[0]}. Use another --task."
                )
        return found

    def describe(self) -> list[str]:
        if not (locator := self.locator):
            return ["it has no examples yet"]
        lines = [f"pattern: the box {','.join(map(str, locator.box))} of {self._taught[0]}"]
        if locator.symmetry != 1:
            turns = f"after a turn of {360 / locator.symmetry:g}°" if locator.symmetry else "at any angle"
            lines.append(f"the pattern looks much the same {turns}; each result gives its symmetry")
            if not self.settings.symmetry:
                lines.append("if a notch or mark must settle the angle, set symmetry=1")
        return [*lines, *filter(None, [locator.advice])]

    def _is_at_its_box(self, example: Example) -> bool:
        assert example.box
        x, y, width, height = example.box
        poses = self.inspect(self.source.frame(example)).poses
        return any(x <= each.x <= x + width and y <= each.y <= y + height for each in poses)

    def _teach(self) -> dict[str, np.ndarray]:
        from partsight.sense.pattern import Locator

        first = self._taught[0]
        greys = [self.source.frame(each).grey for each in self.source.progress(self._taught, "Reading")]
        mask = self.source.region(first) if first.mask else None
        if not (first.box or first.mask) and (parts := _whole_parts(self.source.frame(first).pixels)):
            mask = _mask_of(parts[0], greys[0])
        try:
            return Locator.teach(greys, first.box, mask, self.settings.scale_range).state()
        except ValueError as error:
            raise JobError(f"{first.name or 'The image'} cannot be located: {error}.") from error


def _locator(state: dict[str, np.ndarray]) -> "Locator":
    from partsight.sense.pattern import Locator  # Numba is slow to import

    return Locator(state)


def _whole_parts(pixels: np.ndarray) -> list[Outline]:
    """None on a surface, whose blotches are small or run over the edge."""
    outlines = find_outlines(pixels)
    rest = sum(each.area for each in outlines[1:])
    stands_out = (
        outlines and not outlines[0].cut_off and outlines[0].share > 0.01 and outlines[0].area > rest / 2
    )
    return [each for each in outlines if not each.cut_off] if stands_out else []


def _mask_of(part: Outline, grey: np.ndarray) -> np.ndarray:
    """The part with a margin, so that its edge is inside, but not the belt that shows through a wide bore."""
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
    """The share of the second box that lies in the first."""
    sides = [
        min(first[i] + first[i + 2], second[i] + second[i + 2]) - max(first[i], second[i]) for i in (0, 1)
    ]
    return max(sides[0], 0) * max(sides[1], 0) / (second[2] * second[3])
