"""What a measuring task makes of one image, in marks and words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from partsight.errors import ImageError
from partsight.result import Measurement, TaskResult, Verdict
from partsight.screen.pictures import Mark, mark
from partsight.screen.session import sentence
from partsight.screen.widgets import count
from partsight.sense.gauging.profiles import as_complex, as_pairs
from partsight.tasks.base import Frame
from partsight.tasks.measure.landmarks import Found, Landmarks, search_areas
from partsight.tasks.measure.task import UNIT_SIGNS, MeasureTask

_ARROWHEAD = np.array([-0.06 + 0.03j, 0, -0.06 - 0.03j])  # in lengths of the line
_CROSS = np.array([-6, 6, 0, -6j, 6j])  # pixels


@dataclass(frozen=True)
class Reading:
    """The landmarks that were found in an image, and the value of each check."""

    task: MeasureTask
    result: TaskResult
    landmarks: Landmarks = field(default_factory=dict)
    areas: Mapping[str, tuple[np.ndarray, ...]] = field(default_factory=dict)
    problem: str = ""

    @classmethod
    def of(cls, task: MeasureTask, frame: Frame | None) -> "Reading":
        """Return the reading of a located frame. Without a frame, no check has a value."""
        problem = ""
        if frame and task.settings.follows and task.settings.follows not in frame.placed:
            problem = "The part is not found in this image."
        elif frame:
            try:
                landmarks = task.find(frame)
                return cls(task, task.judge(landmarks), landmarks, search_areas(task.settings, frame))
            except ImageError as error:
                problem = sentence(str(error))
        return cls(task, task.judge({}), problem=problem)

    def measurement(self, check: str) -> Measurement:
        return next(measured for measured in self.result.measurements if measured.name == check)

    def all_marks(self) -> list[Mark]:
        """Return the marks of all checks, and of the landmarks that none of them shows."""
        settings = self.task.settings
        unused = [name for name in settings.landmarks if not settings.checks_of(name)]
        return [mark(*shape) for shape in self.task.marks(self.result)] + self.landmark_marks(unused)

    def check_marks(self, check: str) -> list[Mark]:
        measured = self.measurement(check)
        return [mark(measured.strokes, value_text(measured), tone_of(measured))] if measured.strokes else []

    def landmark_marks(self, names: Collection[str], picked: Collection[str] = ()) -> list[Mark]:
        """Return each landmark under its name, or where it was searched for in vain."""
        marks = []
        for name in names:
            if isinstance(found := self.landmarks.get(name), Found):
                marks.append(mark(_strokes(found), name, "pass" if name in picked else "guide"))
            elif name in self.areas:
                marks.append(mark(self.areas[name], f"{name}: not found", "fail"))
        return marks

    def search_marks(self, landmark: str) -> list[Mark]:
        """Return one landmark inside the area in which it is searched for."""
        area = [mark(self.areas[landmark], "", "review")] if landmark in self.areas else []
        return area + self.landmark_marks([landmark])

    def nearest_landmark(self, x: float, y: float) -> str | None:
        """Return the landmark whose edge or centre is nearest to a point."""
        distances = {}
        for name, found in self.landmarks.items():
            if isinstance(found, Found):
                points = as_complex(found.stroke)
                along = np.linspace(points, np.append(points[1:], points[-1]), 20)
                distances[name] = abs(np.append(along, complex(*found.pixel)) - complex(x, y)).min()
        return min(distances, key=distances.__getitem__, default=None)


def tone_of(measured: Measurement) -> Verdict:
    is_unset = measured.low is None and measured.value is not None
    return "pass" if measured.in_tolerance else "review" if is_unset else "fail"


def unit_of(measured: Measurement) -> str:
    return UNIT_SIGNS.get(measured.unit, measured.unit)


def value_text(measured: Measurement) -> str:
    if measured.value is None:
        return "not found"
    return f"{measured.value:z.3f} {unit_of(measured)}".replace(" °", "°")


def limits_text(measured: Measurement) -> str:
    if measured.low is not None:
        return f"Passes from {measured.low:z.3f} to {measured.high:z.3f}"
    return "Needs a good example" if measured.nominal is None else "Needs a tolerance"


def spread_text(task: MeasureTask, check: str) -> str:
    if not (spread := task.spread(check)):
        return "Not yet measured on a good example"
    values = f"{spread.low:z.3f}" + f" to {spread.high:z.3f}" * (spread.measured > 1)
    return f"{count(spread.measured, 'good example')}: {values}" + f"; not found on {spread.missed}" * bool(
        spread.missed
    )


def _strokes(found: Found) -> list[np.ndarray]:
    """A line has an arrowhead, since its polarity and its angles depend on the way that it runs."""
    start, end = as_complex(found.stroke)[[0, -1]]
    if len(found.stroke) == 1:
        return [as_pairs(start + _CROSS)]
    return (
        [found.stroke] if found.angle is None else [as_pairs(end + (end - start) * _ARROWHEAD), found.stroke]
    )
