"""IHDR with scikit-learn's interface."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from partsight.learn.ihdr import ClassTree, RegressionTree, Settings


class _IHDR(BaseEstimator):
    tree_: ClassTree | RegressionTree

    def __init__(
        self,
        clusters: int = Settings.clusters,
        leaf_size: int = Settings.leaf_size,
        search_width: int = Settings.search_width,
        max_age: int | None = None,
    ) -> None:
        self.clusters = clusters
        self.leaf_size = leaf_size
        self.search_width = search_width
        self.max_age = max_age

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and learn the rows in order."""
        self.__dict__.pop("tree_", None)
        return self.partial_fit(X, y)

    def _settings(self) -> Settings:
        return Settings(self.clusters, self.leaf_size, self.search_width)

    def _learn(self, X: np.ndarray, outputs: ArrayLike) -> Self:
        for row, output in zip(X, np.asarray(outputs).tolist(), strict=True):
            self.tree_.learn(row, output)
        if self.max_age is not None:
            self.tree_.forget(self.max_age)
        return self

    def _query(self, X: ArrayLike) -> list:
        check_is_fitted(self, "tree_")
        return [self.tree_.query(row) for row in validate_data(self, X, reset=False)]


class IHDRClassifier(ClassifierMixin, _IHDR):
    """Incremental Hierarchical Discriminant Regression for classes.

    `clusters` is the most children of a node and `leaf_size` the most prototypes of a leaf. A query compares
    about `search_width` prototypes. With `max_age`, only what that many latest samples taught is kept.
    """

    def partial_fit(self, X: Any, y: Any, classes: ArrayLike | None = None) -> Self:
        """Learn the rows in order. New classes may come at any time, so `classes` is never needed."""
        first = not hasattr(self, "tree_")
        X, y = validate_data(self, X, y, reset=first)
        check_classification_targets(y)
        announced = [] if classes is None else [classes]
        if first:
            self.tree_, self.classes_ = ClassTree(self._settings()), unique_labels(y)
            self._arrivals: dict[object, int] = {}
        self.classes_ = unique_labels(self.classes_, y, *announced)
        numbers = [self._arrivals.setdefault(label, len(self._arrivals)) for label in y]
        return self._learn(X, [str(number) for number in numbers])

    def predict(self, X: ArrayLike) -> np.ndarray:
        numbers = [int(match.label) for match in self._query(X)]
        return np.array(list(self._arrivals), self.classes_.dtype)[numbers]


class IHDRRegressor(MultiOutputMixin, RegressorMixin, _IHDR):
    """Incremental Hierarchical Discriminant Regression for one or more values.

    With a `period`, such as 360, the values are angles that wrap there. The rest is as in `IHDRClassifier`.
    """

    def __init__(
        self,
        clusters: int = Settings.clusters,
        leaf_size: int = Settings.leaf_size,
        search_width: int = Settings.search_width,
        max_age: int | None = None,
        period: float | None = None,
    ) -> None:
        super().__init__(clusters, leaf_size, search_width, max_age)
        self.period = period

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn the rows in order."""
        first = not hasattr(self, "tree_")
        X, y = validate_data(self, X, y, reset=first, multi_output=True, y_numeric=True)
        if first:
            self.tree_, self._output_shape = RegressionTree(self._settings(), self.period), y.shape[1:]
        return self._learn(X, y)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return np.array([estimate.output for estimate in self._query(X)]).reshape(-1, *self._output_shape)
