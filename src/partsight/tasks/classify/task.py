"""The verdict of a `classify` task."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partsight.result import TaskResult, Verdict
from partsight.sense.framing import Placement
from partsight.sense.pose import wrap_angle
from partsight.tasks.base import Advice, Example, ExampleSource, FormField, Frame, Task
from partsight.tasks.classify.classifier import Classifier, Prediction, TrainingSet
from partsight.tasks.classify.framing import FramingTrial, refuses, try_framings
from partsight.tasks.classify.learners import LEARNERS
from partsight.tasks.classify.settings import ClassifySettings
from partsight.tasks.display import pose_summary
from partsight.tasks.forms import speed_field
from partsight.tasks.labels import look_up, split_angle, superclass
from partsight.tasks.sightings import framing_key

_NOTHING_PASSES = "no type has been set to pass yet"
_SURE = 0.98
_ENOUGH_OF_A_TYPE = 5


class ClassifyTask(Task):
    """Names the type of a part, and sends what is unsure or novel to review."""

    Settings = ClassifySettings
    default_name = "type"
    columns = ("verdict", "label", "confidence", "angle")
    settings: ClassifySettings
    _framings: dict[str, FramingTrial]
    _training: TrainingSet
    _classifier: Classifier | None

    def __init__(
        self,
        name: str,
        settings: ClassifySettings,
        examples: Sequence[Example],
        source: ExampleSource,
        previous: "ClassifyTask | None" = None,
    ) -> None:
        super().__init__(name, settings, examples, source)
        self.labels = tuple(dict.fromkeys(example.label for example in examples))
        self._passing = [settings.passes(label) for label in self.labels]
        self._anything_passes = any(self._passing) or bool(settings.zones)
        self._angles = [split_angle(label) for label in self.labels]
        if has_angles := any(angle is not None for _, angle in self._angles):
            settings = settings.for_angles()
        # Turning every part upright would take away the very thing that labels with angles tell apart.
        mode, earlier = "off" if settings.field else settings.framing, previous._framings if previous else {}
        self._framings = try_framings(self.examples, mode, not has_angles, source, earlier)
        *_, chosen = self._framings.values()
        self._training = TrainingSet(
            settings, self.examples, self.labels, chosen.framing, source, chosen.refused
        )
        self._kinds, self._view_key = self._training.kinds, framing_key(self._training.framing)
        is_same_learner = previous and previous.settings.learner_name == settings.learner_name
        before = previous._classifier if previous and is_same_learner else None
        self._classifier = None
        if examples:
            learner = LEARNERS[settings.learner_name].load()
            self._classifier = learner(self._training, before)
            self.ready, self.held_out_scores = not settings.field, self._classifier.held_out_novelty

    @property
    def held_out_labels(self) -> Mapping[str, str]:
        """By an example's key, the label that it gets when it is left out, if the learner can tell."""
        return self._classifier.held_out_labels if self._classifier else {}

    def inspect(self, frame: Frame) -> TaskResult:
        if not self._classifier:
            return TaskResult(self.name, "classify", "review", "it has no examples yet")
        if self.settings.field:
            from partsight.tasks.classify.zones import map_zones

            mapped = map_zones(self.name, self._training, self._classifier, frame)
            return (
                mapped if self._anything_passes else replace(mapped, verdict="review", reason=_NOTHING_PASSES)
            )
        placement, view = frame.shared(self._view_key, lambda: self._framed(frame))
        prediction = self._classifier.predict(view)
        best, confidence = self._best(prediction)
        verdict, reason = self._verdict(placement.problem, prediction, best, confidence)
        return TaskResult(
            self.name,
            "classify",
            verdict,
            reason,
            self.labels[best],
            score=round(prediction.novelty, 3),
            limit=1.0,
            confidence=round(confidence, 4),
            bin=None if verdict == "review" else look_up(self.settings.bins, self.labels[best]),
            angle=self._angle(prediction, best),
            unfit=bool(placement.problem),
        )

    @classmethod
    def summary(cls, result: TaskResult) -> str:
        if result.pose:
            return pose_summary(result)
        if result.confidence is None:
            return super().summary(result)
        angle = "" if result.angle is None else f", {result.angle:.0f}°"
        return f"{result.label} {result.confidence:.0%}{angle}"

    @classmethod
    def cell(cls, result: TaskResult, column: str) -> object:
        return result.pose.angle if result.pose and column == "angle" else super().cell(result, column)

    def form(self) -> list[FormField]:
        passing = [label for label in self.labels if self.settings.passes(label)]
        choices = [(f"{label} passes", label) for label in self.labels]
        ticks = [FormField("passing", "Types that pass", passing, "ticks", choices)] if choices else []
        return [*ticks, speed_field(self.settings)]

    def advice(self) -> Iterator[Advice]:
        counts, guesses = Counter(example.label for example in self.examples), self.held_out_labels
        if not counts:
            yield Advice("missing", "capture parts of one type, name it and teach them.")
            return
        if not any(self._passing):
            yield Advice("missing", "no type passes yet. Say which do, in the task's settings.")
        if len(counts) == 1:
            yield Advice("advice", "it knows one type only. Show it those that could be mixed in.")
        elif tried := [example for example in self.examples if example.key in guesses]:
            right = sum(guesses[example.key] == example.label for example in tried)
            yield Advice("proven", f"{right} of {len(tried)} parts are named rightly when each is left out.")
        if few := [label for label, count in counts.items() if count < _ENOUGH_OF_A_TYPE]:
            yield Advice(
                "advice", f"show it more of {', '.join(few[:3])}: {_ENOUGH_OF_A_TYPE} of each or more."
            )

    def label_issues(self) -> dict[int, str]:
        return {
            example.id: f"It looks like “{guess}”."
            for example in self.examples
            if (guess := self.held_out_labels.get(example.key) or example.answer)
            and superclass(guess) != superclass(example.label)
        }

    def chosen_settings(self) -> dict[str, Any]:
        return {"framing": "on" if self._training.framing.window else "off"}

    def tried_on(self, example: Example) -> Example:
        assert self._classifier
        prediction = self._classifier.predict_example(example)
        best, confidence = self._best(prediction)
        is_refused = refuses(self._training.framing, example, self.source)
        answer = None if is_refused or self._doubt(prediction, best, confidence) else self.labels[best]
        return replace(example, tried=True, answer=answer, corrects=self.labels[best] != example.label)

    def conflicts(self, added: Sequence[Example]) -> list[str]:
        if not self._classifier or self.settings.field:
            return []
        found = []
        for example in added:
            best = int(self._classifier.predict_example(example).confidences.argmax())
            if self._kinds[best] != self._kinds[self.labels.index(example.label)]:
                found.append(
                    f"{example} is taught as {example.label!r} but looks like {self.labels[best]!r}."
                )
        return found

    def worth_learning(self, result: TaskResult) -> bool:
        if result.verdict == "review" or len(self.held_out_scores) < 4:
            return False
        usual, high = np.quantile(self.held_out_scores, [0.5, 0.95])
        return (result.confidence or 0) >= _SURE and usual < (result.score or 0) <= high

    def describe(self) -> list[str]:
        if not self._classifier:
            return ["it has no examples yet"]
        settings, refused = self.settings, len(self._training.refused)
        passing = ", ".join(
            dict.fromkeys(
                superclass(label) if settings.passes(superclass(label)) else label
                for label in self.labels
                if settings.passes(label)
            )
        )
        if settings.zones:
            passes = f"passes: the zones {', '.join(settings.zones)}, either way round"
        else:
            passes = (
                "every label passes"
                if all(self._passing)
                else f"passes: {passing}"
                if passing
                else f"{_NOTHING_PASSES}: add --pass LABEL or --pass all to `partsight teach`"
            )
        known = {*self.labels, *map(superclass, self.labels)}
        named = [
            *settings.bins,
            *settings.zones,
            *(() if settings.passing == "all" else settings.passing or ()),
        ]
        return [
            self._classifier.describe(),
            *([self._training.framing.describe()] if self._training.framing.window else []),
            *([f"framing would send {refused} of its examples to review"] if refused else []),
            passes,
            *(
                f"{label!r} is named in the settings but has no examples"
                for label in named
                if label not in known
            ),
        ]

    def _framed(self, frame: Frame) -> tuple[Placement, Frame]:
        placement = self._training.framing.place(frame.pixels)
        view = placement.crop(frame.pixels)
        return placement, Frame(view)

    def _best(self, prediction: Prediction) -> tuple[int, float]:
        best = int(prediction.confidences.argmax())
        return best, float(prediction.confidences[self._kinds == self._kinds[best]].sum())

    def _doubt(self, prediction: Prediction, best: int, confidence: float) -> str:
        if not prediction.novelty <= 1:
            return "unlike anything it was taught"
        if confidence >= self.settings.least_confidence:
            return ""
        others = np.where(self._kinds == self._kinds[best], -1, prediction.confidences)
        return f"unsure whether {self.labels[best]} or {self.labels[int(others.argmax())]}"

    def _verdict(
        self, problem: str, prediction: Prediction, best: int, confidence: float
    ) -> tuple[Verdict, str]:
        if not self._anything_passes:
            return "review", _NOTHING_PASSES
        if doubt := problem or self._doubt(prediction, best, confidence):
            return "review", doubt
        return ("pass", "") if self._passing[best] else ("fail", self.labels[best])

    def _angle(self, prediction: Prediction, best: int) -> float | None:
        """Return the learner's own estimate, or else the mean of the nearby bands by their confidence."""
        (family, nearest), period = self._angles[best], self.settings.period
        if nearest is None or prediction.angle is not None:
            return None if prediction.angle is None else round(prediction.angle, 2) % period
        offsets = np.array(
            [
                np.inf if kin != family or angle is None else wrap_angle(angle - nearest, period)
                for kin, angle in self._angles
            ]
        )
        near = np.abs(offsets) <= period / 4
        return (
            round(nearest + float(np.average(offsets[near], weights=prediction.confidences[near] ** 0.5)), 2)
            % period
        )
