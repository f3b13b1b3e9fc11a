"""The keys of a `measure` task in job.toml."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from partsight.sense.gauging import Calibration, Polarity
from partsight.tasks.labels import is_good
from partsight.tasks.settings import Strict, TaskSettings

QUANTITIES = ("distance", "diameter", "angle", "x", "y")


class Landmark(Strict):
    circle: tuple[float, float, Annotated[float, Field(ge=6, le=20_000)]] | None = None  # x, y, diameter
    line: tuple[float, float, float, float] | None = None  # x and y of both ends
    reach: Annotated[float, Field(ge=2, le=500)] | None = None
    polarity: Polarity = "either"

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if (self.circle is None) == (self.line is None):
            raise ValueError("a landmark has either circle = [X, Y, DIAMETER] or line = [X1, Y1, X2, Y2]")
        if self.line and not 14 <= math.dist(self.line[:2], self.line[2:]) <= 20_000:
            raise ValueError("a line's ends must be from 14 to 20,000 px apart")
        return self


class Check(Strict):
    distance: tuple[str, str] | None = None
    diameter: str | None = None
    angle: Annotated[tuple[str, ...], Field(min_length=2, max_length=3)] | None = None
    x: str | None = None
    y: str | None = None
    nominal: float | None = None
    tolerance: NonNegativeFloat | None = None
    minus: NonNegativeFloat | None = None
    plus: NonNegativeFloat | None = None

    @property
    def quantity(self) -> str:
        return next(each for each in QUANTITIES if getattr(self, each) is not None)

    @property
    def landmarks(self) -> tuple[str, ...]:
        named = getattr(self, self.quantity)
        return (named,) if isinstance(named, str) else named

    @model_validator(mode="after")
    def _has_one_quantity(self) -> Self:
        if sum(getattr(self, each) is not None for each in QUANTITIES) != 1:
            raise ValueError(f"a check has exactly one of {', '.join(QUANTITIES)}")
        if len(set(self.landmarks)) < len(self.landmarks):
            raise ValueError("a check cannot name the same landmark twice")
        return self


class MeasureSettings(TaskSettings):
    kind: Literal["measure"] = "measure"
    landmarks: dict[str, Landmark] = Field(default_factory=dict)
    checks: dict[str, Check] = Field(default_factory=dict)
    tolerance: NonNegativeFloat | None = None
    angle_tolerance: NonNegativeFloat | None = None
    mm_per_pixel: PositiveFloat | None = None
    calibration: Calibration | None = None

    label_is_given = False

    @property
    def value_names(self) -> tuple[str, ...]:
        return tuple(self.checks)

    @property
    def wants_proposal(self) -> bool:
        return not (self.checks or self.landmarks)

    @property
    def has_geometry(self) -> bool:
        return bool(self.landmarks)

    @property
    def to_mm(self) -> Calibration | None:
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
            if check.diameter and not (
                check.diameter in self.landmarks and self.landmarks[check.diameter].circle
            ):
                raise ValueError(f"the check {name!r} needs a landmark {check.diameter!r} that is a circle")
            if is_good(name):
                raise ValueError(
                    f"a part that fails a check is labelled with its name, so it cannot be {name!r}"
                )
            lines = sum(
                bool(each in self.landmarks and self.landmarks[each].line) for each in check.landmarks
            )
            if check.angle and lines and (lines, len(check.angle)) != (2, 2):
                raise ValueError(f"the angle {name!r} needs two lines, or two or three points")
        return self
