"""The verdict of a `count` task."""

import statistics
from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from partsight.learn.counting.counter import Counter, Kernel
from partsight.learn.counting.training import MOST_PIXELS, THING_SIZE, Training, train, working_zoom
from partsight.result import Region, TaskResult, Verdict
from partsight.sense.resampling import enclosing_box
from partsight.tasks.base import Advice, Example, ExampleSource, FormField, Frame, Task
from partsight.tasks.count.settings import NONE, CountSettings, is_none
from partsight.tasks.display import Mark
from partsight.tasks.labels import look_up
from partsight.tasks.locate.layout import reading_order

_MOST_EXAMPLES = 40  # the newest
_ENOUGH_IMAGES = 3
_DOUBT = 0.15  # of the threshold; a peak this near to it may be a thing or not
_MOST_NUMBERED = 9  # things on an overlay; more numbers would hide them


class CountTask(Task):
    """Counts the things that look like those boxed in its examples, and checks the number."""

    Settings = CountSettings
    default_name = "count"
    columns = ("verdict", "count")
    settings: CountSettings

    def __init__(
        self,
        name: str,
        settings: CountSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: object = None,
    ) -> None:
        super().__init__(name, settings, examples, source)
        names = [region.label for example in examples for region in example.regions]
        self._thing = statistics.mode(names) if names else ""
        # An image without boxes counts as empty only if its label can mean that.
        self._usable = [
            example
            for example in examples
            if is_none(example.label) or example.regions or example.label in names
        ]
        studies = {
            example: source.remember(("boxes", example.key), partial(self._study, example))
            for example in self._usable[-_MOST_EXAMPLES:]
        }
        self._boxes = {example: boxes for example, (boxes, _) in studies.items()}
        self._training: Training | None = None
        if any(map(len, self._boxes.values())):
            zoom = working_zoom(list(self._boxes.values()), max(pixels for _, pixels in studies.values()))
            key = ("counter", *(example.key for example in self._boxes))
            self._training = source.remember(key, partial(self._train, zoom), (Training, Counter, Kernel))

    def inspect(self, frame: Frame) -> TaskResult:
        if not self._training:
            return TaskResult(self.name, "count", "review", "no thing has been boxed in an example yet")
        counter, shape = self._training.counter, frame.pixels.shape
        if shape[0] * shape[1] * counter.zoom**2 > 2 * MOST_PIXELS:
            reason = "the frame is much larger than the examples"
            return TaskResult(self.name, "count", "review", reason, unfit=True)
        peaks = counter.find(frame.pixels)
        reach = np.outer((-0.5, 0.5), counter.size)
        points, scores = peaks.above(counter.threshold)
        regions = tuple(
            Region(
                self._thing,
                enclosing_box(points[index] + reach, shape),
                round(float(scores[index]) / counter.threshold, 3),
            )
            for index in reading_order(points)
        )
        fewest, most = (len(peaks.above(counter.threshold * (1 + side * _DOUBT)).scores) for side in (1, -1))
        verdict, label, reason = self._verdict(len(regions), fewest, most)
        return TaskResult(
            self.name,
            "count",
            verdict,
            reason,
            label,
            bin=look_up(self.settings.bins, label) if label else None,
            regions=regions,
            count=len(regions),
        )

    @classmethod
    def values(cls, result: TaskResult) -> dict[str, float | None]:
        return {"count": result.count}

    @classmethod
    def summary(cls, result: TaskResult) -> str:
        return result.reason if result.count is None else f"{result.count} counted"

    @classmethod
    def marks(cls, result: TaskResult) -> Iterator[Mark]:
        for number, (region, mark) in enumerate(zip(result.regions, super().marks(result), strict=True), 1):
            text = str(number) if len(result.regions) <= _MOST_NUMBERED else ""
            yield Mark(mark.strokes, text, "review" if region.score < 1 + _DOUBT else "guide")

    @classmethod
    def limit_ratio(cls, result: TaskResult) -> float:
        return max((1 / region.score for region in result.regions), default=0.0)

    def form(self) -> list[FormField]:
        return [
            FormField("low", "Lowest count that passes", self.settings.low),
            FormField("high", "Highest count that passes", self.settings.high, hint="Blank means no limit."),
        ]

    def advice(self) -> Iterator[Advice]:
        if not self._training:
            yield Advice("missing", "capture a part, box every thing that is to be counted, and teach it.")
            return
        if not self.settings.has_limits:
            yield Advice("missing", "say how many pass, in the task's settings.")
        counts = list(map(len, self._boxes.values()))
        if held_out := self._training.held_out_counts:
            right = np.count_nonzero(np.equal(held_out, counts))
            yield Advice("proven", f"{right} of {len(counts)} images are counted rightly when left out.")
        if len(counts) < _ENOUGH_IMAGES:
            yield Advice(
                "advice", f"show it {_ENOUGH_IMAGES} images or more, in the light that the line has."
            )
        if self.settings.has_limits and "good" not in map(self.settings.label_for, counts):
            yield Advice(
                "advice", "no example passes. A release needs a good part, taught or kept as a known part."
            )
        if len(set(counts)) == 1:
            yield Advice("advice", "show it a part on which one is missing, so that it knows an empty place.")
        yield from (Advice("advice", f"{line}.") for line in self._warnings())

    def label_issues(self) -> dict[int, str]:
        counts = self._training.held_out_counts if self._training else ()
        return {
            example.id: f"The other examples suggest {count} things in it, not {len(boxes)}."
            for (example, boxes), count in zip(self._boxes.items(), counts, strict=False)
            if count > len(boxes)
        }

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        found = [
            f"{example} has no box, and was not learned. Box every thing in it, or label it {NONE}."
            for example in self.examples
            if example not in self._usable
        ]
        found += [
            f"{example} has {lost} of its boxes outside the task's area."
            for example, boxes in self._boxes.items()
            if (lost := len(example.regions) - len(boxes)) > 0
        ]
        if training := self._training:
            found += [
                f"In {example}, it misses {missed} of the boxed things and finds {false} with no box."
                for example, missed, false in zip(self._boxes, training.missed, training.false, strict=True)
                if missed or false
            ]
            issues = self.label_issues()
            found += [
                f"{example} may lack a box. {issues[example.id]}" for example in added if example.id in issues
            ]
        return found

    def describe(self) -> list[str]:
        if not self._training:
            return ["no thing has been boxed in an example yet"]
        low, high, (width, height) = self.settings.low or 0, self.settings.high, self._training.counter.size
        command = f"`partsight set JOB --task {self.name} low=N high=N`"
        return [
            f"counts {self._thing!r}, of about {width:.0f}×{height:.0f} px; "
            f"its images have {', '.join(str(len(boxes)) for boxes in self._boxes.values())}",
            *self._warnings(),
            f"passes: {_span(low, high)}" if self.settings.has_limits else f"nothing passes yet: {command}",
        ]

    def _warnings(self) -> Iterator[str]:
        assert self._training
        counter = self._training.counter
        if counter.zoom * np.sqrt(np.prod(counter.size)) < 0.6 * THING_SIZE:
            yield "the things are very small for the frame, so close ones may be missed: give it an area"
        if len({region.label for example in self._boxes for region in example.regions}) > 1:
            yield "its boxes have several names but are counted together; use a task for each kind of thing"
        if len(self._usable) > _MOST_EXAMPLES:
            yield f"only its newest {_MOST_EXAMPLES} examples are used"

    def _study(self, example: Example) -> tuple[np.ndarray, int]:
        """Return an example's (n, 4) boxes in the image that the task is given, and that image's area."""
        height, width = self.source.frame(example).pixels.shape[:2]
        boxes = []
        for marked in example.by_region() if example.regions else ():
            mask = self.source.region(marked)
            assert mask is not None
            x, y, *extent = cv2.boundingRect(mask)
            if not extent[0]:
                continue
            if marked.mask and not marked.regions[0].polygon:  # one mask may hold all the things
                blobs = cv2.connectedComponentsWithStats((mask > 0).view(np.uint8))[2]
                boxes += blobs[1:, :4].tolist()
            elif 2 * np.prod(extent) >= np.prod(size := marked.box[2:] if marked.box else extent):
                # A pose turns the box, which keeps its size.
                boxes.append([*np.subtract(extent, size) / 2 + (x, y), *size])
        return np.array(boxes, float).reshape(-1, 4), width * height

    def _train(self, zoom: float) -> Training:
        images = (
            self.source.frame(example).pixels
            for example in self.source.progress(list(self._boxes), "Learning")
        )
        return train(images, list(self._boxes.values()), zoom)

    def _verdict(self, count: int, fewest: int, most: int) -> tuple[Verdict, str | None, str]:
        settings = self.settings
        if not settings.has_limits:
            return "review", None, "it has not been told how many pass"
        if (label := settings.label_for(count)) != "good":
            return "fail", label, f"{label}: {count}, not {_span(settings.low or 0, settings.high)}"
        if {settings.label_for(fewest), settings.label_for(most)} != {"good"}:
            return "review", None, f"unsure of the count: {_span(fewest, most)}"
        return "pass", label, ""


def _span(low: int, high: int | None) -> str:
    return f"{low} or more" if high is None else str(low) if low == high else f"{low} to {high}"
