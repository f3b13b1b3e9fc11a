"""The verdict of a `measure` task."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.result import Measurement, TaskResult, Verdict
from partsight.sense.gauging import Tolerance
from partsight.sense.gauging.colours import Lab, delta_e
from partsight.sense.pose import wrap_angle
from partsight.tasks.base import Advice, Example, ExampleSource, FormField, Frame, Task
from partsight.tasks.display import Mark
from partsight.tasks.labels import is_good, look_up
from partsight.tasks.measure.landmarks import Found, Landmarks, Missing, find_landmarks
from partsight.tasks.measure.proposals import only, propose
from partsight.tasks.measure.quantities import strokes_of, value_of
from partsight.tasks.measure.settings import Check, MeasureSettings

# Of one example: each check's value, and each landmark's contrast and colour.
Study = tuple[dict[str, float | None], dict[str, float], dict[str, Lab]]

_MOST_TRIED = 7  # examples on which a proposal is tried
_ENOUGH_FOR_NOMINAL = 5  # good parts
_PLAUSIBLE = 0.1  # of a length; further from it, a faint match is more likely a lookalike than the landmark
_TOLERANCE_WORDS = {
    "tolerance": "Tolerance ± of lengths",
    "angle_tolerance": "Tolerance ± of angles",
    "area_tolerance": "Tolerance ± of areas",
    "colour_tolerance": "Greatest colour difference",
}
UNIT_SIGNS = {"deg": "°", "dE": "ΔE"}


class Spread(NamedTuple):
    """The values that a check has on the good examples."""

    low: float
    high: float
    measured: int
    missed: int  # the examples on which it has no value


class MeasureTask(Task):
    """Sizes, angles and colours against tolerances, around the drawing's values or the good examples'."""

    Settings = MeasureSettings
    default_name = "size"
    columns = ("verdict",)
    settings: MeasureSettings

    def __init__(
        self,
        name: str,
        settings: MeasureSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: object = None,
    ) -> None:
        super().__init__(name, settings, examples, source)
        checks = [(name, check.quantity, check.landmarks) for name, check in settings.checks.items()]
        key = "gauged", settings.follows, settings.landmarks, settings.to_mm, checks
        good = [example for example in self.examples if checks and is_good(example.label)]
        studies = {
            example: source.remember((*key, example.image), partial(self._study, example, settings))
            for example in source.progress(good, "Gauging")
        }
        self._contrasts = {
            name: [contrasts[name] for _, contrasts, _ in studies.values() if name in contrasts]
            for name in settings.landmarks
        }
        self._taught = {example: dict(values) for example, (values, _, _) in studies.items()}
        self._colours: dict[str, Lab] = {}
        for name, check in settings.checks.items():
            if check.colour:
                seen = {
                    example: study[2][check.colour]
                    for example, study in studies.items()
                    if check.colour in study[2]
                }
                self._learn_colour(name, check, seen)
        self._nominals = {name: self._nominal(name, check) for name, check in settings.checks.items()}

    @property
    def lacks_limits(self) -> bool:
        """Whether a check has no nominal value or no tolerance, so that nothing passes."""
        return any(self._tolerance(name, check) is None for name, check in self.settings.checks.items())

    @property
    def taught_lengths(self) -> dict[str, float]:
        """The lengths that the good examples have, by check. One of them can give the scale."""
        checks = self.settings.checks
        names = [
            name
            for name, check in checks.items()
            if check.tolerance_key == "tolerance" and not (check.x or check.y)
        ]
        return {name: value for name in names if (value := self.taught_value(name))}

    def warm_up(self) -> None:
        import scipy.ndimage  # noqa: F401

    def inspect(self, frame: Frame) -> TaskResult:
        return self.judge(self.find(frame))

    def find(self, frame: Frame) -> Landmarks:
        """Return what came of each landmark in a frame."""
        marks = find_landmarks(self.settings, frame, self._contrasts)
        return {**marks, **dict.fromkeys(self._lookalikes(marks), Missing())}

    def judge(self, marks: Landmarks) -> TaskResult:
        """Return the result for the landmarks of one frame."""
        measurements = tuple(
            self._measure(name, check, marks) for name, check in self.settings.checks.items()
        )
        verdict, reason, label = self._verdict(measurements, marks)
        bin = look_up(self.settings.bins, label) if label else None
        return TaskResult(self.name, "measure", verdict, reason, label, bin=bin, measurements=measurements)

    @classmethod
    def summary(cls, result: TaskResult) -> str:
        if not result.measurements:
            return result.reason
        within = sum(measurement.in_tolerance for measurement in result.measurements)
        return f"{within} of {len(result.measurements)} in tolerance"

    @classmethod
    def marks(cls, result: TaskResult) -> Iterator[Mark]:
        # A circle's own check comes last, and so gives it its colour. What is wrong is drawn over the rest.
        for check in sorted(
            result.measurements, key=lambda check: (-check.in_tolerance, -len(check.strokes))
        ):
            if check.strokes and check.value is None:
                yield Mark(check.strokes, f"{check.name}: not found", "fail")
            elif check.strokes:
                tone: Verdict = "pass" if check.in_tolerance else "review" if check.low is None else "fail"
                yield Mark(check.strokes, f"{check.name} {check.value:.2f}", tone)

    @classmethod
    def limit_ratio(cls, result: TaskResult) -> float:
        return max(map(_limit_ratio, result.measurements), default=0.0)

    def form(self) -> list[FormField]:
        settings = self.settings
        used = {check.tolerance_key: self._unit(check) for check in settings.checks.values()}
        return [
            FormField(key, f"{words}, in {UNIT_SIGNS.get(used[key], used[key])}", getattr(settings, key))
            for key, words in _TOLERANCE_WORDS.items()
            if key in used
        ]

    def advice(self) -> Iterator[Advice]:
        checks = self.settings.checks.values()
        if not checks:
            yield Advice("missing", "it has no checks yet. Open the task, and draw what to measure.")
        elif unknown := [name for name, nominal in self._nominals.items() if nominal is None]:
            yield Advice("missing", f"teach it a good part on which {unknown[0]} can be measured.")
        elif self.lacks_limits:
            yield Advice("missing", "open the task, and give it a tolerance for every check.")
        if not self.settings.to_mm and not all(check.colour or check.angle for check in checks):
            yield Advice("advice", "sizes are in pixels until you open the task and set the scale.")
        is_learned = any(check.nominal is None and check.lab is None for check in checks)
        if is_learned and len(self._taught) < _ENOUGH_FOR_NOMINAL:
            yield Advice("advice", "few parts set the nominal values; teach more, or enter the drawing's.")

    def proposed_settings(self, added: Sequence[Example]) -> dict[str, Any]:
        good = [example for example in added if is_good(example.label)] or added
        tried = good[:: -(-len(good) // _MOST_TRIED)]
        problems = []
        for example in tried:
            try:
                return self._proposal(example, tried)
            except JobError as error:
                problems.append(error)
        raise problems[0]

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        found = [
            f"{', '.join(missing)} could not be measured on {example}."
            for example, values in self._taught.items()
            if (missing := [name for name, value in values.items() if value is None])
        ]
        for example in added:
            if not is_good(example.label):
                found.append(f"{example} is not labelled good, so it changes no nominal value or limit.")
        for example, values in self._taught.items():
            for name, check in self.settings.checks.items():
                value, tolerance = values[name], self._tolerance(name, check)
                if value is not None and tolerance and not tolerance.admits(value):
                    found.append(f"{example} is taught as good, but its {name} is {value:.3f}.")
        return found

    def describe(self) -> list[str]:
        lines = [self._describe(name, check) for name, check in self.settings.checks.items()]
        unused = [name for name in self.settings.landmarks if not self.settings.checks_of(name)]
        lines += [f"no check uses the landmark {name}" for name in unused]
        if not self.settings.follows and self.settings.has_geometry:
            lines.append("its landmarks stay in place; if parts move, teach a locate task first")
        for name, check in self.settings.checks.items():
            if self._tolerance(name, check) is None:
                own = f"checks.{name}.{'lab' if check.colour else 'nominal'}"
                key = own if self._nominals[name] is None else check.tolerance_key
                return [*lines, f"nothing passes yet: `partsight set JOB --task {self.name} {key}=VALUE`"]
        return lines or ["it has no checks yet"]

    def taught_value(self, name: str) -> float | None:
        """Return the median of a check over all the good examples."""
        return round(float(np.median(values)), 4) if (values := self._taught_values(name)) else None

    def spread(self, name: str) -> Spread | None:
        """Return the range of a check over the good examples, if any has a value."""
        values = self._taught_values(name)
        return (
            Spread(min(values), max(values), len(values), len(self._taught) - len(values)) if values else None
        )

    def reference_colour(self, name: str) -> Lab | None:
        """Return the colour that a check compares with."""
        return self._colours.get(name)

    def _taught_values(self, name: str) -> list[float]:
        """Angles are kept on the side of the first, so that 179° and -179° lie close."""
        values = [value for values in self._taught.values() if (value := values[name]) is not None]
        if self.settings.checks[name].angle:
            return [values[0] + wrap_angle(value - values[0]) for value in values]
        return values

    def _describe(self, name: str, check: Check) -> str:
        blank, values = self._measure(name, check, {}), self._taught_values(name)
        nominal = "no nominal value" if blank.nominal is None else f"{blank.nominal:.3f} {blank.unit}"
        if name in self._colours:
            nominal = "L*a*b* {:.1f}, {:z.1f}, {:z.1f}".format(*self._colours[name])
        if len(values) > 1:
            nominal += f" ({len(values)} good parts, from {min(values):.3f} to {max(values):.3f})"
        limits = "no tolerance" if blank.low is None else f"passes from {blank.low:.3f} to {blank.high:.3f}"
        return f"{name}: {check.quantity} of {', '.join(check.landmarks)}; {nominal}; {limits}"

    def _proposal(self, example: Example, others: Sequence[Example]) -> dict[str, Any]:
        """Return what one example suggests, less the checks that most of the others give no value for."""
        frame, leader, name = self.source.frame(example), self.settings.follows, example.name or "the image"
        if leader and leader not in frame.placed:
            raise JobError(f"{leader} cannot be located in {name}.")
        landmarks, checks, problem = propose(self.settings, frame, example.box)
        keys = only(landmarks, checks, checks)
        if checks and len(others) > 1:
            settings = MeasureSettings.model_validate(self.settings.model_dump(exclude_unset=True) | keys)
            studies = [self._study(other, settings) for other in others]
            kept = [
                check
                for check, table in checks.items()
                if 2
                * sum(
                    values[check] is not None or table.get("colour", "") in colours
                    for values, _, colours in studies
                )
                > len(others)
            ]
            keys = only(landmarks, checks, kept)
        if not keys["checks"]:
            cause = problem or (
                "its landmarks are not in the other images" if checks else "it has no clear circle"
            )
            raise JobError(
                f"Nothing to measure was found in {name}: {cause}. Show one whole part on a plain "
                "background, or mark it with a box. If parts move, locate the part first."
            )
        return keys

    def _study(self, example: Example, settings: MeasureSettings) -> Study:
        try:
            marks = find_landmarks(settings, self.source.frame(example), {})
        except ImageError:
            marks = {}
        found = {name: mark for name, mark in marks.items() if isinstance(mark, Found)}
        return (
            {name: value_of(check, found) for name, check in settings.checks.items()},
            {name: mark.contrast for name, mark in found.items()},
            {name: mark.colour for name, mark in found.items() if mark.colour},
        )

    def _learn_colour(self, name: str, check: Check, seen: dict[Example, Lab]) -> None:
        if check.lab or seen:
            lightness, red, yellow = check.lab or np.median(list(seen.values()), axis=0).tolist()
            self._colours[name] = lightness, red, yellow
        for example, colour in seen.items():
            self._taught[example][name] = delta_e(self._colours[name], colour)

    def _nominal(self, name: str, check: Check) -> float | None:
        if check.colour:
            return 0.0 if name in self._colours else None
        return self.taught_value(name) if check.nominal is None else check.nominal

    def _lookalikes(self, marks: Landmarks) -> set[str]:
        """Return the patterns that matched faintly, and far from where the part should have them."""
        faint, names = (
            {name for name, mark in marks.items() if isinstance(mark, Found) and mark.is_faint},
            set(),
        )
        for name, check in self.settings.checks.items():
            value, nominal = value_of(check, marks), self._nominals[name]
            if check.distance and nominal and value is not None and abs(value / nominal - 1) > _PLAUSIBLE:
                tolerance = self._tolerance(name, check)
                names |= set() if tolerance and tolerance.admits(value) else faint & set(check.landmarks)
        return names

    def _tolerance(self, name: str, check: Check) -> Tolerance | None:
        both = getattr(self.settings, check.tolerance_key) if check.tolerance is None else check.tolerance
        minus, plus = (
            both if side is None else side for side in (0 if check.colour else check.minus, check.plus)
        )
        if (nominal := self._nominals[name]) is None or minus is None or plus is None:
            return None
        return Tolerance(nominal, minus, plus, 360 if check.angle else None)

    def _unit(self, check: Check) -> str:
        length = "mm" if self.settings.to_mm else "px"
        return {"angle": "deg", "colour": "dE", "area": f"{length}²"}.get(check.quantity, length)

    def _measure(self, name: str, check: Check, marks: Landmarks) -> Measurement:
        value, tolerance = value_of(check, marks, self._colours.get(name)), self._tolerance(name, check)
        return Measurement(
            name,
            value,
            self._unit(check),
            self._nominals[name],
            low=round(tolerance.nominal - tolerance.minus, 4) if tolerance else None,
            high=round(tolerance.nominal + tolerance.plus, 4) if tolerance else None,
            in_tolerance=bool(tolerance and tolerance.admits(value)),
            strokes=strokes_of(check, marks),
        )

    def _verdict(
        self, measurements: Sequence[Measurement], marks: Landmarks
    ) -> tuple[Verdict, str, str | None]:
        for measured in measurements:
            check = self.settings.checks[measured.name]
            lost = {
                name: mark
                for name in check.landmarks
                if isinstance(mark := marks.get(name, Missing()), Missing)
            }
            if lost or (measured.value is None and check.angle):
                reason = f"{measured.name}: {', '.join(lost) or 'its direction'} was not found"
                cause = next((f", since {mark.cause}" for mark in lost.values() if mark.cause), "")
                return "fail", reason + cause, measured.name
        for measured in measurements:
            if measured.low is not None and not measured.in_tolerance:
                value, limits = (
                    f"{measured.value:.3f} {measured.unit}",
                    f"{measured.low:.3f} to {measured.high:.3f}",
                )
                return "fail", f"{measured.name} is {value}, outside {limits}", measured.name
        if unset := [measured.name for measured in measurements if measured.low is None]:
            return "review", f"{unset[0]} needs a nominal value and a tolerance", None
        return ("pass", "", "good") if measurements else ("review", "it has no checks yet", None)


def _limit_ratio(check: Measurement) -> float:
    if check.value is None or check.low is None or check.high is None:
        return 0.0
    middle = 0 if check.low == check.nominal == 0 else (check.low + check.high) / 2  # a ΔE is best at 0
    return abs(check.value - middle) / max(check.high - middle, 1e-9)
