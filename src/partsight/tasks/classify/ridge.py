"""The default learner of a `classify` task."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from partsight.learn.calibration import choose_sharpness, confidences
from partsight.learn.familiarity import Neighbours, distance_limits
from partsight.learn.ridge import Ridge, Standardiser, unit_length
from partsight.tasks.base import Example, Frame
from partsight.tasks.classify.classifier import Classifier, Prediction, TrainingSet, blocks_of
from partsight.tasks.classify.rows import Blocks, FeatureSet, all_rows, feature_sets, field_grid

_MOST_ROWS = 2048  # time and memory grow with the square of this
_NEGLIGIBLE_ERROR = 0.01
_MOST_ON_TRIAL = 128  # examples that choose the feature set


class RidgeClassifier(Classifier):
    """Kernel ridge regression, with confidences and novelty limits from leave-one-out predictions."""

    _rows: dict[str, Blocks]
    _keys: list[str]
    _settled: int
    _feature_set: FeatureSet
    _standardise: Standardiser
    _ridge: Ridge
    _neighbours: Neighbours
    _taught: list[Example]  # the example of each row

    def __init__(self, training: TrainingSet, previous: Self | None) -> None:
        self._training: TrainingSet = training
        old = previous
        if old and (old._training.key, feature_sets(old._training)) != (training.key, feature_sets(training)):
            old = None
        self._rows = dict(old._rows) if old else {}
        self._settled = _settled(len(training.examples))
        self._keys = [example.key for example in training.examples]
        if old and old._settled == self._settled and old._keys == self._keys[: len(old._keys)]:
            self._feature_set, self._standardise = old._feature_set, old._standardise
            self._ridge, self._neighbours = old._ridge, old._neighbours
            self._taught = old._taught
            self._add(training.examples[len(old._keys) :])
        else:
            self._start(training.examples[: self._settled])
            self._add(training.examples[self._settled :])
        self._rows = {key: self._rows[key] for key in self._keys if key in self._rows}
        self._calibrate()

    @property
    def feature_names(self) -> list[str]:
        return self._training.settings.feature_names.split("+")[: self._feature_set.blocks]

    def predict(self, view: Frame) -> Prediction:
        return self._one(np.concatenate(blocks_of(view, self.feature_names)))

    def predict_example(self, example: Example) -> Prediction:
        blocks = self._rows.get(example.key) or all_rows(self._training, example)
        return self._one(self._feature_set.rows(blocks, self._training)[0])

    def predict_fields(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self._training.settings.field
        grid = np.concatenate(field_grid(pixels, self._training.settings.field, self.feature_names), axis=2)
        shares, novelty = self._predict_rows(grid.reshape(-1, grid.shape[2]))
        return shares.reshape(*grid.shape[:2], -1), novelty.reshape(grid.shape[:2])

    def _predict_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the confidences and the novelty of each row."""
        points = self._standardise(rows)
        evidence = self._ridge.predict(unit_length(points), self._weights)
        best = self._training.families[evidence.argmax(axis=1)]
        distances = self._neighbours.distances(points, best[:, None] == self._families)
        return confidences(evidence, self._sharpness), distances / self._limits[best]

    def describe(self) -> str:
        right, tried = self._record
        zoomed = " with zoomed copies" if self._feature_set.zoomed else ""
        record = f", right on {right / tried:.1%} of held-out examples" if tried else ""
        return f"features: {'+'.join(self.feature_names)}{zoomed}; learner: ridge{record}"

    def _one(self, vector: np.ndarray) -> Prediction:
        confidences, novelty = self._predict_rows(vector[None])
        return Prediction(confidences[0], float(novelty[0]))

    def _table(self, examples: Sequence[Example], feature_set: FeatureSet) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of these examples, and which of them each row belongs to."""
        fresh = [example for example in examples if example.key not in self._rows]
        self._rows |= {
            example.key: all_rows(self._training, example)
            for example in self._training.source.progress(fresh, "Learning")
        }
        rows = [feature_set.rows(self._rows[example.key], self._training) for example in examples]
        return np.concatenate(rows), np.repeat(np.arange(len(rows)), [len(own) for own in rows])

    def _lengths(self, example: Example, feature_set: FeatureSet) -> list[int]:
        return [block.shape[1] for block in self._rows[example.key][: feature_set.blocks]]

    def _start(self, examples: Sequence[Example]) -> None:
        self._feature_set = feature_set = self._choose(_fair_share(examples, _MOST_ON_TRIAL))
        rows_per_example = len(self._table(examples[:1], feature_set)[0])
        first = _fair_share(examples, _MOST_ROWS // rows_per_example)
        lengths = self._lengths(examples[0], feature_set)
        rows, owners = self._table(first, feature_set)
        self._standardise = Standardiser.fit(rows, lengths)
        points = self._standardise(rows)
        self._ridge, self._taught = Ridge.fit(unit_length(points)), [first[owner] for owner in owners]
        # The first kind of features is the one that knows most of the world, so it says what is novel.
        self._neighbours = Neighbours.empty(lengths[0]).extended(points)

    def _choose(self, examples: Sequence[Example]) -> FeatureSet:
        candidates, classes = feature_sets(self._training), self._training.classes(examples)
        if len(candidates) == 1 or not 1 < len(set(classes)) <= len(examples) / 4:
            return candidates[0]

        def held_out_error(feature_set: FeatureSet) -> float:
            rows, owners = self._table(examples, feature_set)
            points = Standardiser.fit(rows, self._lengths(examples[0], feature_set))(rows)
            ridge, targets = (
                Ridge.fit(unit_length(points)),
                np.eye(classes.max() + 1)[classes[owners]],
            )
            errors = ridge.held_out(targets, ridge.weights(targets), owners) - targets
            error = np.square(errors[np.diff(owners, prepend=-1) > 0]).sum(axis=1).mean()
            return float(error + _NEGLIGIBLE_ERROR) / feature_set.must_gain

        return min(candidates, key=held_out_error)

    def _add(self, examples: Sequence[Example]) -> None:
        if examples:
            rows, owners = self._table(examples, self._feature_set)
            points = self._standardise(rows)
            self._ridge, self._neighbours = (
                self._ridge.extended(unit_length(points)),
                self._neighbours.extended(points),
            )
            self._taught = [*self._taught, *(examples[owner] for owner in owners)]

    def _calibrate(self) -> None:
        classes = self._training.classes(self._taught)
        families = self._families = self._training.families[classes]
        targets = np.eye(len(self._training.labels))[classes]
        _, first_rows, owners = np.unique(
            [example.id for example in self._taught], return_index=True, return_inverse=True
        )
        groups = self._neighbours.twin_groups(families, first_rows)[owners]
        own, rival = self._neighbours.nearest(families, groups)
        # What the task taught itself was chosen for being easy, so it says nothing about the next part.
        own[[example.self_taught for example in self._taught]] = np.inf
        self._weights, self._limits = self._ridge.weights(targets), distance_limits(own, rival, families)
        tried = np.isfinite(own)  # the only example of a class cannot be tested
        if self._feature_set.zoomed:
            tried &= np.isin(np.arange(len(own)), first_rows)
        evidence = self._ridge.held_out(targets, self._weights, groups)[tried]
        tested, guesses = [self._taught[row] for row in np.flatnonzero(tried)], evidence.argmax(axis=1)
        # A part that framing refuses goes to review, however well it is named.
        judged = np.array([example.image not in self._training.refused for example in tested], bool)
        self.held_out_labels = {
            example.key: self._training.labels[best] if is_judged else ""
            for example, best, is_judged in zip(tested, guesses, judged, strict=True)
        }
        truth, kinds = classes[tried], self._training.kinds
        self._sharpness = choose_sharpness(evidence, truth, kinds)
        self._record = int((judged & (kinds[guesses] == kinds[truth])).sum()), int(tried.sum())
        self.held_out_novelty = (own / self._limits[families])[tried]


def _settled(count: int) -> int:
    """Return how many examples settle the features and their scale: all of a few, then more by tenths."""
    spare_bits = count.bit_length() - 4
    return count if count <= 64 else count >> spare_bits << spare_bits


def _fair_share(examples: Sequence[Example], most: int) -> Sequence[Example]:
    """Return at most `most` examples: corrections first, then the newest of each label in turn."""
    if len(examples) <= most:
        return examples
    seen: Counter[str] = Counter()
    ranks = {}
    for example in reversed(examples):
        seen[example.label] += 1
        ranks[example.id] = (seen[example.label] - 1) / (10 if example.corrects else 1)
    chosen = sorted(examples, key=lambda example: ranks[example.id])[: max(most, len(seen))]
    return sorted(chosen, key=lambda example: example.id)
