"""A learned counter: from an image to a heat map of the things' centres, and its peaks."""

from dataclasses import dataclass

import numpy as np

from partsight.learn.counting.peaks import Peaks, find_peaks
from partsight.sense.dense_features import dense_features
from partsight.sense.resampling import resize, stretch, transform

_SHARPNESS = 5.0


@dataclass(frozen=True)
class Kernel:
    """Compares features with prototypes. Far from all of them it gives 0, so what is strange is no thing."""

    mean: np.ndarray
    gain: np.ndarray
    prototypes: np.ndarray  # as `normalised` gives them

    def normalised(self, features: np.ndarray) -> np.ndarray:
        """Return a row of unit length for each cell."""
        rows = (features.reshape(-1, len(self.mean)) - self.mean) * self.gain
        return rows / np.sqrt(np.vecdot(rows, rows) + 1e-12)[:, None]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        values = rows @ (_SHARPNESS * self.prototypes.T)
        values -= _SHARPNESS
        return np.exp(values, out=values)


@dataclass(frozen=True)
class Counter:
    """Finds things like those that it was trained on."""

    zoom: float  # to the working scale
    size: tuple[float, float]  # of a typical box, in the image's pixels
    spacing: float  # the least distance between two things, at the working scale
    kernel: Kernel
    weights: np.ndarray
    threshold: float

    def find(self, pixels: np.ndarray) -> Peaks:
        """Return the candidates in a uint8 image, in its own pixels. Those from `threshold` up are things."""
        working = zoomed(pixels, self.zoom)
        features = dense_features(working)
        heat = self.kernel(self.kernel.normalised(features)) @ self.weights
        points, scores = find_peaks(heat.reshape(features.shape[:2]), self.spacing)
        return Peaks(transform(stretch(working.shape, pixels.shape), points), scores)


def zoomed(pixels: np.ndarray, zoom: float) -> np.ndarray:
    """Return the image resized by a factor."""
    height, width = (max(1, round(side * zoom)) for side in pixels.shape[:2])
    return resize(pixels, (width, height))
