"""The verdict of a `measure` task."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from partsight.errors import ImageError, JobError
from partsight.result import Measurement, TaskResult, Verdict
from partsight.sense.gauging import Tolerance
from partsight.sense.pose import wrap_angle
from partsight.tasks.base import Advice, Example, ExampleSource, FormField, Frame, Task
from partsight.tasks.display import Mark
from partsight.tasks.labels import is_good, look_up
from partsight.tasks.measure.gauge import Found, find_landmarks, propose, strokes_of, value_of
from partsight.tasks.measure.settings import Check, MeasureSettings

_MOST_EXAMPLES = 32
_PLAUSIBLE = 0.1  # of a length; further from it, a faint match is more likely a lookalike than the landmark


class MeasureTask(Task):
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
        geometry = (
            settings.follows,
            settings.landmarks,
            settings.to_mm,
            [(name, each.quantity, each.landmarks) for name, each in settings.checks.items()],
        )
        studied = {
            example: source.remember(("gauged", example.image, *geometry), partial(self._study, example))
            for example in [example for example in self.examples if is_good(example.label)][:_MOST_EXAMPLES]
        }
        self._taught = {example: values for example, (values, _) in studied.items()}
        self._contrasts = {
            name: [contrasts[name] for _, contrasts in studied.values() if name in contrasts]
            for name in settings.landmarks
        }
        self._nominals = {
            name: self.taught_value(name) if check.nominal is None else check.nominal
            for name, check in settings.checks.items()
        }

    @property
    def lacks_limits(self) -> bool:
        return any(self._tolerance(name, check) is None for name, check in self.settings.checks.items())

    def warm_up(self) -> None:
        """There is nothing to load."""

    def inspect(self, frame: Frame) -> TaskResult:
        found = find_landmarks(self.settings, frame, self._contrasts)
        found = {name: found[name] for name in found.keys() - self._lookalikes(found)}
        measurements = tuple(
            self._measure(name, check, found) for name, check in self.settings.checks.items()
        )
        verdict, reason, label = self._verdict(measurements, found)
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
        # A circle's own check comes last, and so gives it its colour.
        for check in sorted(result.measurements, key=lambda check: -len(check.strokes)):
            if check.strokes:
                tone: Verdict = "pass" if check.in_tolerance else "review" if check.low is None else "fail"
                yield Mark(check.strokes, f"{check.name} {check.value:.2f}", tone)

    @classmethod
    def limit_ratio(cls, result: TaskResult) -> float:
        ratios = (
            abs(2 * check.value - check.high - check.low) / max(check.high - check.low, 1e-9)
            for check in result.measurements
            if check.value is not None and check.low is not None and check.high is not None
        )
        return max(ratios, default=0.0)

    def form(self) -> list[FormField]:
        settings, words = self.settings, "Tolerance ±, in millimetres if there is a scale, or else in pixels"
        scale = FormField("mm_per_pixel", "Scale, in millimetres for each pixel", settings.mm_per_pixel)
        return [*([] if settings.calibration else [scale]), FormField("tolerance", words, settings.tolerance)]

    def advice(self) -> Iterator[Advice]:
        if self.lacks_limits:
            yield Advice("missing", "give it a tolerance, in the task's settings.")
        if not self.settings.to_mm:
            yield Advice("advice", "sizes are in pixels until the task's settings give the scale.")

    def proposed_settings(self, added: Sequence[Example]) -> dict[str, Any]:
        example = max(added, key=lambda example: is_good(example.label))
        frame, leader = self.source.frame(example), self.settings.follows
        if leader and leader not in frame.placed:
            raise JobError(f"{leader} cannot be located in {example.name or 'the image'}.")
        proposal = propose(frame, frame.placed[leader] if leader else np.eye(3), example.box)
        if not proposal["checks"]:
            raise JobError(
                f"{example.name or 'The image'} shows no clear circle. Write landmarks and checks by hand."
            )
        return proposal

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
        lines = []
        for name, check in self.settings.checks.items():
            each = self._measure(name, check, {})
            nominal = "no nominal value" if each.nominal is None else f"{each.nominal:.3f} {each.unit}"
            limits = "no tolerance" if each.low is None else f"passes from {each.low:.3f} to {each.high:.3f}"
            lines.append(f"{name}: {check.quantity} of {', '.join(check.landmarks)}; {nominal}; {limits}")
        used = {each for check in self.settings.checks.values() for each in check.landmarks}
        lines += [
            f"no check uses the landmark {name}" for name in self.settings.landmarks if name not in used
        ]
        for name, check in self.settings.checks.items():
            if self._tolerance(name, check) is None:
                shared = "angle_tolerance" if check.angle else "tolerance"
                key = f"checks.{name}.nominal" if self._nominals[name] is None else shared
                return [*lines, f"nothing passes yet: `partsight set JOB --task {self.name} {key}=VALUE`"]
        return lines or ["it has no checks yet"]

    def _study(self, example: Example) -> tuple[dict[str, float | None], dict[str, float]]:
        """Return each check's value and each landmark's contrast on an example."""
        try:
            found = find_landmarks(self.settings, self.source.frame(example), {})
        except ImageError:
            found = {}
        values = {name: _value(check, found) for name, check in self.settings.checks.items()}
        return values, {name: mark.contrast for name, mark in found.items()}

    def _lookalikes(self, found: dict[str, Found]) -> set[str]:
        """Return the patterns that matched faintly, and far from where the part should have them."""
        names = set()
        for name, check in self.settings.checks.items():
            value, nominal, tolerance = (
                _value(check, found),
                self._nominals[name],
                self._tolerance(name, check),
            )
            if not (check.distance and nominal) or value is None or (tolerance and tolerance.admits(value)):
                continue
            if abs(value / nominal - 1) > _PLAUSIBLE:
                names |= {landmark for landmark in check.landmarks if found[landmark].is_faint}
        return names

    def taught_value(self, name: str) -> float | None:
        """The median of a check over the examples."""
        check = self.settings.checks[name]
        if not (values := [value for each in self._taught.values() if (value := each[name]) is not None]):
            return None
        offsets = [wrap_angle(each - values[0]) if check.angle else each - values[0] for each in values]
        return round(values[0] + float(np.median(offsets)), 4)

    def _tolerance(self, name: str, check: Check) -> Tolerance | None:
        shared = self.settings.angle_tolerance if check.angle else self.settings.tolerance
        both = shared if check.tolerance is None else check.tolerance
        minus, plus = (both if each is None else each for each in (check.minus, check.plus))
        if (nominal := self._nominals[name]) is None or minus is None or plus is None:
            return None
        return Tolerance(nominal, minus, plus, 360 if check.angle else None)

    def _measure(self, name: str, check: Check, found: dict[str, Found]) -> Measurement:
        value, tolerance = _value(check, found), self._tolerance(name, check)
        return Measurement(
            name,
            value,
            "deg" if check.angle else "mm" if self.settings.to_mm else "px",
            self._nominals[name],
            low=round(tolerance.nominal - tolerance.minus, 4) if tolerance else None,
            high=round(tolerance.nominal + tolerance.plus, 4) if tolerance else None,
            in_tolerance=bool(tolerance and tolerance.admits(value)),
            strokes=() if value is None else strokes_of(check, [found[each] for each in check.landmarks]),
        )

    def _verdict(
        self, measurements: Sequence[Measurement], found: dict[str, Found]
    ) -> tuple[Verdict, str, str | None]:
        for each in measurements:
            if each.value is None:
                lost = [name for name in self.settings.checks[each.name].landmarks if name not in found]
                return "fail", f"{each.name}: {', '.join(lost) or 'its direction'} was not found", each.name
        for each in measurements:
            if each.low is not None and not each.in_tolerance:
                limits = f"{each.low:.3f} to {each.high:.3f}"
                return "fail", f"{each.name} is {each.value:.3f} {each.unit}, outside {limits}", each.name
        if unset := [each.name for each in measurements if each.low is None]:
            return "review", f"{unset[0]} needs a nominal value and a tolerance", None
        return ("pass", "", "good") if measurements else ("review", "it has no checks yet", None)


def _value(check: Check, found: dict[str, Found]) -> float | None:
    if not found.keys() >= set(check.landmarks):
        return None
    value = value_of(check, [found[name] for name in check.landmarks])
    return None if value is None else round(float(value), 4)
