"""Published and dense LIRA with scikit-learn's interface. X is uint8 images, of shape (n, H, W)."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted

from partsight.learn.lira import LiraLearner, LiraSettings
from partsight.learn.perceptron import UNKNOWN, Training, winners
from partsight.sense.lira.codes import MEMORY_LIMIT
from partsight.sense.lira.dense import DenseLira, Pooling
from partsight.sense.lira.distortions import binarise
from partsight.sense.lira.mask import Wiring, check_images, choose_wiring

Seed = int | np.random.RandomState | None


def _seed(random_state: Seed) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


class _OnImages(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class LIRAClassifier(ClassifierMixin, _OnImages):
    """The LIRA classifier as published, by default with the texture paper's settings.

    `binary` selects LIRA_binary. `calibrate` lets the first images change `n_on`, `n_off` and `eta`
    if too few or too many units would fire. `partial_fit` takes new classes at any time.
    """

    def __init__(
        self,
        n_units: int = 512_000,
        *,
        n_on: int = 3,
        n_off: int = 5,
        window: int | tuple[int, int] = 10,
        eta: float = 1.0,
        binary: bool = False,
        calibrate: bool = False,
        reserve: float = 0.3,
        max_cycles: int = 30,
        stop_at: float = 0.01,
        train_shifts: int = 8,
        skews: Sequence[float] = (),
        turns: Sequence[float] = (),
        recognition_shifts: int = 4,
        memory_limit: int = MEMORY_LIMIT,
        random_state: Seed = None,
    ) -> None:
        self.n_units = n_units
        self.n_on = n_on
        self.n_off = n_off
        self.window = window
        self.eta = eta
        self.binary = binary
        self.calibrate = calibrate
        self.reserve = reserve
        self.max_cycles = max_cycles
        self.stop_at = stop_at
        self.train_shifts = train_shifts
        self.skews = skews
        self.turns = turns
        self.recognition_shifts = recognition_shifts
        self.memory_limit = memory_limit
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.__sklearn_is_fitted__():
            del self.learner_
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        fitted = self.__sklearn_is_fitted__()
        images = check_images(np.asarray(X), self.learner_.mask.shape if fitted else None)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(images, labels)
        if not len(images):
            raise ValueError("fitting needs at least one image")
        check_classification_targets(labels)
        if not fitted:
            self.learner_: LiraLearner = LiraLearner(
                images.shape[1:], self._settings(images), self.memory_limit
            )
            self._taught = labels[:0]  # the learner's classes, in order of arrival
        self.classes_: np.ndarray = unique_labels(
            labels, *([self.classes_] if fitted else []), *([] if classes is None else [classes])
        )
        self._taught = np.concatenate([self._taught, np.setdiff1d(labels, self._taught)])
        self.errors_ = self.learner_.add(images, (labels[:, None] == self._taught).argmax(axis=1))
        self.n_iter_ = len(self.errors_)
        self.activity_ = self.learner_.activity
        return self

    def excitations(self, X: ArrayLike) -> np.ndarray:
        """Return an (images, classes) array of integers, in the order of `classes_`."""
        check_is_fitted(self)
        by_arrival = self.learner_.excitations(np.asarray(X))
        excitations = np.zeros((len(by_arrival), len(self.classes_)), np.int64)
        excitations[:, np.searchsorted(self.classes_, self._taught)] = by_arrival
        return excitations

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the excitations or, for two classes, the second's lead."""
        excitations = self.excitations(X)
        return excitations[:, 1] - excitations[:, 0] if len(self.classes_) == 2 else excitations

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = winners(self.excitations(X))
        if blind := np.count_nonzero(best == UNKNOWN):
            warnings.warn(
                f"{blind} of {len(best)} images excite no class, and get the first by default: "
                "they are too bright or too dark for the mask, or unlike anything taught",
                stacklevel=2,
            )
        return self.classes_[best.clip(0)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def _settings(self, images: np.ndarray) -> LiraSettings:
        rows, columns = np.broadcast_to(self.window, 2).tolist()
        wiring = Wiring(self.n_units, self.n_on, self.n_off, (rows, columns), self.eta, self.binary)
        if self.calibrate:
            wiring = choose_wiring(binarise(images) if self.binary else images, wiring)
        return LiraSettings(
            wiring,
            Training(self.reserve, self.max_cycles, self.stop_at),
            self.train_shifts,
            tuple(self.skews),
            tuple(self.turns),
            self.recognition_shifts,
            _seed(self.random_state),
        )


class DenseLIRA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OnImages):
    """Texture features from grey or RGB images, which may also come as a list of mixed sizes.

    `fit` only draws the units. `pooling` is "mirrors", "turns" (for any orientation) or "none".
    """

    def __init__(self, n_units: int = 512, *, pooling: Pooling = "mirrors", random_state: Seed = 0) -> None:
        self.n_units = n_units
        self.pooling = pooling
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        self.features_ = DenseLira(self.n_units, self.pooling, _seed(self.random_state))
        self._n_features_out = self.features_.size
        self.transform(X[:1])  # refuse the wrong kind of input now
        return self

    def partial_fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        return self if hasattr(self, "features_") else self.fit(X)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.array([self.features_(image) for image in X], np.float32).reshape(-1, self.features_.size)
