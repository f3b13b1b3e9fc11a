"""What an inspection returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter

from partsight.errors import PartsightError
from partsight.images import encode_png

Verdict = Literal["pass", "review", "fail", "error"]
Box = tuple[int, int, int, int]

LONGEST_SERIAL = 64
MAIN_VIEW = "main"  # the view of a task that names none
_BEST_FIRST: tuple[Verdict, ...] = ("pass", "review", "fail", "error")
_NOT_IN_JSON = Field(exclude=True)
Arrays = Annotated[tuple[np.ndarray, ...], _NOT_IN_JSON]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst verdict. With nothing judged, nothing passes."""
    return max(verdicts, key=_BEST_FIRST.index, default="review")


@dataclass(frozen=True)
class Region:
    """A named place in the image, such as a defect. The box is x, y, width and height."""

    label: str
    box: Box
    score: float
    outline: tuple[tuple[int, int], ...] = ()  # of a defect: a closed polygon of the image's pixels


@dataclass(frozen=True)
class Pose:
    """A position in pixels from the centre of the top-left pixel, and degrees anticlockwise on screen."""

    x: float
    y: float
    angle: float


@dataclass(frozen=True)
class Measurement:
    """The value of one check of a `measure` task, with its limits."""

    name: str
    value: float | None  # None if a landmark was not found
    unit: str
    nominal: float | None
    low: float | None
    high: float | None
    in_tolerance: bool
    strokes: Arrays = field(default=(), repr=False, compare=False)  # (n, 2) lines to draw


@dataclass(frozen=True)
class Code:
    """A barcode or matrix code that was read."""

    text: str
    format: str
    box: Box
    fields: dict[str, str] = field(default_factory=dict, hash=False)  # GS1 data by application identifier


@dataclass(frozen=True)
class Heat:
    """A heat map: a grid of scores that are 0 where a part is typical, and 1 at the limit."""

    values: np.ndarray
    to_image: np.ndarray  # 3×3, from a cell's column and row to the image's pixels


@dataclass(frozen=True)
class TaskResult:
    """What one task says of one part. A field that its kind does not use is None or empty."""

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
    view: str | None = None
    count: int | None = None
    text: str | None = None
    codes: tuple[Code, ...] = ()
    heat: Annotated[tuple[Heat, ...], _NOT_IN_JSON] = field(default=(), repr=False, compare=False)
    strokes: Arrays = field(default=(), repr=False, compare=False)  # (n, 2) lines to draw
    placements: Arrays = field(
        default=(), repr=False, compare=False
    )  # 3×3 for each pose, from the taught image to this one
    serial: Annotated[str | None, _NOT_IN_JSON] = field(
        default=None, repr=False, compare=False
    )  # the part's, if this task reads it
    unfit: Annotated[bool, _NOT_IN_JSON] = field(
        default=False, repr=False, compare=False
    )  # the frame cannot be judged, by any route


@dataclass(frozen=True, kw_only=True)
class PartResult:
    """The verdict on one of the parts in a capture. In a tray, `index` is its place."""

    index: int = 0
    pose: Pose | None = None
    verdict: Verdict
    reason: str
    bin: int | None = None
    serial: str | None = None  # read from the part itself
    tasks: tuple[TaskResult, ...] = ()

    @classmethod
    def of(cls, tasks: Sequence[TaskResult], index: int = 0, pose: Pose | None = None) -> "PartResult":
        """Return the part that these task results describe. The worst of them decides."""
        verdict = worst(task.verdict for task in tasks)
        deciding = [task for task in tasks if task.verdict == verdict]
        return cls(
            index=index,
            pose=pose,
            verdict=verdict,
            reason=deciding[0].reason if tasks else "the job has not been taught anything",
            bin=next((task.bin for task in reversed(deciding) if task.bin is not None), None),
            serial=next((task.serial for task in tasks if task.serial), None),
            tasks=tuple(tasks),
        )


