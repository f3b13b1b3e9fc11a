"""Kernel ridge regression that tells the patches of taught defects from the most novel good ones."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import inv

from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.encoding import Patches


class Discriminant:
    """It has an output for each name of a defect, which is near 1 on such a defect and 0 on good patches."""

    def __init__(self, samples: Sequence[tuple[Patches, int, str | None]]) -> None:
        """Each sample has patches, the part that they came from, and their defect's name or None."""
        self.labels = sorted({label for _, _, label in samples if label})
        counts = [len(patches) for patches, _, _ in samples]
        self._groups = np.repeat([group for _, group, _ in samples], counts)
        targets = np.repeat(
            [[label == name for name in self.labels] for _, _, label in samples], counts, axis=0
        )
        points = _vectors(Patches.joined([patches for patches, _, _ in samples]))
        self._centre = points.mean(axis=0)
        self._points = points - self._centre
        self._squares = np.vecdot(self._points, self._points)
        self._sharpness = CONFIG.kernel_sharpness / max(float(self._squares.mean()), 1e-6)
        kernel = self._kernel(self._points)
        kernel.flat[:: len(kernel) + 1] += CONFIG.ridge_penalty
        self._inverse = inv(kernel, overwrite_a=True, check_finite=False)
        self._weights = self._inverse @ targets.astype(np.float32)

    def responses(self, patches: Patches) -> np.ndarray:
        """Return a (patches, labels) array."""
        return self._kernel(_vectors(patches) - self._centre) @ self._weights

    def held_out(self, patches: Patches, groups: np.ndarray) -> np.ndarray:
        """Return the responses that each patch would get had its part never been taught."""
        kernel = self._kernel(_vectors(patches) - self._centre)
        responses = kernel @ self._weights
        for group in np.intersect1d(groups, self._groups):
            own, rows = self._groups == group, groups == group
            share = np.linalg.solve(self._inverse[np.ix_(own, own)], self._weights[own])
            responses[rows] -= kernel[rows] @ (share.T @ self._inverse[own]).T
        return responses

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        exponents = vectors @ self._points.T
        exponents -= self._squares / 2
        exponents -= np.vecdot(vectors, vectors)[:, None] / 2
        exponents *= 2 * self._sharpness
        return np.exp(exponents, out=exponents)


def _vectors(patches: Patches) -> np.ndarray:
    """Only the direction counts in each layer, so that a faint defect resembles a bold one of its kind."""
    layers = (layer.codes.astype(np.float32) for layer in patches.layers)
    return np.hstack([values / np.sqrt(np.vecdot(values, values) + 1e-6)[:, None] for values in layers])
