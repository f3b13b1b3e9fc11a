"""Dense LIRA as a task's features."""

import numpy as np

from partsight.sense.lira.dense import DenseLira, Pooling
from partsight.sense.resampling import resize

_MOST_PIXELS = 320**2
_CELL = 24  # pixels; a field is two cells wide


class DenseLiraFeatures:
    """Dense LIRA as the features of a task."""

    def __init__(self, pooling: Pooling) -> None:
        self._dense = DenseLira(pooling=pooling)

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        return self._dense(_bounded(pixels))

    def zoomed(self, pixels: np.ndarray) -> np.ndarray:
        return self._dense.zoomed(_bounded(pixels))

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        return self._dense.fields(resize(pixels, (_CELL * columns, _CELL * rows)), 2 * _CELL, _CELL)


def _bounded(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    if (shrink := (_MOST_PIXELS / (height * width)) ** 0.5) >= 1:
        return pixels
    return resize(pixels, (max(1, round(width * shrink)), max(1, round(height * shrink))))
