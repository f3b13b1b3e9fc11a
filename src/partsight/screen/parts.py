"""One part of a capture as the pages show it: judged again, and cut out of its tray."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partsight.jobs.snapshot import Snapshot
from partsight.result import MAIN_VIEW, Box, PartResult, Result, worst
from partsight.screen.pictures import LARGE, Shown, shown
from partsight.sense.resampling import corners
from partsight.station.history.records import Record
from partsight.station.jobs.trays import centre_of, part_at
from partsight.station.runtime.frames import Frame, Frames
from partsight.tasks.base import TEST_CARD, Leader

Point = tuple[int, int]


@dataclass(frozen=True)
class JudgedPart:
    """What a revision makes of one part, with a picture of that part in each view."""

    snapshot: Snapshot
    frames: dict[str, Frame]
    result: Result
    pictures: dict[str, Shown | None]


def by_view(frames: Frames, views: Sequence[str]) -> dict[str, Frame]:
    """Return the frames under the names of a job's views, leaving out those that it does not judge."""
    if not isinstance(frames, dict):
        return {next(iter(views), MAIN_VIEW): frames}
    if len(frames) == len(views) == 1:
        return dict(zip(views, frames.values(), strict=True))
    return {view: frames[view] for view in views if view in frames} or frames


def inspect_view(snapshot: Snapshot, view: str, frame: Frame) -> Result:
    """Return what the tasks of one view say of its frame, where the other views are not at hand."""
    if len(snapshot.views) == 1:
        return snapshot.inspect(frame)
    result = snapshot.inspect(dict.fromkeys(snapshot.views, TEST_CARD) | {view: frame})
    if result.verdict == "error":
        return result
    parts = [
        PartResult.of(
            [task for task in part.tasks if (task.view or MAIN_VIEW) == view], part.index, part.pose
        )
        for part in result.parts
    ]
    verdict = worst(part.verdict for part in parts)
    deciding = next(part for part in parts if part.verdict == verdict)
    return replace(result.of_part(deciding), parts=tuple(parts))


def judge_part(
    snapshot: Snapshot,
    frames: Frames,
    place: int | None = None,
    centre: Point | None = None,
    only_view: str | None = None,
) -> JudgedPart:
    """Judge the part of a tray that lies at `centre` or else has this `place`, or the only part.

    With `only_view`, `frames` is the one frame of that view.
    """
    named = by_view(frames, [only_view] if only_view else snapshot.views)
    result = inspect_view(snapshot, only_view, named[only_view]) if only_view else snapshot.inspect(named)
    windows: dict[str, Box] = {}
    in_place = (part for part in result.parts if part.index + 1 == place and not (centre and part.pose))
    if place and (part := (centre and part_at(result, centre)) or next(in_place, None)):
        result, windows = result.of_part(part), windows_around(snapshot, centre_of(part))
    pictures = {view: shown(frame, LARGE, windows.get(view)) for view, frame in named.items()}
    return JudgedPart(snapshot, named, result, pictures)


def windows_around(snapshot: Snapshot, centre: Point | None) -> dict[str, Box]:
    """Return a square that holds the part at `centre` at any angle, under the name of the tray's view."""
    for step in snapshot.tasks.values():
        if centre and step.settings.finds_several and isinstance(step.task, Leader):
            whole, reference = step.task.part[0], step.settings.reference_among(step.examples)
            pattern = corners(reference.box if reference and reference.box else whole)
            reach = round(np.linalg.norm(corners(whole) - pattern.mean(axis=0), axis=1).max())
            return {step.settings.view_name: (centre[0] - reach, centre[1] - reach, 2 * reach, 2 * reach)}
    return {}


def part_name(record: Record, with_place: bool = True) -> str:
    """Return what the pages call a part of the history, such as `Part 41` or `Tray 41, place 3`."""
    noun = "Upload" if record.source == "upload" else "Tray" if record.place else "Part"
    place = f", place {record.place}" if record.place and with_place else ""
    return f"{noun} {record.part_id or record.capture or ''}{place}"
