"""What a `classify` task asks of a learner, and the examples as a learner is given them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from partsight.sense.features import features_named
from partsight.sense.framing import Framing
from partsight.tasks.base import Example, ExampleSource, Frame, digest
from partsight.tasks.classify.settings import ClassifySettings
from partsight.tasks.labels import split_angle, superclass
from partsight.tasks.sightings import framing_key


class Prediction(NamedTuple):
    """What a learner says of one part."""

    confidences: np.ndarray  # one a label, adding up to 1
    novelty: float  # over 1 for something never taught
    angle: float | None = None


@dataclass(frozen=True)
class TrainingSet:
    """A task's examples, with their labels, framing and cached features."""

    settings: ClassifySettings
    examples: Sequence[Example]
    labels: tuple[str, ...]  # in the order first taught
    framing: Framing
    source: ExampleSource
    refused: frozenset[str]  # the images that framing would send to review

    @cached_property
    def key(self) -> str:
        """Equal for two training sets that give an example the same vectors."""
        settings = self.settings
        return digest(settings.feature_names, settings.field, framing_key(self.framing), self.source.key)

    @cached_property
    def kinds(self) -> np.ndarray:
        """A number for each label. Subclasses that share a verdict are not rivals, nor are bands of angle."""
        kinds = [(split_angle(superclass(label))[0], self.settings.passes(label)) for label in self.labels]
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        return np.array([numbers[kind] for kind in kinds], int)

    @cached_property
    def families(self) -> np.ndarray:
        """A number for each label. Subclasses with one example share it, to show how a part varies."""
        lone = np.bincount(self.classes(self.examples)) == 1
        count = len(self.labels)
        return np.unique(np.where(lone, count + self.kinds, np.arange(count)), return_inverse=True)[1]

    def classes(self, examples: Sequence[Example]) -> np.ndarray:
        numbers = {label: number for number, label in enumerate(self.labels)}
        return np.array([numbers[example.label] for example in examples], int)

    def view(self, example: Example) -> Frame:
        pixels = self.source.frame(example).pixels
        return Frame(self.framing.place(pixels).crop(pixels))

    def blocks(self, example: Example) -> tuple[np.ndarray, ...]:
        names = self.settings.feature_names.split("+")
        return self.source.remember(
            ("vector", example.image, self.key), lambda: blocks_of(self.view(example), names)
        )


def blocks_of(view: Frame, names: Sequence[str]) -> tuple[np.ndarray, ...]:
    """Return one vector for each kind of features. Tasks that judge one view share them."""
    return tuple(view.shared(name, partial(features_named(name)[0].vector, view.pixels)) for name in names)


class Classifier(ABC):
    """A learner of classes, as it stands after learning. It is never changed, so threads may share it."""

    held_out_novelty: np.ndarray  # of familiar parts that it had not learned
    held_out_labels: Mapping[str, str] = {}  # by an example's key, its label when left out, if that is known

    @abstractmethod
    def __init__(self, training: TrainingSet, previous: Self | None) -> None:
        """Learn the examples. `previous` is the same learner at the task's last revision, and saves time."""

    @abstractmethod
    def predict(self, view: Frame) -> Prediction: ...

    @abstractmethod
    def predict_example(self, example: Example) -> Prediction:
        """Return what `predict` would for the example's view, from its cached features."""

    def predict_fields(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each field's confidences and novelty, in rows and columns, if it takes the key `field`."""
        raise NotImplementedError

    @abstractmethod
    def describe(self) -> str:
        """Return one line that names the features and the learner."""
