"""The default learner of a `classify` task."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from partsight.learn.calibration import choose_sharpness, confidences
from partsight.learn.familiarity import distance_limits, nearest_distances, twin_groups
from partsight.learn.ridge import Ridge, Standardiser
from partsight.tasks.base import Example
from partsight.tasks.classify.classifier import Course, Opinion, blocks_of, settled

_MOST_SETTLED = 2048  # time and memory grow with the square of this


class RidgeClassifier:
    _ridge: Ridge

    def __init__(self, course: Course, previous: object) -> None:
        count = settled(len(course.examples))
        first = _fair_share(course.examples[:count])
        examples = [*first, *course.examples[count:]]
        self._features, self._course_key, self._first = course.features, course.key, len(first)
        self._keys = [each.key for each in examples]
        old = (
            previous if isinstance(previous, RidgeClassifier) and previous._course_key == course.key else None
        )
        known = old._blocks if old else {}
        fresh = list({each.image: each for each in examples if each.image not in known}.values())
        known = known | {
            each.image: course.blocks(each) for each in course.library.progress(fresh, "Learning")
        }
        self._blocks: dict[str, tuple[np.ndarray, ...]] = {each.image: known[each.image] for each in examples}
        if old and old._first == self._first and old._keys == self._keys[: len(old._keys)]:
            self._standardise: Standardiser = old._standardise
            ridge: Ridge = old._ridge
        else:
            vectors = self._vectors(first)
            self._standardise = Standardiser.fit(vectors, [len(each) for each in known[first[0].image]])
            ridge = Ridge.empty(vectors.shape[1])
        rest = examples[len(ridge.points) :]
        self._ridge = ridge.extended(self._standardise(self._vectors(rest))) if rest else ridge
        self._calibrate(course.classes(examples), len(course.labels))

    def opinion(self, view: np.ndarray) -> Opinion:
        return self._opinion(blocks_of(view, self._features))

    def opinion_of(self, example: Example, course: Course) -> Opinion:
        return self._opinion(self._blocks.get(example.image) or course.blocks(example))

    def describe(self) -> str:
        right, tried = self._record
        return "learner: ridge" + (f", right on {right} of {tried} held-out examples" if tried else "")

    def _vectors(self, examples: Sequence[Example]) -> np.ndarray:
        return np.stack([np.concatenate(self._blocks[each.image]) for each in examples])

    def _calibrate(self, classes: np.ndarray, count: int) -> None:
        ridge, targets = self._ridge, np.eye(count)[classes]
        groups = twin_groups(ridge.squares, classes)
        own, rival = nearest_distances(ridge.squares, classes, groups)
        self._classes, self._weights = classes, ridge.weights(targets)
        self._limits = distance_limits(own, rival, classes)
        tried = np.isfinite(own)  # the only example of a class cannot be tested
        evidence = ridge.held_out(targets, self._weights, groups)[tried]
        self._sharpness = choose_sharpness(evidence, classes[tried])
        self._record = int((evidence.argmax(axis=1) == classes[tried]).sum()), int(tried.sum())

    def _opinion(self, blocks: tuple[np.ndarray, ...]) -> Opinion:
        kernel, squares = self._ridge.compare(self._standardise(np.concatenate(blocks)))
        evidence = kernel @ self._weights
        best = evidence.argmax()
        distance = max(squares.min(where=self._classes == best, initial=np.inf), 0) ** 0.5
        return Opinion(confidences(evidence, self._sharpness), float(distance / self._limits[best]))


def _fair_share(examples: Sequence[Example]) -> Sequence[Example]:
    """Of too many examples: corrections first, then the newest of each label in turn."""
    if len(examples) <= _MOST_SETTLED:
        return examples
    seen: Counter[str] = Counter()
    ranks = {}
    for example in reversed(examples):
        seen[example.label] += 1
        ranks[example.id] = seen[example.label] / (10 if example.corrects else 1)
    most = max(_MOST_SETTLED, 2 * len(seen))
    return sorted(sorted(examples, key=lambda each: ranks[each.id])[:most], key=lambda each: each.id)
