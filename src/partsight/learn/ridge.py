"""Kernel ridge classification that takes one more example without solving again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_PENALTY = 0.01
_SHARPNESS = 0.3


@dataclass(frozen=True)
class Standardiser:
    centre: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, lengths: Sequence[int]) -> "Standardiser":
        """Each block of features, of these `lengths`, gets an equal say."""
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
    """Sums are in float64, so that learning at once and one by one agree far beyond the digits reported."""

    points: np.ndarray  # of unit length
    inverse: np.ndarray  # of the penalised kernel matrix

    @classmethod
    def empty(cls, length: int) -> "Ridge":
        return cls(np.empty((0, length), np.float32), np.empty((0, 0)))

    def extended(self, new: np.ndarray) -> "Ridge":
        old, new = len(self.points), _unit(new)
        points = np.concatenate([self.points, new])
        kernel = _kernel(points.astype(float) @ new.astype(float).T)
        solved = self.inverse @ kernel[:old]
        corner = np.linalg.inv(kernel[old:] + _PENALTY * np.eye(len(new)) - kernel[:old].T @ solved)
        side = -solved @ corner
        return Ridge(points, bordered(self.inverse - np.dot(side, solved.T), np.vstack([side, corner])))

    def weights(self, targets: np.ndarray) -> np.ndarray:
        return self.inverse @ targets

    def evidence(self, queries: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _kernel(_unit(queries) @ self.points.T) @ weights

    def held_out(self, targets: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """What each point would be given had its whole group been left out."""
        errors = weights / np.diag(self.inverse)[:, None]
        for group in np.flatnonzero(np.bincount(groups) > 1):
            rows = np.flatnonzero(groups == group)
            errors[rows] = np.linalg.solve(self.inverse[np.ix_(rows, rows)], weights[rows])
        return targets - errors


def bordered(square: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A symmetric matrix with further columns, and rows to match."""
    old, whole = len(square), np.empty((len(columns),) * 2)
    whole[:old, :old], whole[:, old:], whole[old:, :old] = square, columns, columns[:old].T
    return whole


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows) + 1e-12)[:, None]


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (cosines - 1))
