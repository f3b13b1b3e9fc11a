"""The keys of a `measure` task in job.toml."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from partsight.sense.gauging import Calibration, Polarity
from partsight.sense.gauging.silhouettes import Alignment
from partsight.tasks.labels import is_good
from partsight.tasks.settings import Strict, TaskSettings

QUANTITIES = ("distance", "diameter", "angle", "x", "y", "length", "width", "area", "colour")
SHORTEST_LINE = 14  # pixels
_SHAPES = ("circle", "line", "caliper", "outline", "outermost")
# The landmarks that each quantity can be taken of, if not of all.
_TAKEN_OF = {
    "diameter": ("circle",),
    "length": ("outline", "caliper"),
    "width": ("outline", "caliper"),
    "area": ("outline",),
    "colour": ("box", "outline"),
}
Pixels = Annotated[int, Field(ge=-100_000, le=100_000)]
Chroma = Annotated[float, Field(ge=-200, le=200)]
Coordinate = Annotated[float, Field(ge=-100_000, le=100_000)]
Ends = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # x and y of both
Proposed = Annotated[
    tuple[Literal["circles", "length", "width", "area", "colour"], ...],
    BeforeValidator(
        lambda value: value.replace(",", " ").casefold().split() if isinstance(value, str) else value
    ),
    Field(min_length=1),
]


class Landmark(Strict):
    """Something to find in each frame. Its coordinates are pixels of the image taught to the locate task."""

    circle: tuple[float, float, Annotated[float, Field(ge=6, le=20_000)]] | None = None  # x, y, diameter
    line: Ends | None = None
    caliper: Ends | None = None
    outline: Alignment | None = None
    outermost: float | None = None  # degrees anticlockwise from three o'clock
    # An area by itself, or where to search for an outline. It may reach past the taught image's corner.
    box: tuple[Pixels, Pixels, Annotated[Pixels, Field(gt=0)], Annotated[Pixels, Field(gt=0)]] | None = None
    reach: Annotated[float, Field(ge=2, le=500)] | None = None
    thickness: Annotated[float, Field(ge=1, le=2000)] = 10
    polarity: Polarity = "either"

    @property
    def shape(self) -> str:
        """The key that says what it is."""
        return next((shape for shape in _SHAPES if getattr(self, shape) is not None), "box")

    @property
    def centre(self) -> tuple[float, float] | None:
        """The middle of where it was drawn, unless it may lie anywhere."""
        if ends := self.line or self.caliper:
            return (ends[0] + ends[2]) / 2, (ends[1] + ends[3]) / 2
        if self.box:
            return self.box[0] + self.box[2] / 2, self.box[1] + self.box[3] / 2
        return self.circle[:2] if self.circle else None

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        shapes = sum(getattr(self, shape) is not None for shape in _SHAPES)
        if shapes + bool(self.box and self.shape not in ("outline", "outermost")) != 1:
            raise ValueError(f"a landmark has exactly one of {', '.join(_SHAPES)} and box")
        ends, longest = self.line or self.caliper, 20_000 if self.line else 10_000
        if ends and not SHORTEST_LINE <= math.dist(ends[:2], ends[2:]) <= longest:
            raise ValueError(f"a {self.shape}'s ends must be from {SHORTEST_LINE} to {longest:,} px apart")
        return self


class Check(Strict):
    """One quantity of some landmarks, and the limits that it has to keep."""

    distance: tuple[str, str] | None = None
    diameter: str | None = None
    angle: Annotated[tuple[str, ...], Field(min_length=2, max_length=3)] | None = None
    x: str | None = None
    y: str | None = None
    length: str | None = None
    width: str | None = None
    area: str | None = None
    colour: str | None = None
    nominal: float | None = None
    lab: tuple[Annotated[float, Field(ge=0, le=100)], Chroma, Chroma] | None = (
        None  # a colour's nominal value
    )
    tolerance: NonNegativeFloat | None = None
    minus: NonNegativeFloat | None = None
    plus: NonNegativeFloat | None = None

    @property
    def quantity(self) -> str:
        """The key that says what it measures."""
        return next(quantity for quantity in QUANTITIES if getattr(self, quantity) is not None)

    @property
    def landmarks(self) -> tuple[str, ...]:
        """The names of the landmarks that it needs."""
        named = getattr(self, self.quantity)
        return (named,) if isinstance(named, str) else named

    @property
    def tolerance_key(self) -> str:
        """The task's key that gives its tolerance, unless it has its own."""
        return f"{self.quantity}_tolerance" if self.quantity in ("angle", "area", "colour") else "tolerance"

    @model_validator(mode="after")
    def _has_one_quantity(self) -> Self:
        if sum(getattr(self, quantity) is not None for quantity in QUANTITIES) != 1:
            raise ValueError(f"a check has exactly one of {', '.join(QUANTITIES)}")
        if len(set(self.landmarks)) < len(self.landmarks):
            raise ValueError("a check cannot name the same landmark twice")
        if (self.nominal is not None or self.minus is not None) if self.colour is not None else self.lab:
            raise ValueError("lab = [L, A, B] is for a colour, which takes it in place of nominal and minus")
        return self


