"""Where a task looks on a part, and the same spot on the good example that is most like it."""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.images import ImageSource, to_grey
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.result import Result
from partsight.sense.framing import Placement
from partsight.sense.resampling import corners, enclosing_box, shift, stretch, transform, warp
from partsight.tasks.base import Example, Frame
from partsight.tasks.defects.task import DefectsTask
from partsight.tasks.defects.views import paint_over
from partsight.tasks.labels import is_good

_MOST_COMPARED = 24  # each has to be read and located
_SIDE, _SLACK = 192, 8  # pixels of the pictures that are compared
_SURROUNDINGS = 1.8


@dataclass(frozen=True)
class NearestGoodExample:
    example: Example
    spot: np.ndarray
    good: np.ndarray  # turned to lie as the spot does


def pixels_of(job: Job, snapshot: Snapshot, example: Example) -> np.ndarray:
    return snapshot.pixels(job.file(example.file), example.page)


def located(snapshot: Snapshot, task: str, pixels: np.ndarray) -> Frame:
    """With the pose that a task follows, if it is found."""
    frame = Frame(pixels)
    if leader := snapshot.tasks[task].settings.follows:
        snapshot.tasks[leader].task.inspect(frame)
    return frame


def placement_of(snapshot: Snapshot, task: str, pixels: np.ndarray) -> Placement:
    """The part of the image that a task judges, after following any pose and framing the part."""
    step, outer = snapshot.tasks[task], Placement(np.eye(3), (pixels.shape[1], pixels.shape[0]))
    if step.fixture:
        outer = step.fixture.place(located(snapshot, task, pixels))
    if outer.problem or not isinstance(step.task, DefectsTask) or not step.task.model:
        return outer
    inner = step.task.extractor.viewer.view(outer.crop(pixels)).placement
    return Placement(outer.to_image @ inner.to_image, inner.size, inner.problem)


def nearest_good(
    job: Job, snapshot: Snapshot, image: ImageSource, result: Result
) -> NearestGoodExample | None:
    """For the worst region of a result, among the newest good examples."""
    if not (task := next((each for each in result.tasks if each.kind == "defects" and each.regions), None)):
        return None
    pixels = snapshot.pixels(image, result.page)
    placed, (x, y, width, height) = placement_of(snapshot, task.name, pixels), task.regions[0].box
    reach = min(max(_SURROUNDINGS * max(width, height), max(placed.size) / 5), max(pixels.shape[:2]))
    window = shift(x + (width - reach) / 2, y + (height - reach) / 2) @ np.diag([reach / _SIDE] * 2 + [1])
    spot = warp(pixels, window, (_SIDE, _SIDE))
    # Only the surroundings are compared: the flaw itself would pick whatever looks most flawed.
    inside = enclosing_box(transform(np.linalg.inv(window), corners(task.regions[0].box)), spot.shape)
    sound = to_grey(paint_over(spot, (inside,) if inside[2] * inside[3] < 0.8 * _SIDE**2 else ()))
    in_view = np.linalg.inv(placed.to_image) @ window @ shift(-_SLACK, -_SLACK)
    goods = [each for each in snapshot.tasks[task.name].examples if is_good(each.label)]
    found: list[tuple[float, NearestGoodExample]] = []
    for example in goods[-_MOST_COMPARED:]:
        theirs = pixels_of(job, snapshot, example)
        if not (there := placement_of(snapshot, task.name, theirs)).problem:
            to_theirs = there.to_image @ stretch(placed.size[::-1], there.size[::-1]) @ in_view
            around = warp(theirs, to_theirs, (_SIDE + 2 * _SLACK,) * 2)
            fits = cv2.matchTemplate(to_grey(around), sound, cv2.TM_CCOEFF_NORMED)
            _, likeness, _, (left, top) = cv2.minMaxLoc(fits)
            found.append((likeness, NearestGoodExample(example, spot, around[top:, left:][:_SIDE, :_SIDE])))
    return max(found, key=lambda each: each[0])[1] if found else None
