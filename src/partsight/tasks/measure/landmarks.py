"""Finding a task's landmarks in a frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from partsight.errors import ImageError
from partsight.sense.gauging import Calibration, Circle, Line, direction, find_circle, find_line
from partsight.sense.gauging.calipers import close_caliper
from partsight.sense.gauging.circles import SMALLEST_DIAMETER, default_reach
from partsight.sense.gauging.colours import Lab, mean_colour
from partsight.sense.gauging.profiles import as_complex, as_pairs
from partsight.sense.gauging.silhouettes import Silhouette
from partsight.sense.gauging.tracing import NoOutline, find_silhouette
from partsight.sense.pose import wrap_angle
from partsight.sense.resampling import corners, transform
from partsight.tasks.base import Frame
from partsight.tasks.measure.settings import Landmark, MeasureSettings

_LEAST_CONTRAST = 1 / 3  # of the faintest example's; texture and scratches also make circles and lines
_MOST_TILT = 20  # degrees; a line that lies further from the one drawn is another edge
_LINE_REACH = 8.0  # pixels
_CUT_OFF = "the part is cut off by the edge of the image or of its box"
_AROUND = np.exp(2j * np.pi * np.arange(49) / 48)


class Size(NamedTuple):
    """A length or an area in the task's unit, and a line in the image that shows it."""

    value: float
    stroke: np.ndarray


@dataclass(frozen=True)
class Found:
    """A landmark in one frame."""

    centre: tuple[float, float]  # in the task's unit
    pixel: np.ndarray  # the same in the image
    stroke: np.ndarray
    sizes: Mapping[str, Size] = field(default_factory=dict)  # by quantity
    angle: float | None = None  # of a line
    colour: Lab | None = None
    contrast: float = 0  # of its edge; positive if it is rising
    is_faint: bool = False  # a pattern that matched nearer to its limit than to a perfect copy


class Missing(NamedTuple):
    """Where a landmark was searched for in vain, and the cause if it is known."""

    searched: tuple[np.ndarray, ...] = ()
    cause: str = ""


Landmarks = Mapping[str, Found | Missing]


def find_landmarks(
    settings: MeasureSettings, frame: Frame, contrasts: Mapping[str, Sequence[float]]
) -> Landmarks:
    """Return what came of each landmark. `contrasts` holds each edge's contrast on the examples."""
    if settings.to_mm:
        try:
            settings.to_mm.check_frame(frame.grey)
        except ValueError as error:
            raise ImageError(str(error)) from error
    marks: dict[str, Found | Missing] = {
        name: _pattern(name, frame, settings.to_mm) for name in settings.leaders
    }
    if not (search := _search_in(settings, frame)):
        return marks | dict.fromkeys(settings.landmarks, Missing())
    for name, landmark in settings.landmarks.items():
        taught = contrasts.get(name, ())
        if "polarity" not in landmark.model_fields_set and len({value > 0 for value in taught}) == 1:
            landmark = landmark.model_copy(update={"polarity": "rising" if taught[0] > 0 else "falling"})
        quantities = {check.quantity for check in settings.checks.values() if name in check.landmarks}
        try:
            mark, cause = search.find(landmark, quantities), ""
        except NoOutline as error:
            mark, cause = None, str(error)
        is_clear = mark and abs(mark.contrast) >= _LEAST_CONTRAST * min(map(abs, taught), default=0)
        marks[name] = mark if mark and is_clear else Missing(search.area_of(landmark), cause)
    return marks


def search_areas(settings: MeasureSettings, frame: Frame) -> dict[str, tuple[np.ndarray, ...]]:
    """Return the lines that enclose where each landmark is searched for."""
    search = _search_in(settings, frame)
    return {name: search.area_of(landmark) for name, landmark in settings.landmarks.items() if search}


