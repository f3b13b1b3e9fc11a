"""The default learner of a `classify` task."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from partsight.learn.calibration import choose_sharpness, confidences
from partsight.learn.familiarity import Neighbours, distance_limits
from partsight.learn.ridge import Ridge, Standardiser
from partsight.tasks.base import Example, Frame
from partsight.tasks.classify.classifier import Prediction, TrainingSet, blocks_of
from partsight.tasks.classify.rows import Blocks, Recipe, all_rows, recipes

_MOST_ROWS = 2048  # time and memory grow with the square of this
_NEGLIGIBLE_ERROR = 0.01
_MOST_ON_TRIAL = 128  # examples that choose the recipe


class RidgeClassifier:
    _rows: dict[str, Blocks]
    _keys: list[str]
    _settled: int
    _recipe: Recipe
    _standardise: Standardiser
    _ridge: Ridge
    _neighbours: Neighbours

    def __init__(self, training: TrainingSet, previous: object) -> None:
        self._training: TrainingSet = training
        old = previous if isinstance(previous, RidgeClassifier) else None
        if old and (old._training.key, recipes(old._training)) != (training.key, recipes(training)):
            old = None
        self._rows = dict(old._rows) if old else {}
        self._settled = _settled(len(training.examples))
        self._keys = [each.key for each in training.examples]
        if old and old._settled == self._settled and old._keys == self._keys[: len(old._keys)]:
            self._recipe, self._standardise = old._recipe, old._standardise
            self._ridge, self._neighbours = old._ridge, old._neighbours
            self._taught: list[Example] = old._taught
            self._add(training.examples[len(old._keys) :])
        else:
            self._start(training.examples[: self._settled])
            self._add(training.examples[self._settled :])
        self._rows = {key: self._rows[key] for key in self._keys if key in self._rows}
        self._calibrate()

    @property
    def feature_names(self) -> list[str]:
        return self._training.settings.feature_names.split("+")[: self._recipe.blocks]

    def predict(self, view: Frame) -> Prediction:
        return self._one(np.concatenate(blocks_of(view, self.feature_names)))

    def predict_example(self, example: Example) -> Prediction:
        blocks = self._rows.get(example.key) or all_rows(self._training, example)
        return self._one(self._recipe.rows(blocks, self._training)[0])

    def opinions(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The confidences and the strangeness of each row."""
        points = self._standardise(rows)
        evidence = self._ridge.evidence(points, self._weights)
        best = self._training.families[evidence.argmax(axis=1)]
        distances = self._neighbours.distances(points, best[:, None] == self._families)
        return confidences(evidence, self._sharpness), distances / self._limits[best]

    def describe(self) -> str:
        right, tried = self._record
        zoomed = " with zoomed copies" if self._recipe.zoomed else ""
        record = f", right on {right / tried:.1%} of held-out examples" if tried else ""
        return f"features: {'+'.join(self.feature_names)}{zoomed}; learner: ridge{record}"

    def _one(self, vector: np.ndarray) -> Prediction:
        confidences, novelty = self.opinions(vector[None])
        return Prediction(confidences[0], float(novelty[0]))

    def _table(self, examples: Sequence[Example], recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these examples, and which of them each row belongs to."""
        fresh = [each for each in examples if each.key not in self._rows]
        self._rows |= {
            each.key: all_rows(self._training, each)
            for each in self._training.source.progress(fresh, "Learning")
        }
        rows = [recipe.rows(self._rows[each.key], self._training) for each in examples]
        return np.concatenate(rows), np.repeat(np.arange(len(rows)), [len(each) for each in rows])

    def _lengths(self, example: Example, recipe: Recipe) -> list[int]:
        return [each.shape[1] for each in self._rows[example.key][: recipe.blocks]]

    def _start(self, examples: Sequence[Example]) -> None:
        self._recipe = recipe = self._choose(_fair_share(examples, _MOST_ON_TRIAL))
        rows_each = len(self._table(examples[:1], recipe)[0])
        first = _fair_share(examples, _MOST_ROWS // rows_each)
        lengths = self._lengths(examples[0], recipe)
        self._standardise = Standardiser.fit(self._table(first, recipe)[0], lengths)
        # The first kind of features is the one that knows most of the world, so it says what is strange.
        self._ridge, self._neighbours, self._taught = (
            Ridge.empty(sum(lengths)),
            Neighbours.empty(lengths[0]),
            [],
        )
        self._add(first)

    def _choose(self, examples: Sequence[Example]) -> Recipe:
        candidates, classes = recipes(self._training), self._training.classes(examples)
        if len(candidates) == 1 or not 1 < len(set(classes)) <= len(examples) / 4:
            return candidates[0]

        def held_out_error(recipe: Recipe) -> float:
            rows, owners = self._table(examples, recipe)
            points = Standardiser.fit(rows, self._lengths(examples[0], recipe))(rows)
            ridge, targets = (
                Ridge.empty(rows.shape[1]).extended(points),
                np.eye(classes.max() + 1)[classes[owners]],
            )
            errors = ridge.held_out(targets, ridge.weights(targets), owners) - targets
            error = np.square(errors[np.diff(owners, prepend=-1) > 0]).sum(axis=1).mean()
            return float(error + _NEGLIGIBLE_ERROR) / recipe.must_gain

        return min(candidates, key=held_out_error)

    def _add(self, examples: Sequence[Example]) -> None:
        if examples:
            rows, owners = self._table(examples, self._recipe)
            points = self._standardise(rows)
            self._ridge, self._neighbours = self._ridge.extended(points), self._neighbours.extended(points)
            self._taught = [*self._taught, *(examples[each] for each in owners)]

    def _calibrate(self) -> None:
        classes = self._training.classes(self._taught)
        families = self._families = self._training.families[classes]
        targets = np.eye(len(self._training.labels))[classes]
        _, first_rows, owners = np.unique(
            [each.id for each in self._taught], return_index=True, return_inverse=True
        )
        groups = self._neighbours.twin_groups(families, first_rows)[owners]
        own, rival = self._neighbours.nearest(families, groups)
        # What the task taught itself was chosen for being easy, so it says nothing about the next part.
        own[[each.self_taught for each in self._taught]] = np.inf
        self._weights, self._limits = self._ridge.weights(targets), distance_limits(own, rival, families)
        tried = np.isfinite(own)  # the only example of a class cannot be tested
        if self._recipe.zoomed:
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
        self.held_out_strangeness = (own / self._limits[families])[tried]


def _settled(count: int) -> int:
    """How many examples the recipe and standardiser are fitted on: all of a few, then in steps of a tenth."""
    spare_bits = count.bit_length() - 4
    return count if count <= 64 else count >> spare_bits << spare_bits


def _fair_share(examples: Sequence[Example], most: int) -> Sequence[Example]:
    """Of too many examples: corrections first, then the newest of each label in turn."""
    if len(examples) <= most:
        return examples
    seen: Counter[str] = Counter()
    ranks = {}
    for example in reversed(examples):
        seen[example.label] += 1
        ranks[example.id] = (seen[example.label] - 1) / (10 if example.corrects else 1)
    chosen = sorted(examples, key=lambda each: ranks[each.id])[: max(most, len(seen))]
    return sorted(chosen, key=lambda each: each.id)
