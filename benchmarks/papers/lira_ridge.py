"""A job's default classifier, kernel ridge, on plain arrays."""

import numpy as np

from partsight.learn.ridge import Ridge, Standardiser, unit_length


def ridge_predict(taught: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    standardise, classes = Standardiser.fit(taught, [taught.shape[1]]), np.unique(labels)
    ridge = Ridge.fit(unit_length(standardise(taught)))
    weights = ridge.weights((labels[:, None] == classes).astype(float))
    return classes[ridge.predict(unit_length(standardise(tested)), weights).argmax(axis=1)]
