"""The verdict of a `locate` task, and the parts that it finds."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from partsight.errors import JobError
from partsight.images import to_grey
from partsight.result import Box, Region, TaskResult
from partsight.sense.resampling import corners
from partsight.tasks.base import Advice, Example, ExampleSource, FormField, Frame, Leader, digest
from partsight.tasks.display import Mark, pose_summary
from partsight.tasks.forms import Notation
from partsight.tasks.labels import look_up
from partsight.tasks.locate.further_parts import FurtherParts, FurtherPartsInCrowd
from partsight.tasks.locate.layout import Layout, centres_of, reading_order
from partsight.tasks.locate.outlines import mask_of, whole_part, whole_parts
from partsight.tasks.locate.settings import LocateSettings

if TYPE_CHECKING:
    from partsight.sense.pattern import Finding, Locator

_MOST_EXAMPLES = 24
_NUMBER_OR_WORD = Notation(str, lambda text: int(text) if re.fullmatch(r" *\d{1,9} *", text) else text)


class LocateTask(Leader):
    """Pattern matching: it finds one copy or several, at any position and angle."""

    Settings = LocateSettings
    default_name = "part"
    columns = ("verdict", "score", "x", "y", "angle")
    settings: LocateSettings

    def __init__(
        self,
        name: str,
        settings: LocateSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: object = None,
    ) -> None:
        super().__init__(name, settings, examples, source)
        first = settings.reference_among(self.examples)
        others = [example for example in self.examples if example is not first][-_MOST_EXAMPLES:]
        self._taught = [first, *others] if first else []
        pattern = (settings.scale_range, settings.finds_several, *(example.key for example in self._taught))
        self.key = digest(source.key, settings.least_score, settings.symmetry, settings.count, *pattern)
        self.locator = _locator(source.remember(("pattern", *pattern), self._teach)) if self._taught else None
        self.layout: Layout | None = None
        if self.locator and settings.count not in (1, "any"):
            places = source.remember(("places", self.key), self._find_places)
            self.layout = Layout(places) if len(places) else None

    @property
    def reference(self) -> Example:
        """The example that says what the pattern is. There is one if there is a `locator`."""
        return self._taught[0]

    @cached_property
    def part(self) -> tuple[Box, np.ndarray]:
        if not self.locator:
            return (0, 0, 64, 64), np.empty((0, 2))
        frame, others = self.source.frame(self.reference), None
        if self.settings.finds_several:
            centres = self.source.remember(
                ("copies", self.key), lambda: centres_of(self.inspect(frame).poses)
            )
            others = centres[np.linalg.norm(centres - self.locator.origin, axis=1) > self._reach]
        return whole_part(frame.pixels, self.locator.box, others)

    def inspect(self, frame: Frame) -> TaskResult:
        if not (locator := self.locator):
            return TaskResult(self.name, "locate", "review", "it has no examples yet")
        settings, label = self.settings, self.reference.label
        finding = self.find(frame)
        matches = finding.matches if settings.exact else finding.matches[: settings.most]
        certain = not settings.symmetry or all(match.is_certain(settings.symmetry) for match in matches)
        poses = [match.pose for match in matches if certain]
        if settings.finds_several:
            poses = [poses[index] for index in reading_order(centres_of(poses))]
        reported = tuple(pose.reported() for pose in poses)
        unplaced = finding.unplaced if settings.exact or settings.count == "any" else 0
        if not certain:
            reason = "its angle cannot be told: the notch or mark does not show"
        elif settings.exact and len(poses) + unplaced > settings.most:
            reason = f"found more than {settings.most}"
        elif not poses:
            reason = finding.reason
        elif settings.count != "any" and len(poses) < settings.count:
            reason = f"found {len(poses)} of {settings.count}: {finding.reason}"
        else:
            reason = ""
        outline = corners(locator.box)[[0, 1, 2, 3, 0]]
        return TaskResult(
            self.name,
            "locate",
            "fail" if reason else "pass",
            reason,
            None if reason else label,
            score=round(float(finding.score), 4),
            limit=round(settings.least_score or float(locator.min_score), 4),
            bin=None if reason else look_up(settings.bins, label),
            pose=reported[0] if reported else None,
            poses=reported,
            symmetry=int(matches[0].symmetry) if matches else None,
            count=len(poses) if settings.finds_several else None,
            strokes=tuple(pose.apply(outline, locator.origin) for pose in poses),
            placements=tuple(np.vstack([pose.matrix(locator.origin), (0, 0, 1)]) for pose in poses),
        )

    def find(self, frame: Frame) -> "Finding":
        """Search a frame once, for one copy more than is wanted if a further one would matter."""
        settings, locator = self.settings, self.locator
        assert locator
        count = settings.most + bool(settings.finds_several if settings.exact is None else settings.exact)
        return frame.shared((self.key, count), lambda: locator.find(frame.grey, count, settings.least_score))

    def split(self, result: TaskResult) -> list[TaskResult]:
        settings, label = self.settings, self.reference.label if self.locator else ""
        if not result.poses or result.unfit:
            return [result]
        is_short = settings.count != "any" and len(result.poses) < settings.count
        found = replace(result, verdict="pass", reason="", label=label, bin=look_up(settings.bins, label))
        parts = [
            replace(found if is_short else result, pose=pose, strokes=(stroke,), placements=(placement,))
            for pose, stroke, placement in zip(result.poses, result.strokes, result.placements, strict=True)
        ]
        missing = replace(result, pose=None, strokes=(), placements=())
        if not (self.layout and (fit := self.layout.fit(centres_of(result.poses)))):
            return parts + [missing] * (settings.most - len(parts) if is_short else 0)
        return [
            self._empty_place(missing, place, centre) if index is None else parts[index]
            for place, (index, centre) in enumerate(fit)
        ]

    def watch_for_further_parts(self) -> Callable[[Frame], bool]:
        if not self.locator or self.settings.exact is False:
            return super().watch_for_further_parts()
        if self.settings.finds_several:
            return FurtherPartsInCrowd(self).in_view
        return super().watch_for_further_parts() if self.settings.exact else FurtherParts(self).in_view

    @classmethod
    def summary(cls, result: TaskResult) -> str:
        if result.reason or not result.pose:
            return result.reason
        return f"{len(result.poses)} copies" if len(result.strokes) > 1 else pose_summary(result)

    @classmethod
    def cell(cls, result: TaskResult, column: str) -> object:
        is_of_pose = column in ("x", "y", "angle")
        return getattr(result.pose, column, None) if is_of_pose else super().cell(result, column)

    @classmethod
    def marks(cls, result: TaskResult) -> Iterator[Mark]:
        for mark in super().marks(result):
            yield mark._replace(tone="fail") if result.regions else mark

    @classmethod
    def limit_ratio(cls, result: TaskResult) -> float:
        if result.score is None or result.limit is None:
            return 0.0
        return (1 - result.score) / max(1 - result.limit, 1e-9)

    def form(self) -> list[FormField]:
        hint = "A number, or “any” if it varies. A missing part is then not reported."
        return [
            FormField("count", "Parts in an image", self.settings.count, "text", (), hint, _NUMBER_OR_WORD)
        ]

    def advice(self) -> Iterator[Advice]:
        if not self.locator:
            yield Advice("missing", "draw a box around the part.")
            return
        if self.layout:
            yield Advice("proven", f"it knows the {self.settings.count} places, and names an empty one.")
        elif self.settings.count not in (1, "any"):
            problem = f"it does not find {self.settings.count} parts in its image"
            yield Advice("advice", f"{problem}. Check the number, or draw it anew on a full tray.")
        if self.locator.advice:
            yield Advice("advice", f"{self.locator.advice}.")

    def angle_in(self, pixels: np.ndarray) -> float | None:
        from partsight.act.search import look_with

        assert self.locator
        look = look_with(self.locator, self.settings.symmetry or 1, self.settings.least_score)
        return look(to_grey(pixels))

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        if not self.locator:
            return []
        found = [
            f"{self._taught[index]} was not learned: the pattern was not found in it."
            for index in self.locator.skipped
        ]
        for example in added:
            if example.box and example != self._taught[0] and not self._is_at_its_box(example):
                found.append(
                    f"The box on {example} is not the pattern of {self._taught[0]}. Use another task."
                )
        return found

    def describe(self) -> list[str]:
        if not (locator := self.locator):
            return ["it has no examples yet"]
        lines = [f"pattern: the box {','.join(map(str, locator.box))} of {self._taught[0]}"]
        if self.layout:
            lines.append(f"a tray of {self.settings.count} places, so an empty one is named")
        elif self.settings.count not in (1, "any"):
            lines.append(
                f"teach it an image with all {self.settings.count}, and an empty place will be named"
            )
        if locator.symmetry != 1:
            turns = f"after a turn of {360 / locator.symmetry:g}°" if locator.symmetry else "at any angle"
            lines.append(f"the pattern looks much the same {turns}; each result gives its symmetry")
            if not self.settings.symmetry:
                lines.append("if a notch or mark must settle the angle, set symmetry=1")
        return [*lines, *filter(None, [locator.advice])]

    @property
    def _reach(self) -> float:
        assert self.locator
        return min(self.locator.box[2:]) / 4

    def _find_places(self) -> np.ndarray:
        """Return the centres of the parts in the first example that shows a full tray."""
        results = (self.inspect(self.source.frame(example)) for example in self._taught)
        return centres_of(next((result.poses for result in results if result.verdict == "pass"), ()))

    def _empty_place(self, missing: TaskResult, place: int, centre: np.ndarray) -> TaskResult:
        assert self.locator
        width, height = self.locator.box[2:]
        box = round(centre[0] - width / 2), round(centre[1] - height / 2), width, height
        found, _, cause = missing.reason.partition(": ")
        reason = f"{found}: no part at place {place + 1}; {cause}"
        return replace(missing, reason=reason, regions=(Region("no part", box, 0.0),))

    def _is_at_its_box(self, example: Example) -> bool:
        assert example.box
        x, y, width, height = example.box
        poses = self.inspect(self.source.frame(example)).poses
        return any(x <= pose.x <= x + width and y <= pose.y <= y + height for pose in poses)

    def _teach(self) -> dict[str, np.ndarray]:
        from partsight.sense.pattern import Locator

        first = self._taught[0]
        greys = [self.source.frame(example).grey for example in self.source.progress(self._taught, "Reading")]
        mask = self.source.region(first) if first.mask else None
        if not (first.box or first.mask) and (
            parts := whole_parts(self.source.frame(first).pixels, self.settings.finds_several)
        ):
            mask = mask_of(parts[0], greys[0])
        try:
            return Locator.teach(greys, first.box, mask, self.settings.scale_range).state()
        except ValueError as error:
            raise JobError(f"{first.name or 'The image'} cannot be located: {error}.") from error


def _locator(state: dict[str, np.ndarray]) -> "Locator":
    from partsight.sense.pattern import Locator  # Numba is slow to import

    return Locator(state)
