"""The truth about each part of a capture, as far as its label and its regions tell."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from partsight.errors import ImageError
from partsight.evaluation.captures import Capture
from partsight.evaluation.defect_names import Defect
from partsight.evaluation.trials import Examiner
from partsight.jobs.snapshot import Snapshot
from partsight.result import Box, PartResult, Result
from partsight.tasks.base import Leader


class Truth(NamedTuple):
    """The label and the defects of one part of a tray, or without a `part` those of the whole capture."""

    label: str
    defects: Sequence[Defect]
    part: PartResult | None = None


def truths(capture: Capture, result: Result, snapshot: Snapshot, examiner: Examiner) -> list[Truth]:
    """Return a truth for each part. A tray is one whole where nothing says which of its parts are bad."""
    regions = [(view, raster) for view, rasters in capture.regions.items() for raster in rasters]
    defects = [Defect(raster.label or capture.label, raster.bounds, view) for view, raster in regions]
    whole = [Truth(capture.label, defects)]
    if not examiner.tray or result.verdict == "error":
        return whole
    if capture.part is not None:
        if not 0 <= capture.part < len(result.parts):
            raise ImageError(f"it has no part at place {capture.part + 1}")
        return [Truth(capture.label, defects, result.parts[capture.part])]
    if not regions:
        is_of_all = examiner.classifies or examiner.passes(capture.label)
        return [Truth(capture.label, (), part) for part in result.parts] if is_of_all else whole
    marked: dict[int, list[Defect]] = defaultdict(list)
    for defect, (view, raster) in zip(defects, regions, strict=True):
        boxes: dict[int, list[Box]] = defaultdict(list)
        for centre, box in raster.pieces():
            part = part_at(centre, result, snapshot, examiner.tray)
            if not part or view != snapshot.contents.view_of(examiner.tray):
                return whole
            boxes[part.index].append(box)
        for index, own in boxes.items():
            marked[index].append(defect._replace(box=_around(own)))
    return [
        Truth(marked[part.index][0].name if marked[part.index] else "good", marked[part.index], part)
        for part in result.parts
        if marked[part.index] or not examiner.classifies
    ]


def part_at(point: Sequence[float], result: Result, snapshot: Snapshot, tray: str) -> PartResult | None:
    """Return the part that a point lies on. `tray` names the task that located the parts."""
    own = [task for part in result.parts for task in part.tasks if task.name == tray and task.placements]
    if not own:
        return None
    leader = snapshot.tasks[tray].task
    assert isinstance(leader, Leader)
    located = replace(
        own[0],
        poses=tuple(task.pose for task in own if task.pose),
        strokes=tuple(task.strokes[0] for task in own),
        placements=tuple(task.placements[0] for task in own),
    )
    pose = leader.part_near(located, point).pose
    return next((part for part in result.parts if pose and part.pose == pose), None)


def _around(boxes: Sequence[Box]) -> Box:
    left, top = (min(box[axis] for box in boxes) for axis in (0, 1))
    right, bottom = (max(box[axis] + box[axis + 2] for box in boxes) for axis in (0, 1))
    return left, top, right - left, bottom - top
