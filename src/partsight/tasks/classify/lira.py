"""Published LIRA as the learner of a `classify` task."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from partsight.images import to_grey
from partsight.learn.calibration import confidences
from partsight.learn.familiarity import Neighbours, distance_limits
from partsight.learn.lira import LiraLearner, LiraSettings, Training
from partsight.learn.ridge import Standardiser
from partsight.sense.features import features_named
from partsight.sense.lira.mask import Wiring, choose_wiring
from partsight.sense.resampling import resize
from partsight.tasks.base import Example, Frame
from partsight.tasks.classify.classifier import Classifier, Prediction, TrainingSet
from partsight.tasks.incremental import Checkpoint, fit_incrementally

_LONGEST_SIDE = 220  # the paper's
_LESSON = Training(cycles=2)
_MOST_GUARDS = 1024
_SHARPNESS = 8.0  # a lead of the paper's reserve, 30%, gives a confidence of 92%


class LiraClassifier(Classifier):
    """All is trained afresh each time the examples double; in between, a lesson is two more cycles."""

    _checkpoint: Checkpoint[LiraLearner]

    def __init__(self, training: TrainingSet, previous: Self | None) -> None:
        self._training = training
        count = 1 << len(training.examples).bit_length() - 1
        first, before = (
            training.examples[:count],
            previous._checkpoint if previous else None,
        )
        copies = [
            (key, degrees) for key in ("skews", "turns") if (degrees := getattr(training.settings, key))
        ]
        root = ("lira", training.key, *copies, *(example.key for example in first))
        self._checkpoint = fit_incrementally(
            root,
            partial(self._start, count),
            self._step,
            training.examples[count:],
            training.source,
            before,
            stored=(_stored, LiraLearner.from_state),
        )
        self._learner = self._checkpoint.state
        self._guard()

    def predict(self, view: Frame) -> Prediction:
        excitations = self._learner.excitations(_fitted(view, self._learner.mask.shape))[0]
        point = self._standardise(_texture(view)[None])
        best = excitations.argmax()
        novelty = self._neighbours.distances(point, (self._classes == best)[None])[0] / self._limits[best]
        return Prediction(confidences(excitations / max(1, excitations.max()), _SHARPNESS), float(novelty))

    def predict_example(self, example: Example) -> Prediction:
        return self.predict(self._training.view(example))

    def describe(self) -> str:
        wiring = self._learner.settings.wiring
        return (
            f"features and learner: lira, {wiring.units:,} units of {wiring.on} ON and {wiring.off} OFF, "
            f"K = {self._learner.activity:.1f}·√N"
        )

    def _start(self, count: int) -> LiraLearner:
        training = self._training
        shape = np.array(training.view(training.examples[0]).pixels.shape[:2])
        height, width = (
            np.maximum(12, shape * min(1, _LONGEST_SIDE / shape.max())).round().astype(int).tolist()
        )
        first = training.examples[:count]
        images = np.concatenate(
            [
                _fitted(training.view(example), (height, width))
                for example in training.source.progress(first, "Reading")
            ]
        )
        wiring, settings = choose_wiring(images, Wiring()), training.settings
        learner = LiraLearner(
            (height, width), LiraSettings(wiring, skews=settings.skews, turns=settings.turns)
        )
        learner.add(images, training.classes(first))
        learner.settings = replace(learner.settings, training=_LESSON)
        return learner

    def _step(self, taught: LiraLearner, example: Example) -> LiraLearner:
        learner = taught.copy()
        learner.add(
            _fitted(self._training.view(example), learner.mask.shape), self._training.classes([example])
        )
        return learner

    def _guard(self) -> None:
        """Learn what is novel from dense LIRA, because published LIRA has no notion of the unknown."""
        training = self._training
        newest = {example.label: example for example in training.examples}
        guards = list(dict.fromkeys([*training.examples[-_MOST_GUARDS:], *newest.values()]))

        def texture(example: Example) -> np.ndarray:
            return training.source.remember(
                ("guard", example.image, training.key), lambda: _texture(training.view(example))
            )

        vectors = np.stack([texture(example) for example in guards])
        self._standardise, self._classes = (
            Standardiser.fit(vectors, [vectors.shape[1]]),
            training.classes(guards),
        )
        self._neighbours = Neighbours.empty(vectors.shape[1]).extended(self._standardise(vectors))
        groups = self._neighbours.twin_groups(self._classes, np.arange(len(guards)))
        own, rival = self._neighbours.nearest(self._classes, groups)
        self._limits = distance_limits(own, rival, self._classes)
        self.held_out_novelty = (own / self._limits[self._classes])[np.isfinite(own)]


def _texture(view: Frame) -> np.ndarray:
    return features_named("dense-lira")[0].vector(view.pixels)


def _fitted(view: Frame, shape: tuple[int, int]) -> np.ndarray:
    return resize(to_grey(view.pixels), shape[::-1])[None]


def _stored(learner: LiraLearner) -> dict[str, Any]:
    state = learner.state()
    return state | {"settings": str(state["settings"])}
