"""What a `classify` task asks of a learner, and the examples as a learner is given them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from partsight.sense.features import features_named
from partsight.sense.framing import Framing
from partsight.tasks.base import Example, Library, digest
from partsight.tasks.sightings import framing_key


class Opinion(NamedTuple):
    confidences: np.ndarray  # one a label, adding up to 1
    strangeness: float  # over 1 for something never taught


@dataclass(frozen=True)
class Course:
    examples: Sequence[Example]
    labels: tuple[str, ...]  # in the order first taught
    features: str
    framing: Framing
    library: Library

    @cached_property
    def key(self) -> str:
        """Equal for two courses that give an example the same vector."""
        return digest(self.features, framing_key(self.framing), self.library.key)

    def classes(self, examples: Sequence[Example]) -> np.ndarray:
        numbers = {label: number for number, label in enumerate(self.labels)}
        return np.array([numbers[each.label] for each in examples], int)

    def view(self, example: Example) -> np.ndarray:
        pixels = self.library.pixels(example)
        return self.framing.place(pixels).crop(pixels)

    def blocks(self, example: Example) -> tuple[np.ndarray, ...]:
        return self.library.remember(("vector", example.image, self.key), partial(self._blocks, example))

    def _blocks(self, example: Example) -> tuple[np.ndarray, ...]:
        return blocks_of(self.view(example), self.features)


def blocks_of(view: np.ndarray, features: str) -> tuple[np.ndarray, ...]:
    return tuple(each.vector(view) for each in features_named(features))


def settled(count: int) -> int:
    """How many examples the standardiser is fitted on: all of a few, then in steps of about a tenth."""
    spare_bits = count.bit_length() - 4
    return count if count <= 128 else count >> spare_bits << spare_bits


class Classifier(Protocol):
    def __init__(self, course: Course, previous: Any) -> None:
        """`previous` is the classifier of the task's last revision, of any class, or None."""

    def opinion(self, view: np.ndarray) -> Opinion: ...

    def opinion_of(self, example: Example, course: Course) -> Opinion: ...

    def describe(self) -> str: ...
