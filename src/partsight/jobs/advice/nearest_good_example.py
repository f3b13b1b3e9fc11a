"""Where a task looks on a part, and the same spot on the good example that is most like it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.jobs.job import Job
from partsight.jobs.snapshot import Snapshot
from partsight.pipeline.capture import Images, images_by_view
from partsight.result import Result
from partsight.sense.framing import Placement
from partsight.sense.masking import paint_over
from partsight.sense.resampling import corners, enclosing_box, shift, stretch, transform, warp
from partsight.tasks.base import Example, Frame
from partsight.tasks.labels import is_good

_MOST_COMPARED = 24  # each has to be read and located
_SIDE, _SLACK = 192, 8  # pixels of the pictures that are compared
_SURROUNDINGS = 1.8


@dataclass(frozen=True)
class NearestGoodExample:
    """A defect's surroundings beside the same spot on a good example."""

    example: Example
    spot: np.ndarray
    good: np.ndarray  # turned to lie as the spot does


def pixels_of(job: Job, snapshot: Snapshot, example: Example) -> np.ndarray:
    """Return an example's whole image as its task sees it."""
    return snapshot.pixels(job.file(example.file), example.page, snapshot.contents.view_of(example.task))


def located(snapshot: Snapshot, task: str, pixels: np.ndarray, near: Sequence[float] | None = None) -> Frame:
    """Return a frame with the pose that a task follows. In a tray, the part `near` a point counts."""
    return snapshot.tasks[task].located(Frame(pixels), near)


def placement_of(
    snapshot: Snapshot, task: str, pixels: np.ndarray, near: Sequence[float] | None = None
) -> Placement:
    """Return the window of the image that a task judges, after following any pose and framing the part."""
    return snapshot.tasks[task].placement(located(snapshot, task, pixels, near))


def nearest_good(job: Job, snapshot: Snapshot, image: Images, result: Result) -> NearestGoodExample | None:
    """Return the best match for the worst defect of a result, among the newest good examples."""
    surfaces = [name for name, step in snapshot.tasks.items() if step.settings.has_limit]
    if not (task := next((said for said in result.tasks if said.name in surfaces and said.regions), None)):
        return None
    view, (x, y, width, height) = snapshot.contents.view_of(task.name), task.regions[0].box
    own = images_by_view(image, snapshot.views)[view] if isinstance(image, Mapping) else image
    pixels = snapshot.pixels(own, result.page, view)
    placed = placement_of(snapshot, task.name, pixels, (x + width / 2, y + height / 2))
    reach = min(max(_SURROUNDINGS * max(width, height), max(placed.size) / 5), max(pixels.shape[:2]))
    window = shift(x + (width - reach) / 2, y + (height - reach) / 2) @ np.diag([reach / _SIDE] * 2 + [1])
    spot = warp(pixels, window, (_SIDE, _SIDE))
    # Only the surroundings are compared: the flaw itself would pick whatever looks most flawed.
    inside = enclosing_box(transform(np.linalg.inv(window), corners(task.regions[0].box)), spot.shape)
    sound = to_grey(paint_over(spot, (inside,) if inside[2] * inside[3] < 0.8 * _SIDE**2 else ()))
    in_view = np.linalg.inv(placed.to_image) @ window @ shift(-_SLACK, -_SLACK)
    goods = [example for example in snapshot.tasks[task.name].examples if is_good(example.label)]
    found: list[tuple[float, NearestGoodExample]] = []
    for example in goods[-_MOST_COMPARED:]:
        theirs = pixels_of(job, snapshot, example)
        if not (there := placement_of(snapshot, task.name, theirs, example.centre)).problem:
            to_theirs = there.to_image @ stretch(placed.size[::-1], there.size[::-1]) @ in_view
            around = warp(theirs, to_theirs, (_SIDE + 2 * _SLACK,) * 2)
            fits = cv2.matchTemplate(to_grey(around), sound, cv2.TM_CCOEFF_NORMED)
            _, likeness, _, (left, top) = cv2.minMaxLoc(fits)
            found.append((likeness, NearestGoodExample(example, spot, around[top:, left:][:_SIDE, :_SIDE])))
    return max(found, key=lambda pair: pair[0])[1] if found else None