@dataclass(frozen=True)
class View:
    """One of the images that were inspected."""

    name: str
    image: str | None  # its path, if it came from a file
    width: int
    height: int
    thumbnail: Annotated[np.ndarray | None, _NOT_IN_JSON] = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of one capture. `verdict`, `reason`, `bin` and `tasks` are those of its worst part."""

    __pydantic_config__ = ConfigDict(arbitrary_types_allowed=True, ser_json_inf_nan="constants")

    image: str | None = None
    page: int | None = None
    verdict: Verdict
    reason: str
    bin: int | None = None
    revision: int
    state: str  # a hash of all that the job knew
    ms: float
    tasks: tuple[TaskResult, ...] = ()
    serial: str | None = None
    views: tuple[View, ...] = ()
    parts: tuple[PartResult, ...] = ()

    def __post_init__(self) -> None:
        # A single part follows the fields above, so that the two cannot disagree after a `replace`.
        if len(self.parts) < 2:
            pose = next((task.pose for task in self.tasks if task.pose), None)
            part = self.parts[0] if self.parts else PartResult.of(self.tasks, 0, pose)
            part = replace(part, verdict=self.verdict, reason=self.reason, bin=self.bin, tasks=self.tasks)
            object.__setattr__(self, "parts", (part,))

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        return _adapter().dump_python(self, mode="json", warnings=False)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Result":
        """Return the result that `to_dict` gave these values for. It has no heat maps."""
        return _adapter().validate_python(values)

    def of_part(self, part: PartResult) -> "Result":
        """Return the result with only one of its parts, which keeps its `index`."""
        return replace(
            self,
            verdict=part.verdict,
            reason=part.reason,
            bin=part.bin,
            tasks=part.tasks,
            serial=(part.serial if len(self.parts) > 1 else None) or self.serial,
            parts=(part,),
        )

    def as_error(self, reason: str) -> "Result":
        """Return the result with the verdict `error` for the capture and for each of its parts."""
        parts = tuple(replace(part, verdict="error", reason=reason, bin=None) for part in self.parts)
        return replace(self, verdict="error", reason=reason, bin=None, parts=parts)

    def tasks_in(self, view: str | None = None) -> list[TaskResult]:
        """Return the task results of all parts in a view, by default the first. Shared ones come once."""
        tasks = {id(task): task for part in self.parts for task in part.tasks}.values()
        name = self.view(view).name if self.views else view
        return [task for task in tasks if name in (None, task.view or MAIN_VIEW)]

    def view(self, name: str | None = None) -> View:
        """Return the view with this name, by default the first."""
        for view in self.views:
            if name is None or view.name == name.casefold():
                return view
        problem = f"has no view {name!r}" if self.views else f"holds no image: {self.reason}"
        raise PartsightError(f"This result {problem}.")

    def anomaly_map(self, view: str | None = None) -> np.ndarray:
        """Return float32 scores at the image's size: 0 is typical or was not judged, and 1 is the limit.

        `view` names the image if there are several; the default is the first.
        """
        size = self.view(view).width, self.view(view).height
        scores = np.zeros(size[::-1], np.float32)
        for heat in (heat for task in self.tasks_in(view) for heat in task.heat):
            _paint(scores, heat)
        return scores

    def mask(self, view: str | None = None) -> np.ndarray:
        """Return a bool array at the image's size that is True inside the outlines of the defects.

        `view` names the image if there are several; the default is the first.
        """
        mask = np.zeros((self.view(view).height, self.view(view).width), np.uint8)
        for region in (region for task in self.tasks_in(view) for region in task.regions if region.outline):
            cv2.fillPoly(mask, [np.array(region.outline, np.int32)], 1)
        return mask.view(bool)

    def _repr_png_(self) -> bytes | None:
        """Show the overlay in a notebook."""
        images = {view.name: view.thumbnail for view in self.views if view.thumbnail is not None}
        # By name, since drawing builds on this module.
        return encode_png(import_module("partsight").draw(images, self)) if images else None


@cache
def _adapter() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


def _paint(scores: np.ndarray, heat: Heat) -> None:
    """Raise the scores under a heat map to its values. Only its bounding box is touched."""
    rows, columns = heat.values.shape
    edges = np.array([(0, 0), (columns, 0), (columns, rows), (0, rows)]) - 0.5
    corners = edges @ heat.to_image[:2, :2].T + heat.to_image[:2, 2]
    start = np.maximum(np.floor(corners.min(axis=0)), 0).astype(int)
    end = np.minimum(np.ceil(corners.max(axis=0)) + 1, scores.shape[::-1]).astype(int)
    if (end <= start).any():
        return
    matrix, size = heat.to_image[:2] - np.outer(start, (0, 0, 1)), (end - start).tolist()
    values = cv2.warpAffine(heat.values.astype(np.float32), matrix, size, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(np.ones((rows, columns), np.uint8), matrix, size, flags=cv2.INTER_NEAREST)
    window = scores[start[1] : end[1], start[0] : end[0]]
    np.maximum(window, values * inside, out=window)