def _search_in(settings: MeasureSettings, frame: Frame) -> "_Search | None":
    to_image = frame.placed.get(settings.follows) if settings.follows else np.eye(3)
    return None if to_image is None else _Search(frame, to_image, settings.to_mm)


def _pattern(name: str, frame: Frame, to_mm: Calibration | None) -> Found | Missing:
    result = frame.results.get(name)
    if not (result and result.pose and result.verdict == "pass"):
        return Missing()
    point = _point(complex(result.pose.x, result.pose.y), to_mm)
    return replace(point, is_faint=(result.score or 0) < (1 + (result.limit or 0)) / 2)


def _in_unit(points: np.ndarray, to_mm: Calibration | None) -> np.ndarray:
    return as_complex(to_mm.to_mm(as_pairs(points))) if to_mm else points


def _point(pixel: complex, to_mm: Calibration | None, stroke: np.ndarray | None = None) -> Found:
    (centre,), pair = _in_unit(np.array([pixel]), to_mm).tolist(), np.array([pixel.real, pixel.imag])
    return Found((centre.real, centre.imag), pair, pair[None] if stroke is None else stroke)


def _closed(points: np.ndarray) -> np.ndarray:
    return np.vstack([points, points[:1]])


def _band(ends: np.ndarray, reach: float) -> np.ndarray:
    """Return the rectangle that lies `reach` pixels to each side of a line."""
    start, end = as_complex(ends)
    aside = 1j * reach * (end - start) / abs(end - start)
    return _closed(as_pairs(np.array([start - aside, end - aside, end + aside, start + aside])))


def _signed_contrast(edge: Circle | Line) -> float:
    return edge.contrast if edge.polarity == "rising" else -edge.contrast


