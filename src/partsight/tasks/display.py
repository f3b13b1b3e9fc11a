"""How a kind's results are shown. A result may come from history or another process, so no task is needed."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from partsight.result import TaskResult, Verdict
from partsight.sense.resampling import corners, shift, transform, turn

NEAR_LIMIT = 0.15  # of the way from a typical score to the limit
Tone = Verdict | Literal["guide"]

_ARROW = np.array([(0, -0.3), (0, 0), (1, 0), (0.85, -0.08), (0.85, 0.08), (1, 0)])


class Mark(NamedTuple):
    """Lines in the image's pixels, and the words that go by the last of them."""

    strokes: Sequence[np.ndarray]
    text: str
    tone: Tone = "guide"


class Display:
    """The defaults show every field that a result has, so a new kind need not override any of them."""

    columns: ClassVar[tuple[str, ...]] = ("verdict", "label", "score", "limit")  # in a spreadsheet

    @classmethod
    def cell(cls, result: TaskResult, column: str) -> object:
        """Return the value for one of the `columns`."""
        if column == "regions":
            return " | ".join(f"{region.label} {' '.join(map(str, region.box))}" for region in result.regions)
        return getattr(result, column)

    @classmethod
    def values(cls, result: TaskResult) -> dict[str, float | None]:
        """Return the numbers for the PLC and for charts, under the settings' `value_names`."""
        return {measurement.name: measurement.value for measurement in result.measurements}

    @classmethod
    def summary(cls, result: TaskResult) -> str:
        """Return the gist in a few words."""
        if result.score is not None and result.limit is not None:
            return f"score {result.score:.2f}, limit {result.limit:.2f}"
        return result.reason or ", ".join(region.label for region in result.regions) or result.label or ""

    @classmethod
    def marks(cls, result: TaskResult) -> Iterator[Mark]:
        """Yield what an overlay draws."""
        for region in result.regions:
            points = np.array(region.outline, float) if len(region.outline) > 3 else corners(region.box)
            yield Mark([np.vstack([points, points[:1]])], region.label)
        if result.pose:
            # A part of a tray has its own outline only, though `poses` lists the others too.
            poses = result.poses if len(result.strokes) > 1 else [result.pose]
            for pose, frame in zip_longest(poses, result.strokes):
                to_image = shift(pose.x, pose.y) @ turn(-np.radians(pose.angle))
                length = 60 if frame is None else 0.3 * np.linalg.norm(frame[1] - frame[0])
                arrow = transform(to_image, length * _ARROW)
                yield Mark([arrow] if frame is None else [arrow, frame], result.name)

    @classmethod
    def limit_ratio(cls, result: TaskResult) -> float:
        """Return how far a result has gone towards its limit: 0 is typical, and 1 is at the limit."""
        return result.score / result.limit if result.score is not None and result.limit else 0.0


def pose_summary(result: TaskResult) -> str:
    """Return a result's pose in words, with any doubt about its angle."""
    assert result.pose
    doubt = "" if result.symmetry in (None, 1) else f" (symmetry {result.symmetry or 'round'})"
    return f"at {result.pose.x:.1f}, {result.pose.y:.1f}, {result.pose.angle:z.1f}°{doubt}"
