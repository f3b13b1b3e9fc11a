"""The verdict of a `defects` task."""

from collections.abc import Sequence

import cv2
import numpy as np

from partsight.result import Heat, Region, TaskResult, Verdict
from partsight.sense.framing import NO_PART, Framing
from partsight.sense.likeness import contrast
from partsight.sense.resampling import corners, enclosing_box, stretch, transform
from partsight.tasks.base import TEST_CARD, Example, Library
from partsight.tasks.defects.judge import Judge, Scores
from partsight.tasks.defects.knowledge import Knowledge
from partsight.tasks.defects.reading import Reader, Reading
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.defects.teaching import CHECKED_SHAKE, LEAST_GOOD, learn
from partsight.tasks.growth import Grown
from partsight.tasks.labels import is_good, look_up

_MOST_REGIONS = 50
_BLANK = 0.3  # of the least contrast among the good examples


class DefectsTask:
    Settings = DefectsSettings

    def __init__(
        self,
        name: str,
        settings: DefectsSettings,
        examples: Sequence[Example],
        library: Library,
        previous: "DefectsTask | None" = None,
    ) -> None:
        self.name, self.settings, self.examples = name, settings, tuple(examples)
        self._grown: Grown[Knowledge] | None = learn(
            settings, examples, library, previous._grown if previous else None
        )
        self._missing = LEAST_GOOD
        if self._grown:
            self._known = self._grown.state
            self._reader = Reader(settings, self._known.basis.framing)
            self.judge = Judge(self._known, settings.false_rejects)
            self._missing = max(0, LEAST_GOOD - self._known.groups)

    def inspect(self, pixels: np.ndarray) -> TaskResult:
        if not self._grown:
            return TaskResult(self.name, "defects", "review", self._teach_more(), score=0.0, limit=1.0)
        reading, placement = self._reader.read(pixels)
        scores, limit = self.judge.score(reading), self.judge.limit
        to_image = placement.to_image @ stretch(reading.shape, placement.size[::-1])
        regions = self._regions(scores, to_image, pixels.shape)
        verdict, reason = self._verdict(reading, regions)
        label = regions[0].label if regions else "good" if verdict == "pass" else None
        return TaskResult(
            self.name,
            "defects",
            verdict,
            reason,
            label,
            score=float(scores.cells.max()),
            limit=limit,
            bin=look_up(self.settings.bins, label) if label and verdict != "review" else None,
            regions=regions,
            heat=Heat((scores.cells - 1) / (limit - 1), to_image),
        )

    def warm_up(self) -> None:
        if self._grown:
            self.judge.score(
                Reader(self.settings.model_copy(update={"ignore": ()}), Framing()).read(TEST_CARD)[0]
            )

    def is_wrong_about(self, example: Example, library: Library) -> bool:
        # Defects are always learned with shaken copies; only good parts need telling apart.
        return is_good(example.label) and not self._missing and self._rejects(example, library)

    def conflicts(self, fresh: Sequence[Example], library: Library) -> list[str]:
        if not self._grown:
            return []
        by_image = {each.image: each for each in self.examples}
        found = [f"{by_image[image]} was not learned: {why}." for image, why in self._known.unusable]
        if self._missing:
            return found
        for image in self.judge.unconfirmed():
            if not self._rejects(by_image[image], library, shaken=True):
                found.append(
                    f"A part like {by_image[image]} would still pass: it looks like the good examples. "
                    "Check both labels, mark the defect with a mask or box, or set smallest_defect."
                )
        for example in fresh:
            if example.corrects and self._rejects(example, library, shaken=True):
                found.append(f"A part like {example} would still be rejected. Teach more good parts like it.")
        return found

    def describe(self) -> list[str]:
        if not self._grown:
            return [self._teach_more()]
        basis, settings = self._known.basis, self.settings
        lines = [f"features: {settings.feature_names}", basis.framing.describe()]
        if self._missing:
            lines.append(f"every verdict is review for now: {self._teach_more()}")
        else:
            lines.append(
                f"limit {self.judge.limit:.2f}, for {settings.false_rejects:.1%} false rejects, "
                f"from {len(self._known.held_out)} held-out good parts"
            )
        if not settings.smallest_defect and basis.cell_size > 30:
            lines.append(
                f"defects under about {0.6 * basis.cell_size:.0f} px can be missed; see smallest_defect"
            )
        return lines

    def _rejects(self, example: Example, library: Library, shaken: bool = False) -> bool:
        reading = self._reader.read_example(example, library, CHECKED_SHAKE if shaken else None)
        return bool(self.judge.score(reading).cells.max() > self.judge.limit)

    def _teach_more(self) -> str:
        return f"teach {self._missing} more distinct good image{'s' * (self._missing > 1)}"

    def _verdict(self, reading: Reading, regions: Sequence[Region]) -> tuple[Verdict, str]:
        if self._missing:
            return "review", self._teach_more()
        if reading.problem:
            return "fail" if reading.problem == NO_PART else "review", reading.problem
        if contrast(reading.grain) < _BLANK * self._known.least_contrast:
            return "fail", "the image is blank, dark or blurred"
        return ("fail", regions[0].label) if regions else ("pass", "")

    def _regions(self, scores: Scores, to_image: np.ndarray, shape: tuple[int, ...]) -> tuple[Region, ...]:
        over = scores.cells > self.judge.limit
        if not over.any():
            return ()
        count, blobs = cv2.connectedComponents(over.view(np.uint8))
        peaks = np.zeros(count)
        np.maximum.at(peaks, blobs[over].astype(int), scores.cells[over])
        regions = []
        for blob in np.argsort(-peaks, kind="stable")[: min(count - 1, _MOST_REGIONS)]:
            # A strong defect lifts its surroundings over the limit too; its box is at half its height.
            inside = (blobs == blob) & (scores.cells >= (1 + peaks[blob]) / 2)
            rows, columns = np.nonzero(inside)
            outline = np.column_stack([columns, rows])[:, None] + corners((0, 0, 1, 1))
            box = enclosing_box(transform(to_image, outline.reshape(-1, 2)), shape)
            regions.append(Region(self.judge.name(scores, inside), box, float(peaks[blob])))
        return tuple(regions)