class MeasureSettings(TaskSettings):
    """The table of a `measure` task."""

    kind: Literal["measure"] = "measure"
    landmarks: dict[str, Landmark] = Field(default_factory=dict)
    checks: dict[str, Check] = Field(default_factory=dict)
    tolerance: NonNegativeFloat | None = None
    angle_tolerance: NonNegativeFloat | None = None
    area_tolerance: NonNegativeFloat | None = None
    colour_tolerance: NonNegativeFloat | None = None
    propose: Proposed = ("circles", "length", "width")  # what the first lesson makes checks of
    mm_per_pixel: PositiveFloat | None = None
    calibration: Calibration | None = None

    measures, label_is_given = True, False
    key_names: ClassVar = {"mm_per_pixel": "scale", "calibration": "scale"}

    @property
    def value_names(self) -> tuple[str, ...]:
        return tuple(self.checks)

    @property
    def wants_proposal(self) -> bool:
        return not (self.checks or self.landmarks)

    @property
    def has_geometry(self) -> bool:
        return any(landmark.box or not landmark.outline for landmark in self.landmarks.values())

    @property
    def to_mm(self) -> Calibration | None:
        """The way from pixels to millimetres, if the task has one."""
        return Calibration.from_length(1, self.mm_per_pixel) if self.mm_per_pixel else self.calibration

    @property
    def located(self) -> list[str]:
        """The locate tasks whose poses serve as landmarks."""
        return sorted(
            {name for check in self.checks.values() for name in check.landmarks} - self.landmarks.keys()
        )

    @property
    def leaders(self) -> list[str]:
        return list(dict.fromkeys([*super().leaders, *self.located]))

    def checks_of(self, landmark: str) -> list[str]:
        """Return the names of the checks that need a landmark."""
        return [name for name, check in self.checks.items() if landmark in check.landmarks]

    def follow_ups(self, old: Self) -> dict[tuple[str, ...], float]:
        from partsight.tasks.measure.units import converted_limits

        return converted_limits(old, self)

    def result_labels(self, taught: list[str]) -> list[str]:
        return ["good", *self.checks]

    def takes_region(self, label: str) -> bool:
        return True

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.mm_per_pixel and self.calibration:
            raise ValueError("give mm_per_pixel or a calibration, not both")
        for name, check in self.checks.items():
            shapes, landmark = _TAKEN_OF.get(check.quantity), self.landmarks.get(check.landmarks[0])
            if shapes and not (landmark and landmark.shape in shapes):
                wanted = " or ".join(f"{'an' if shape == 'outline' else 'a'} {shape}" for shape in shapes)
                raise ValueError(
                    f"the check {name!r} needs a landmark {check.landmarks[0]!r} that is {wanted}"
                )
            if is_good(name):
                raise ValueError(
                    f"a part that fails a check is labelled with its name, so it cannot be {name!r}"
                )
            lines = sum(
                bool(mark in self.landmarks and self.landmarks[mark].line) for mark in check.landmarks
            )
            if check.angle and lines and (lines, len(check.angle)) != (2, 2):
                raise ValueError(f"the angle {name!r} needs two lines, or two or three points")
        return self