@dataclass(frozen=True)
class _Search:
    frame: Frame
    to_image: np.ndarray  # from the coordinates in which the landmarks are written
    to_mm: Calibration | None

    def find(self, landmark: Landmark, quantities: set[str]) -> Found | None:
        if landmark.circle:
            return self._circle(landmark)
        if landmark.line:
            return self._line(landmark, may_tilt="angle" in quantities)
        if landmark.caliper:
            return self._caliper(landmark)
        if landmark.outermost is not None:
            return self._outermost(landmark, landmark.outermost)
        mark = self._outline(landmark) if landmark.outline else self._box(landmark)
        if "colour" not in quantities:
            return mark
        colour = mean_colour(self.frame.pixels, mark.stroke)
        return replace(mark, colour=colour) if colour else None

    def area_of(self, landmark: Landmark) -> tuple[np.ndarray, ...]:
        """Return the lines that enclose where a landmark is searched for."""
        if landmark.circle:
            centre, diameter = self._circle_at(landmark)
            reach = landmark.reach or default_reach(diameter)
            return tuple(as_pairs(centre + _AROUND * max(diameter / 2 + side, 0)) for side in (-reach, reach))
        if landmark.line or landmark.caliper:
            reach = (landmark.reach or _LINE_REACH) if landmark.line else landmark.thickness / 2
            return (_band(self._ends(landmark), reach),)
        height, width = self.frame.pixels.shape[:2]
        within = self._corners(landmark)
        return (_closed(corners((2, 2, width - 4, height - 4)) if within is None else within),)

    def _corners(self, landmark: Landmark) -> np.ndarray | None:
        return transform(self.to_image, corners(landmark.box)) if landmark.box else None

    def _ends(self, landmark: Landmark) -> np.ndarray:
        return transform(self.to_image, np.reshape(landmark.line or landmark.caliper or (), (2, 2)))

    def _circle_at(self, landmark: Landmark) -> tuple[complex, float]:
        assert landmark.circle
        centre = complex(*transform(self.to_image, np.array(landmark.circle[:2])))
        return centre, max(landmark.circle[2] * math.hypot(*self.to_image[:2, 0]), SMALLEST_DIAMETER)

    def _circle(self, landmark: Landmark) -> Found | None:
        centre, diameter = self._circle_at(landmark)
        circle = find_circle(
            self.frame.grey, (centre.real, centre.imag), diameter, landmark.reach, landmark.polarity
        )
        if not circle:
            return None
        true = self.to_mm.circle(circle) if self.to_mm else circle
        rim = as_pairs(complex(*circle.centre) + _AROUND * circle.diameter / 2)
        sizes = {"diameter": Size(true.diameter, rim)}
        return Found(true.centre, np.array(circle.centre), rim, sizes, contrast=_signed_contrast(circle))

    def _line(self, landmark: Landmark, may_tilt: bool) -> Found | None:
        start, end = map(tuple, self._ends(landmark))
        if not (
            line := find_line(self.frame.grey, start, end, landmark.reach or _LINE_REACH, landmark.polarity)
        ):
            return None
        straight = self.to_mm.line(line) if self.to_mm else line
        # A fitted line has no sense of its own; it takes that of the ends it was given.
        wanted = direction(start, end) or 0.0
        if not may_tilt and abs(wrap_angle(line.angle - wanted, 180)) > _MOST_TILT:
            return None
        angle, ends = wanted + wrap_angle(straight.angle - wanted, 180), line.points[[0, -1]]
        return Found(
            straight.centre, np.array(line.centre), ends, angle=angle, contrast=_signed_contrast(line)
        )

    def _caliper(self, landmark: Landmark) -> Found | None:
        start, end = map(tuple, self._ends(landmark))
        if not (jaws := close_caliper(self.frame.grey, start, end, landmark.thickness, landmark.polarity)):
            return None
        edges = np.array([jaws.start, jaws.end])
        size = Size(float(abs(np.diff(_in_unit(edges, self.to_mm))[0])), as_pairs(edges))
        middle = _point(edges.mean(), self.to_mm, _band(size.stroke, landmark.thickness / 2))
        return replace(middle, sizes={"length": size, "width": size}, contrast=jaws.contrast)

    def _silhouette(self, landmark: Landmark) -> Silhouette:
        within = self._corners(landmark)
        key = "silhouette", None if within is None else within.tobytes()
        return self.frame.shared(key, lambda: find_silhouette(self.frame.pixels, within))

    def _outermost(self, landmark: Landmark, degrees: float) -> Found:
        silhouette = self._silhouette(landmark)
        heading = np.exp(1j * (math.atan2(*self.to_image[1::-1, 0]) - math.radians(degrees)))
        point, _ = silhouette.outermost(heading)
        if (((silhouette.points[silhouette.cut] - point) / heading).real > -3).any():
            raise NoOutline(_CUT_OFF)
        return _point(point, self.to_mm, as_pairs(point + heading * np.array([-8j, 8j])))

    def _outline(self, landmark: Landmark) -> Found:
        assert landmark.outline
        if (silhouette := self._silhouette(landmark)).cut.any():
            raise NoOutline(_CUT_OFF)
        true = silhouette.with_points(_in_unit(silhouette.points, self.to_mm))
        outline, heading = _closed(as_pairs(silhouette.points)), true.heading(landmark.outline)
        sizes = {"area": Size(true.area, outline)}
        for quantity, along in (("length", heading), ("width", 1j * heading)):
            size, *ends = true.extent(along)
            start, end = silhouette.points[ends]
            # The line shows the way in which it is measured, and a jaw leads from it to each end.
            foot = start + along * ((end - start) / along).real
            sizes[quantity] = Size(size, as_pairs(np.array([start, foot, end])))
        if sizes["width"].value > sizes["length"].value:  # of a part that is nearly square or round
            sizes["length"], sizes["width"] = sizes["width"], sizes["length"]
        return replace(_point(silhouette.centre, self.to_mm, outline), sizes=sizes)

    def _box(self, landmark: Landmark) -> Found:
        within = self._corners(landmark)
        assert within is not None
        return _point(as_complex(within).mean(), self.to_mm, _closed(within))
