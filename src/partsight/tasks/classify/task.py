"""The verdict of a `classify` task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partsight.result import TaskResult, Verdict
from partsight.sense.framing import Framing
from partsight.tasks.base import TEST_CARD, Example, Library, digest
from partsight.tasks.classify.classifier import Classifier, Course, Opinion
from partsight.tasks.classify.ridge import RidgeClassifier
from partsight.tasks.classify.settings import ClassifySettings
from partsight.tasks.labels import look_up, superclass
from partsight.tasks.sightings import framing_for

_FRAMING_SAMPLE = 3  # examples of each label
_NOTHING_PASSES = "no label passes yet: add --pass LABEL or --pass all to `partsight teach`"


class ClassifyTask:
    Settings = ClassifySettings

    def __init__(
        self,
        name: str,
        settings: ClassifySettings,
        examples: Sequence[Example],
        library: Library,
        previous: "ClassifyTask | None" = None,
    ) -> None:
        self.name, self.settings, self.examples = name, settings, tuple(examples)
        self.labels = tuple(dict.fromkeys(each.label for each in examples))
        self._passing = np.array([settings.passes(label) for label in self.labels], bool)
        # Subclasses that share a verdict are not rivals.
        kinds = [(superclass(label), settings.passes(label)) for label in self.labels]
        self._kinds = np.array([kinds.index(kind) for kind in kinds], int)
        sample = _first_of_each_label(examples)
        self._framing_key: str = digest(settings.framing, library.key, *(each.key for each in sample))
        if previous and previous._framing_key == self._framing_key:
            self._framing: Framing = previous._framing
        else:
            self._framing = framing_for(sample, [each.label for each in sample], settings.framing, library)
        self._course = Course(self.examples, self.labels, settings.feature_names, self._framing, library)
        before = previous._classifier if previous else None
        self._classifier: Classifier | None = _learner(settings)(self._course, before) if examples else None

    def inspect(self, pixels: np.ndarray) -> TaskResult:
        if not self._classifier:
            return TaskResult(self.name, "classify", "review", "it has no examples yet")
        placement = self._framing.place(pixels)
        opinion = self._classifier.opinion(placement.crop(pixels))
        best = int(opinion.confidences.argmax())
        confidence = float(opinion.confidences[self._kinds == self._kinds[best]].sum())
        verdict, reason = self._verdict(placement.problem, opinion, best, confidence)
        return TaskResult(
            self.name,
            "classify",
            verdict,
            reason,
            self.labels[best],
            score=round(opinion.strangeness, 3),
            limit=1.0,
            confidence=round(confidence, 4),
            bin=None if verdict == "review" else look_up(self.settings.bins, self.labels[best]),
        )

    def warm_up(self) -> None:
        self.inspect(TEST_CARD)

    def is_wrong_about(self, example: Example, library: Library) -> bool:
        return self._classifier is not None and self._label_of(example, library) != example.label

    def conflicts(self, fresh: Sequence[Example], library: Library) -> list[str]:
        named = [(each, self._label_of(each, library)) for each in fresh]
        return [
            f"{example} was taught as {example.label!r} but still looks like {label!r}. Check both labels."
            for example, label in named
            if superclass(label) != superclass(example.label)
        ]

    def describe(self) -> list[str]:
        if not self._classifier:
            return ["it has no examples yet"]
        passing = ", ".join(label for label in self.labels if self.settings.passes(label))
        known = {*self.labels, *map(superclass, self.labels)}
        named = [*self.settings.bins, *(() if self.settings.passing == "all" else self.settings.passing)]
        return [
            f"features: {self.settings.feature_names}; {self._classifier.describe()}",
            self._framing.describe(),
            "every label passes"
            if self._passing.all()
            else f"passes: {passing}"
            if passing
            else _NOTHING_PASSES,
            *(
                f"{label!r} is named in the settings but has no examples"
                for label in named
                if label not in known
            ),
        ]

    def _label_of(self, example: Example, library: Library) -> str:
        assert self._classifier
        opinion = self._classifier.opinion_of(example, replace(self._course, library=library))
        return self.labels[int(opinion.confidences.argmax())]

    def _verdict(self, problem: str, opinion: Opinion, best: int, confidence: float) -> tuple[Verdict, str]:
        label = self.labels[best]
        if not self._passing.any():
            return "review", _NOTHING_PASSES
        if problem:
            return "review", problem
        if not opinion.strangeness <= 1:
            return "review", "unlike anything it was taught"
        if not confidence >= self.settings.least_confidence:
            others = np.where(self._kinds == self._kinds[best], -1, opinion.confidences)
            return "review", f"unsure whether {label} or {self.labels[int(others.argmax())]}"
        return ("pass", "") if self._passing[best] else ("fail", label)


def _learner(settings: ClassifySettings) -> type[Classifier]:
    return RidgeClassifier


def _first_of_each_label(examples: Sequence[Example]) -> list[Example]:
    seen: Counter[str] = Counter()
    sample = []
    for example in examples:
        seen[example.label] += 1
        if seen[example.label] <= _FRAMING_SAMPLE:
            sample.append(example)
    return sample
