"""The verdict of a `defects` task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from partsight.result import Heat, Region, TaskResult, Verdict
from partsight.sense.framing import NO_PART, Framing
from partsight.sense.likeness import contrast
from partsight.sense.resampling import corners, enclosing_box, transform
from partsight.tasks.base import TEST_CARD, Example, Frame, Library, Task
from partsight.tasks.defects.judge import UNKNOWN, Judge, Scores
from partsight.tasks.defects.knowledge import LEAST_GOOD, Knowledge
from partsight.tasks.defects.layout import CELLS_PER_DEFECT
from partsight.tasks.defects.reading import Reader, Reading, Shake
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.defects.teaching import CHECKED_SHAKE, learn
from partsight.tasks.growth import Grown
from partsight.tasks.labels import is_good, look_up

_MOST_REGIONS = 50
_BLANK = 0.3  # of the least contrast among the good examples


class DefectsTask(Task):
    Settings = DefectsSettings
    default_name = "surface"
    settings: DefectsSettings
    _grown: Grown[Knowledge] | None

    def __init__(
        self,
        name: str,
        settings: DefectsSettings,
        examples: Sequence[Example],
        library: Library,
        previous: "DefectsTask | None" = None,
    ) -> None:
        super().__init__(name, settings, examples, library)
        self._grown = learn(settings, examples, library, previous._grown if previous else None)
        self.missing = LEAST_GOOD  # distinct good images, before it gives verdicts
        if self._grown:
            known = self._known = self._grown.state
            self.reader = Reader(settings, known.basis.framing, known.basis.saliency)
            self.judge = Judge(known, settings.false_rejects)
            self.missing = max(0, LEAST_GOOD - known.shots.parts)
            self.ready, self.held_out_scores = not self.missing, self.judge.held_out_scores

    @property
    def knowledge(self) -> Knowledge | None:
        return self._grown.state if self._grown else None

    def inspect(self, frame: Frame) -> TaskResult:
        if not self._grown:
            return TaskResult(self.name, "defects", "review", self._teach_more(), score=0.0, limit=1.0)
        reading = frame.shared(self.reader.key, partial(self.reader.read, frame.pixels))
        scores, limit = self.judge.score(reading), self.judge.limit
        blocks = [(rows, reading.placement.to_image @ to_view) for rows, to_view in reading.layout.blocks()]
        found = [each for block in blocks for each in self._regions(scores, *block, frame.pixels.shape)]
        regions = _without_repeats(found) if len(blocks) > 1 else tuple(found)
        unfit = self._unfit(reading)
        verdict, reason = self._verdict(unfit, regions)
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
            heat=tuple(Heat((scores.cells[rows] - 1) / (limit - 1), to_image) for rows, to_image in blocks),
            unfit=bool(unfit),
        )

    def warm_up(self) -> None:
        if self._grown:
            plain = self.settings.model_copy(update={"ignore": (), "smallest_defect": None})
            self.judge.score(Reader(plain, Framing()).read(TEST_CARD))
            if self.reader.saliency:
                from partsight.learn.saliency import Saliency

                Saliency.from_arrays(self.reader.saliency).map(TEST_CARD[..., 0])

    def tried_on(self, example: Example) -> Example:
        rejected = self._rejects(example)
        # Defects are always learned with shaken copies; only good parts need to be marked for it.
        corrects = rejected and is_good(example.label)
        return replace(example, tried=True, answer=UNKNOWN if rejected else "good", corrects=corrects)

    def conflicts(self, suspects: Sequence[Example]) -> list[str]:
        if not self._grown:
            return []
        by_image = {each.image: each for each in self.examples}
        found = [f"{by_image[image]} was not learned: {why}." for image, why in self._known.unusable]
        if self.missing:
            return found
        for image in self.judge.unconfirmed():
            if not all(self._rejects(by_image[image], shake) for shake in (None, CHECKED_SHAKE)):
                found.append(
                    f"A part like {by_image[image]} would still pass: it looks like the good examples. "
                    "Check both labels, mark the defect with a mask or box, or set smallest_defect."
                )
        for example in suspects:
            if example.corrects and self._rejects(example, CHECKED_SHAKE):
                found.append(f"A part like {example} would still be rejected. Teach more good parts like it.")
        return found

    def worth_learning(self, result: TaskResult) -> bool:
        usual, high = np.quantile(self.held_out_scores, [0.5, 0.95])
        return result.verdict == "pass" and usual < (result.score or 0) <= high

    def describe(self) -> list[str]:
        if not self._grown:
            return [self._teach_more()]
        basis, settings = self._known.basis, self.settings
        lines = [f"features: {settings.feature_names}"]
        lines += [basis.framing.describe()] if settings.framing != "off" else []
        if self.missing:
            lines.append(f"every verdict is review for now: {self._teach_more()}")
        else:
            lines.append(
                f"limit {self.judge.limit:.2f}, for {100 * settings.false_rejects:g}% false rejects, "
                f"from {len(self._known.held_out)} held-out good parts"
            )
        if not settings.smallest_defect and basis.cell_size > 30:
            smallest = CELLS_PER_DEFECT * basis.cell_size
            lines.append(f"defects under about {smallest:.0f} px can be missed; see smallest_defect")
        return lines

    def _rejects(self, example: Example, shake: Shake | None = None) -> bool:
        reading = self.reader.read_example(example, self.library, shake)
        return bool(self._unfit(reading) or self.judge.score(reading).cells.max() > self.judge.limit)

    def _teach_more(self) -> str:
        return f"teach {self.missing} more distinct good image{'s' * (self.missing > 1)}"

    def _unfit(self, reading: Reading) -> str:
        blank = contrast(reading.grain) < _BLANK * self._known.least_contrast
        return reading.problem or ("the image is blank, dark or blurred" if blank else "")

    def _verdict(self, unfit: str, regions: Sequence[Region]) -> tuple[Verdict, str]:
        if self.missing:
            return "review", self._teach_more()
        if unfit:
            return "fail" if unfit == NO_PART else "review", unfit
        return ("fail", regions[0].label) if regions else ("pass", "")

    def _regions(
        self, scores: Scores, rows: slice, to_image: np.ndarray, shape: tuple[int, ...]
    ) -> Iterator[Region]:
        cells = scores.cells[rows]
        if not (over := cells > self.judge.limit).any():
            return
        count, blobs = cv2.connectedComponents(over.view(np.uint8))
        peaks = np.zeros(count)
        np.maximum.at(peaks, blobs[over].astype(int), cells[over])
        for blob in np.argsort(-peaks, kind="stable")[: min(count - 1, _MOST_REGIONS)]:
            # A strong defect lifts its surroundings over the limit too; its box leaves out the faint skirt.
            ys, xs = np.nonzero((blobs == blob) & (cells >= 1 + (peaks[blob] - 1) / 4))
            outline = np.column_stack([xs, ys])[:, None] + corners((0, 0, 1, 1))
            box = enclosing_box(transform(to_image, outline.reshape(-1, 2)), shape)
            label = self.judge.name(scores, (ys + rows.start) * cells.shape[1] + xs)
            yield Region(label, box, float(peaks[blob]))


def _without_repeats(regions: list[Region]) -> tuple[Region, ...]:
    """Attended fields overlap, so one flaw may show in several."""
    boxes, scores = [each.box for each in regions], [each.score for each in regions]
    return tuple(regions[index] for index in cv2.dnn.NMSBoxes(boxes, scores, 0, 0))
