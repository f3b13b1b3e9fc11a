"""Candid covariance-free incremental principal component analysis (Weng, Zhang and Hwang, 2003)."""

from typing import NamedTuple

import numpy as np
from numba import njit

from partsight.learn.amnesic import amnesic_weight


class CCIPCA(NamedTuple):
    """Principal components, learned one sample at a time. `learn` returns a new one."""

    mean: np.ndarray
    vectors: np.ndarray  # a row each; its length estimates the variance along it
    seen: int

    @classmethod
    def untaught(cls, size: int, components: int) -> "CCIPCA":
        if not 1 <= components <= size:
            raise ValueError(f"Cannot find {components} components of {size} values.")
        return cls(np.zeros(size), np.zeros((components, size)), 0)

    def learn(self, samples: np.ndarray) -> "CCIPCA":
        samples = np.array(samples, np.float64, order="C")
        if samples.ndim != 2 or samples.shape[1] != len(self.mean) or not np.isfinite(samples).all():
            raise ValueError(f"Samples must be rows of {len(self.mean)} finite numbers.")
        weights = np.array([amnesic_weight(self.seen + step + 1) for step in range(len(samples))])
        mean, vectors = self.mean.copy(), self.vectors.copy()
        _update(mean, vectors, samples, weights)
        return CCIPCA(mean, vectors, self.seen + len(samples))

    def axes(self) -> np.ndarray:
        """Return the components as orthonormal rows; the running estimates are only nearly orthogonal."""
        return np.linalg.qr(self.vectors.T)[0].T


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@njit(cache=True, nogil=True)
def _update(mean: np.ndarray, vectors: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> None:
    for step in range(len(samples)):
        residual, weight = samples[step], weights[step]
        for index in range(len(mean)):
            mean[index] += weight * (residual[index] - mean[index])
            residual[index] -= mean[index]
        negligible = 1e-20 * _dot(residual, residual)
        for component in range(len(vectors)):
            vector, left = vectors[component], _dot(residual, residual)
            if left <= negligible:
                break
            length = np.sqrt(_dot(vector, vector))
            # A component starts as its first residual that is not zero.
            along = _dot(residual, vector) / length if length else np.sqrt(left)
            for index in range(len(mean)):
                vector[index] += weight * (along * residual[index] - vector[index])
            share = _dot(residual, vector) / _dot(vector, vector)
            for index in range(len(mean)):
                residual[index] -= share * vector[index]
