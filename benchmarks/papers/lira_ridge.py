"""A job's default classifier, kernel ridge, on plain arrays."""

import numpy as np

from partsight.learn.ridge import Ridge, Standardiser


def ridge_predict(taught: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    standardise, classes = Standardiser.fit(taught, [taught.shape[1]]), np.unique(labels)
    ridge = Ridge.empty(taught.shape[1]).extended(standardise(taught))
    weights = ridge.weights((labels[:, None] == classes).astype(float))
    return classes[ridge.evidence(standardise(tested), weights).argmax(axis=1)]
