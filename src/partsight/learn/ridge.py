"""Kernel ridge regression that takes one more example without solving again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import inv


@dataclass(frozen=True)
class Standardiser:
    """Centres features and scales them to a like spread."""

    centre: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, lengths: Sequence[int]) -> "Standardiser":
        """Return each block of features, of these `lengths`, gets an equal say."""
        gains = []
        for block in np.split(vectors, np.cumsum(lengths)[:-1], axis=1):
            deviation = block.std(axis=0)
            # Features that happen to agree in a few examples must not be blown up.
            deviation += (0.1 + 2 / len(block)) * deviation.mean() + 1e-3 * np.abs(block).mean() + 1e-9
            gains.append(1 / (deviation * np.sqrt(block.shape[1] * len(lengths))))
        return cls(vectors.mean(axis=0), np.concatenate(gains).astype(np.float32))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) * self.gain


@dataclass(frozen=True)
class Ridge:
    """Ridge regression with the Gaussian kernel exp(-gamma × squared distance).

    The defaults suit points of unit length.
    """

    points: np.ndarray
    squares: np.ndarray  # of the points' lengths
    inverse: np.ndarray  # of the penalised kernel matrix
    gamma: float
    penalty: float

    @classmethod
    def fit(
        cls, points: np.ndarray, gamma: float = 0.15, penalty: float = 0.01, dtype: type = float
    ) -> "Ridge":
        """Solve in `dtype`. In float64, learning at once and one by one agree beyond the digits reported."""
        exact: np.ndarray = points.astype(dtype, copy=False)
        squares = np.vecdot(exact, exact)
        kernel = _gaussian(exact, exact, squares, gamma)
        kernel.flat[:: len(kernel) + 1] += penalty
        return cls(points, squares, inv(kernel, overwrite_a=True, check_finite=False), gamma, penalty)

    def extended(self, new: np.ndarray) -> "Ridge":
        """Return the regression with further points, without solving for the old ones again."""
        old, points = len(self.points), np.concatenate([self.points, new])
        exact = points.astype(self.inverse.dtype)
        squares = np.concatenate([self.squares, np.vecdot(exact[old:], exact[old:])])
        kernel = _gaussian(exact[old:], exact, squares, self.gamma).T
        solved = self.inverse @ kernel[:old]
        corner = np.linalg.inv(kernel[old:] + self.penalty * np.eye(len(new)) - kernel[:old].T @ solved)
        side = -solved @ corner
        inverse = bordered(self.inverse - np.dot(side, solved.T), np.vstack([side, corner]))
        return replace(self, points=points, squares=squares, inverse=inverse)

    def weights(self, targets: np.ndarray) -> np.ndarray:
        return self.inverse @ targets

    def predict(self, queries: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _gaussian(queries, self.points, self.squares, self.gamma) @ weights

    def weights_without(self, left_out: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weights of a fit without the points that `left_out` marks."""
        return weights - (self._errors(left_out, weights).T @ self.inverse[left_out]).T

    def held_out(self, targets: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return what each point would be given had its whole group been left out."""
        errors = weights / np.diag(self.inverse)[:, None]
        for group in np.flatnonzero(np.bincount(groups) > 1):
            errors[groups == group] = self._errors(groups == group, weights)
        return targets - errors

    def _errors(self, left_out: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.inverse[np.ix_(left_out, left_out)], weights[left_out])


def bordered(square: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return a symmetric matrix with further columns, and rows to match."""
    old, whole = len(square), np.empty((len(columns),) * 2)
    whole[:old, :old], whole[:, old:], whole[old:, :old] = square, columns, columns[:old].T
    return whole


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows) + 1e-12)[:, None]


def _gaussian(queries: np.ndarray, points: np.ndarray, squares: np.ndarray, gamma: float) -> np.ndarray:
    exponents = queries @ points.T
    exponents -= squares / 2
    exponents -= np.vecdot(queries, queries)[:, None] / 2
    exponents *= 2 * gamma
    return np.exp(exponents, out=exponents)
