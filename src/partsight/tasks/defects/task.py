"""The verdict of a `defects` task, and what it says of its examples."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from partsight.learn.patches.fusion import LEAST_HELD_OUT
from partsight.learn.patches.limits import limit_for_false_rejects
from partsight.result import Heat, Region, TaskResult, Verdict
from partsight.sense.framing import NO_PART, Framing, Placement
from partsight.tasks.base import (
    ENOUGH_GOOD,
    TEST_CARD,
    Advice,
    Example,
    ExampleSource,
    FormField,
    Frame,
    Task,
)
from partsight.tasks.defects.extraction import FeatureExtractor
from partsight.tasks.defects.model import LEAST_GOOD, AnomalyModel
from partsight.tasks.defects.regions import find_regions
from partsight.tasks.defects.scale import fit_extractor
from partsight.tasks.defects.scoring import DIGITS, Detector
from partsight.tasks.defects.settings import DefectsSettings
from partsight.tasks.defects.training import first_goods, learn
from partsight.tasks.defects.views import Viewer
from partsight.tasks.display import Mark
from partsight.tasks.forms import PERCENT, speed_field
from partsight.tasks.incremental import Checkpoint
from partsight.tasks.labels import UNKNOWN, is_good, look_up


class DefectsTask(Task):
    """Anomaly detection: it learns good parts, and any defects that it is shown."""

    Settings = DefectsSettings
    default_name = "surface"
    columns = ("verdict", "label", "score", "limit", "regions")
    settings: DefectsSettings

    def __init__(
        self,
        name: str,
        settings: DefectsSettings,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: "DefectsTask | None" = None,
    ) -> None:
        super().__init__(name, settings, examples, source)
        self._checkpoint: Checkpoint[AnomalyModel] | None = None
        self.good_parts = 0  # distinct ones
        if goods := first_goods(examples):
            defects = [example for example in examples if not is_good(example.label)]
            self.extractor, self.smallest_defect = fit_extractor(settings, goods, defects, source)
            self._checkpoint = learn(
                self.extractor, examples, source, previous._checkpoint if previous else None
            )
            self.anchor = goods[0] if self.extractor.viewer.turning_boxes else None
            self.detector = Detector(self._checkpoint.state, settings)
            self.held_out_defect_scores = self.detector.bad_scores
            self.good_parts, self.held_out_scores = (
                self._checkpoint.state.shots.parts,
                self.detector.good_scores,
            )
        self.ready = self.good_parts >= LEAST_GOOD

    @property
    def model(self) -> AnomalyModel | None:
        return self._checkpoint.state if self._checkpoint else None

    def inspect(self, frame: Frame) -> TaskResult:
        if not self.model:
            return TaskResult(self.name, "defects", "review", self.lacking(), score=0.0, limit=1.0)
        detector, limit = self.detector, self.detector.limit
        features = frame.shared(self.extractor.key, partial(self.extractor.extract, frame.pixels))
        evidence, placement = detector.scorers.measure(features), features.placement
        maps = detector.score_maps(evidence)
        regions = find_regions(
            maps, limit, features, evidence, detector.scorers.discriminants, frame.pixels.shape
        )
        score = detector.score(evidence.values)
        verdict, reason = self._verdict(placement.problem, regions, is_within_limit=score <= limit)
        label = regions[0].label if regions else "good" if verdict == "pass" else None
        return TaskResult(
            self.name,
            "defects",
            verdict,
            reason,
            label,
            score=score,
            limit=limit,
            bin=look_up(self.settings.bins, label) if label and verdict != "review" else None,
            regions=regions,
            scorer=detector.strongest(evidence.values),
            heat=tuple(
                Heat((block - 1) / (limit - 1), placement.to_image @ to_view)
                for scores in maps
                for block, to_view in zip(scores.values, scores.to_view, strict=True)
            ),
            unfit=bool(placement.problem),
        )

    @classmethod
    def marks(cls, result: TaskResult) -> Iterator[Mark]:
        for mark, region in zip(super().marks(result), result.regions, strict=True):
            yield Mark(mark.strokes, f"{region.label} {region.score:.2f}", "fail")

    @classmethod
    def limit_ratio(cls, result: TaskResult) -> float:
        if result.score is None or not result.limit or result.limit <= 1:
            return 0.0
        return (result.score - 1) / (result.limit - 1)

    def placement(self, pixels: np.ndarray) -> Placement:
        return self.extractor.viewer.view(pixels).placement if self.model else super().placement(pixels)

    def limit_at(self, false_rejects: float | None = None) -> float:
        if false_rejects is None:
            return self.detector.limit
        scores = self.held_out_scores, self.held_out_defect_scores
        return round(float(limit_for_false_rejects(*scores, false_rejects)), DIGITS)

    def form(self) -> list[FormField]:
        settings = self.settings
        rate = None if settings.limit or settings.escapes else settings.false_rejects
        hint = "The share of good parts that may be stopped. A lower one lets fainter defects through."
        return [
            FormField("false_rejects", "False reject rate, in %", rate, hint=hint, notation=PERCENT),
            FormField("smallest_defect", "Smallest defect to find, in pixels", settings.smallest_defect),
            speed_field(settings),
        ]

    def advice(self) -> Iterator[Advice]:
        if not self.ready:
            missing = _more_good(LEAST_GOOD - self.good_parts)
            yield Advice("missing", f"show it at least {missing}, each a different one.")
            return
        if lacking := self.lacking():
            yield Advice("missing", f"{lacking}.")
        for line in self.proof()[: 1 + bool(len(self.detector.bad_scores))]:
            yield Advice("proven", f"{line}.")
        groups = self.model.shots.groups if self.model else ()
        if twins := len(groups) - len(set(groups)):
            yield Advice("advice", f"it takes {twins} of its good images for a second shot of a part.")
        if (missing_parts := ENOUGH_GOOD - self.good_parts) > 0:
            yield Advice("advice", f"show it {_more_good(missing_parts)}, to catch fainter defects.")
        if not (defects := Counter(example.label for example in self.examples if not is_good(example.label))):
            yield Advice("advice", "it has never met a defect. Show it one.")
        elif once := [label for label, count in defects.items() if count == 1]:
            yield Advice("advice", f"show it another {' and another '.join(once[:3])}.")
        if not self.settings.smallest_defect:
            yield Advice("advice", f"defects under about {self.smallest_defect:.0f} px can be missed.")

    def label_issues(self) -> dict[int, str]:
        if not self.ready:
            return {}
        found, passing = {}, set(self.detector.passing_defects())
        for example in self.examples:
            if example.image in passing and example.answer in (None, "good"):
                found[example.id] = "It looks like the good examples."
            elif example.corrects and is_good(example.label):
                found[example.id] = "The job rejected it, until it was taught as good."
            elif example.image in self.unconfirmed():
                found[example.id] = "It is unlike the other good examples."
        return found

    def lacking(self) -> str:
        """Return what has to be taught before any part can pass, or an empty string."""
        if (good := LEAST_GOOD - self.good_parts) > 0:
            return f"teach {good} more distinct good image{'s' * (good > 1)}"
        if self.settings.escapes and (bad := LEAST_HELD_OUT - len(self.detector.bad_scores)) > 0:
            return f"teach {bad} more bad image{'s' * (bad > 1)}, to set the limit by escapes"
        return ""

    def warm_up(self) -> None:
        if self.model:
            plain = self.settings.model_copy(update={"smallest_defect": None, "attention": 0})
            extractor = FeatureExtractor(plain, Viewer(Framing()), self.extractor.attention)
            self.detector.scorers.measure(extractor.extract(TEST_CARD))

    def chosen_settings(self) -> dict[str, Any]:
        return {"framing": "on" if self.extractor.viewer.framing.window else "off"} if self.model else {}

    def tried_on(self, example: Example) -> Example:
        rejected = self._rejects(example)
        corrects = is_good(example.label) and (rejected or example.image in self.unconfirmed())
        return replace(example, tried=True, answer=UNKNOWN if rejected else "good", corrects=corrects)

    def as_one_lesson(self, tried: list[Example]) -> list[Example]:
        # A few rejects in a folder of good parts are not corrections: nobody has looked at them as such.
        goods = [example for example in tried if is_good(example.label)]
        is_meant = 2 * sum(example.corrects for example in goods) >= len(goods)
        return tried if is_meant else [replace(example, corrects=False) for example in tried]

    def unconfirmed(self) -> set[str]:
        return self.detector.outliers if self.ready else set()

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        if not self.model:
            return []
        by_image = {example.image: example for example in self.examples}
        found = [f"{by_image[image]} was not learned: {why}." for image, why in self.model.unusable]
        if not self.ready:
            return found
        found += [
            f"{example} is far from the other good examples, so a part like it is still rejected. "
            "If it is good, teach it again by itself; if not, relabel or forget it."
            for example in self.examples
            if example.image in self.detector.outliers and not example.self_taught
        ]
        found += [
            f"A part like {by_image[image]} would still pass: it looks like the good examples. "
            "Check both labels, mark the defect, or set the size of the smallest defect."
            for image in self.detector.passing_defects()
        ]
        return found + [
            f"A part like {example} would still be rejected. Teach more good parts like it."
            for example in added
            if example.corrects and self._rejects(example)
        ]

    def worth_learning(self, result: TaskResult) -> bool:
        usual, high = np.quantile(self.held_out_scores, [0.5, 0.95])
        return result.verdict == "pass" and usual < (result.score or 0) <= high

    def describe(self) -> list[str]:
        if not self.model:
            return [self.lacking()]
        settings, extractor = self.settings, self.extractor
        lines = [f"features: {settings.feature_names}"]
        lines += [extractor.viewer.framing.describe()] if settings.framing != "off" else []
        if self.anchor:
            lines.append(f"ignore boxes are as on {self.anchor}, and turn with the part")
        if extractor.attention:
            lines.append(f"salient spots of {extractor.attention.spot_side} px get a second look")
        if lacking := self.lacking():
            return [*lines, f"every verdict is review for now: {lacking}"]
        weights = zip(self.detector.names, self.detector.fusion.weights, strict=True)
        lines += [
            f"scorer weights: {', '.join(f'{name} {weight:.0%}' for name, weight in weights if weight)}"
        ]
        lines += [f"limit {self.detector.limit:.2f}, {self._purpose()}", *self.proof()]
        if not settings.smallest_defect and self.smallest_defect > 18:
            lines.append(
                f"defects under about {self.smallest_defect:.0f} px can be missed; see smallest_defect"
            )
        return lines

    def proof(self) -> list[str]:
        """Return what the examples prove, each judged as if it had never been taught."""
        good, bad, limit = self.held_out_scores, self.detector.bad_scores, self.detector.limit
        passed = (
            f"{(good <= limit).sum()} of {len(good)} good parts pass when each is left out of the teaching"
        )
        if not len(bad):
            return [passed, "nothing is known of escapes until bad parts have been taught"]
        return [passed, f"{(bad > limit).sum()} of {len(bad)} bad parts are caught when each is left out"]

    def _purpose(self) -> str:
        settings = self.settings
        if settings.limit:
            return "as set by hand"
        if settings.escapes:
            return f"for {100 * settings.escapes:g}% escapes"
        return f"for {100 * settings.false_rejects:g}% false rejects"

    def _rejects(self, example: Example) -> bool:
        features = self.extractor.of_example(example, self.source)
        score = self.detector.score(self.detector.scorers.measure(features).values)
        return bool(features.placement.problem) or score > self.detector.limit

    def _verdict(self, problem: str, regions: Sequence[Region], is_within_limit: bool) -> tuple[Verdict, str]:
        if lacking := self.lacking():
            return "review", lacking
        if problem:
            return "fail" if problem == NO_PART else "review", problem
        if regions:
            return "fail", regions[0].label
        return ("pass", "") if is_within_limit else ("review", "the image gave no usable score")


def _more_good(parts: int) -> str:
    return f"{parts} more good part{'s' * (parts > 1)}"
