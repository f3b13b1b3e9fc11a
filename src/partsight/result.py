"""What an inspection returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

import numpy as np

Verdict = Literal["pass", "review", "fail", "error"]
Box = tuple[int, int, int, int]

_BEST_FIRST: tuple[Verdict, ...] = ("pass", "review", "fail", "error")


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """With nothing judged, nothing passes."""
    return max(verdicts, key=_BEST_FIRST.index, default="review")


@dataclass(frozen=True)
class Region:
    label: str
    box: Box
    score: float
    outline: tuple[tuple[int, int], ...] = ()  # of a defect: a closed polygon of the image's pixels


@dataclass(frozen=True)
class Pose:
    """Pixels from the centre of the top-left pixel, and degrees anticlockwise on screen."""

    x: float
    y: float
    angle: float


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float | None  # None if a landmark was not found
    unit: str
    nominal: float | None
    low: float | None
    high: float | None
    in_tolerance: bool
    strokes: tuple[np.ndarray, ...] = field(default=(), repr=False, compare=False)  # (n, 2) lines to draw


@dataclass(frozen=True)
class Heat:
    """A grid of scores: 0 where a part is typical, 1 at the limit."""

    values: np.ndarray
    to_image: np.ndarray  # 3×3, from a cell's column and row to the image's pixels


@dataclass(frozen=True)
class TaskResult:
    name: str
    kind: str
    verdict: Verdict
    reason: str = ""
    label: str | None = None
    score: float | None = None
    limit: float | None = None
    confidence: float | None = None
    bin: int | None = None
    route: Literal["rule", "learner"] | None = None
    angle: float | None = None  # from labels such as `part/30deg`
    pose: Pose | None = None
    poses: tuple[Pose, ...] = ()  # every copy that was found
    symmetry: int | None = None  # the angle is known up to turns of 360° over this; 0 for a round pattern
    regions: tuple[Region, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    scorer: str | None = None  # of a defects task: the one that stands out most
    heat: tuple[Heat, ...] = field(default=(), repr=False, compare=False)
    strokes: tuple[np.ndarray, ...] = field(default=(), repr=False, compare=False)  # (n, 2) lines to draw
    unfit: bool = field(default=False, repr=False)  # the frame cannot be judged, by any route


@dataclass(frozen=True, kw_only=True)
class Result:
    image: str | None = None
    page: int | None = None
    verdict: Verdict
    reason: str
    bin: int | None = None
    revision: int
    state: str  # a hash of all that the job knew
    ms: float
    tasks: tuple[TaskResult, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return _plain(self)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value) if each.repr}
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return value
