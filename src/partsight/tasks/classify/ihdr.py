"""IHDR as the learner of a `classify` task, with a regression tree for each family of angles."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from partsight.learn.calibration import confidences, upper_limit
from partsight.learn.ihdr import ClassTree, RegressionTree
from partsight.learn.ridge import Standardiser
from partsight.tasks.base import Example, Frame
from partsight.tasks.classify.classifier import Classifier, Prediction, TrainingSet, blocks_of
from partsight.tasks.incremental import Checkpoint, fit_incrementally
from partsight.tasks.labels import split_angle

_MOST_SETTLED = 256
_FEWEST, _RECENT = 4, 256  # distances that set the limit
_SHARPNESS = 20.0  # a rival a tenth further off leaves a confidence of 87%


@dataclass(frozen=True)
class Trees:
    """All that IHDR has learned."""

    standardise: Standardiser
    classes: ClassTree
    angles: dict[str, RegressionTree]
    distances: np.ndarray  # of recent examples to their nearest prototype, before they were learned

    def stored(self) -> tuple[object, ...]:
        angles = {family: tree.to_arrays() for family, tree in self.angles.items()}
        return (
            self.standardise.centre,
            self.standardise.gain,
            self.classes.to_arrays(),
            angles,
            self.distances,
        )

    @classmethod
    def restored(cls, stored: Any) -> "Trees":
        centre, gain, classes, angles, distances = stored
        trees = {family: RegressionTree.from_arrays(arrays) for family, arrays in angles.items()}
        return cls(Standardiser(centre, gain), ClassTree.from_arrays(classes), trees, distances)


class IhdrClassifier(Classifier):
    """The tree is grown afresh each time the examples double, up to 256; a lesson is otherwise one step."""

    _checkpoint: Checkpoint[Trees]

    def __init__(self, training: TrainingSet, previous: Self | None) -> None:
        self._training = training
        self._names = training.settings.feature_names.split("+")
        count = min(_MOST_SETTLED, 1 << len(training.examples).bit_length() - 1)
        first, before = (
            training.examples[:count],
            previous._checkpoint if previous else None,
        )
        keys = (training.settings.period, *filter(None, [training.settings.forget_after]))
        root = ("ihdr", training.key, *keys, *(example.key for example in first))
        self._checkpoint = fit_incrementally(
            root,
            lambda: self._start(count),
            self._step,
            training.examples,
            training.source,
            before,
            stored=(Trees.stored, Trees.restored),
        )
        self._trees = trees = self._checkpoint.state
        distances, gaps = trees.distances, np.empty(0)
        if len(distances) < _FEWEST:
            gaps = trees.classes.held_out_distances()
            # With one view a subclass, the gaps between views are how a part varies.
            distances = gaps if np.bincount(training.kinds).min() > 1 else distances
        if len(distances) >= _FEWEST:
            self._limit = float(upper_limit(distances, 0.02, least_spread=0.1, tail_from=50))
        else:
            self._limit = 0.8 * float(np.median(gaps)) if len(gaps) else 1e-3
        self.held_out_novelty = distances / self._limit

    def predict(self, view: Frame) -> Prediction:
        return self._predict(np.concatenate(blocks_of(view, self._names)))

    def predict_example(self, example: Example) -> Prediction:
        return self._predict(np.concatenate(self._training.blocks(example)))

    def describe(self) -> str:
        tree = self._trees.classes
        return (
            f"features: {'+'.join(self._names)}; learner: ihdr, {len(tree)} prototypes at depth {tree.depth}"
        )

    def _predict(self, vector: np.ndarray) -> Prediction:
        trees, labels = self._trees, self._training.labels
        point = trees.standardise(vector)
        nearest = trees.classes.distances(point)
        distances = np.array([nearest.get(label, np.inf) for label in labels]) + 1e-9
        family, taught_angle = split_angle(labels[int(distances.argmin())])
        angle = None if taught_angle is None else float(trees.angles[family].query(point).output[0])
        return Prediction(
            confidences(-np.log(distances), _SHARPNESS), float(distances.min()) / self._limit, angle
        )

    def _start(self, count: int) -> Trees:
        training = self._training
        blocks = [
            training.blocks(example)
            for example in training.source.progress(training.examples[:count], "Reading")
        ]
        vectors = np.stack([np.concatenate(own) for own in blocks])
        standardise = Standardiser.fit(vectors, [len(block) for block in blocks[0]])
        if set(self._names) <= {"pixels", "fft"}:
            # As the paper has them: their values share one unit, and the faint ones are mostly noise.
            standardise = Standardiser(standardise.centre, np.ones_like(standardise.gain))
        return Trees(standardise, ClassTree(), {}, np.empty(0))

    def _step(self, trees: Trees, example: Example) -> Trees:
        point, distances = trees.standardise(np.concatenate(self._training.blocks(example))), trees.distances
        if example.label in trees.classes.labels and not example.self_taught:
            distances = np.append(distances, trees.classes.query(point).distance)[-_RECENT:]
        classes, angles = trees.classes.copy(), dict(trees.angles)
        classes.learn(point, example.label)
        family, angle = split_angle(example.label)
        if angle is not None:
            angles[family] = (
                angles[family].copy()
                if family in angles
                else RegressionTree(period=self._training.settings.period)
            )
            angles[family].learn(point, angle)
        if count := self._training.settings.forget_after:
            classes.keep_newest(count, classes.labels.index(example.label))
            if angle is not None:
                angles[family].keep_newest(count, angle)
        return Trees(trees.standardise, classes, angles, distances)
