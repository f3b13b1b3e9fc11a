"""Kernel ridge regression that tells the patches of taught defects from the most novel good ones."""

from collections.abc import Sequence

import numpy as np

from partsight.learn.patches.config import CONFIG
from partsight.learn.patches.encoding import Patches
from partsight.learn.ridge import Ridge


class Discriminant:
    """It has an output for each name of a defect, which is near 1 on such a defect and 0 on good patches."""

    def __init__(self, samples: Sequence[tuple[Patches, int, str | None]]) -> None:
        """Fit to samples of patches, the part that they came from, and their defect's name or None."""
        self.labels = sorted({label for _, _, label in samples if label})
        counts = [len(patches) for patches, _, _ in samples]
        self._groups = np.repeat([group for _, group, _ in samples], counts)
        targets = np.repeat(
            [[label == name for name in self.labels] for _, _, label in samples], counts, axis=0
        )
        points = _vectors(Patches.joined([patches for patches, _, _ in samples]))
        self._centre = points.mean(axis=0)
        points -= self._centre
        gamma = CONFIG.kernel_sharpness / max(float(np.vecdot(points, points).mean()), 1e-6)
        self._ridge = Ridge.fit(points, gamma, CONFIG.ridge_penalty, np.float32)
        self._weights = self._ridge.weights(targets.astype(np.float32))

    def responses(self, patches: Patches) -> np.ndarray:
        """Return a (patches, labels) array."""
        return self._ridge.predict(_vectors(patches) - self._centre, self._weights)

    def held_out(self, patches: Patches, groups: np.ndarray) -> np.ndarray:
        """Return the responses that each patch would get had its part never been taught."""
        queries = _vectors(patches) - self._centre
        responses = np.empty((len(queries), len(self.labels)), np.float32)
        for group in np.unique(groups):
            weights = self._ridge.weights_without(self._groups == group, self._weights)
            responses[groups == group] = self._ridge.predict(queries[groups == group], weights)
        return responses


def _vectors(patches: Patches) -> np.ndarray:
    """Only the direction counts in each layer, so that a faint defect resembles a bold one of its kind."""
    layers = (layer.codes.astype(np.float32) for layer in patches.layers)
    return np.hstack([values / np.sqrt(np.vecdot(values, values) + 1e-6)[:, None] for values in layers])
