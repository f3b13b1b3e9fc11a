"""The features that a task can be told to use, by name."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal, Protocol

import numpy as np

from partsight.images import to_grey
from partsight.sense.backbones.networks import Dinov2, EfficientNet
from partsight.sense.resampling import resize


class Features(Protocol):
    """Describes a whole image, or each cell of a grid over it, by a vector."""

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        """Return one float32 vector for a uint8 image of any size, grey or RGB."""

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """Return a (rows, columns, length) float32 array."""


class Pixels:
    """The grey levels of a shrunk image."""

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        return self._split(pixels, 1, 1, 32)[0, 0]

    def cells(self, pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
        return self._split(pixels, rows, columns, 12)

    def _describe(self, patches: np.ndarray) -> np.ndarray:
        return patches

    def _split(self, pixels: np.ndarray, rows: int, columns: int, side: int) -> np.ndarray:
        grey = resize(to_grey(pixels), (side * columns, side * rows)).astype(np.float32) / 255
        patches = grey.reshape(rows, side, columns, side).transpose(0, 2, 1, 3)
        return self._describe(patches).reshape(rows, columns, -1)


class Fft(Pixels):
    """The magnitude of the spectrum, mean brightness included. It does not say where anything is."""

    def vector(self, pixels: np.ndarray) -> np.ndarray:
        return self._split(pixels, 1, 1, 64)[0, 0]

    def _describe(self, patches: np.ndarray) -> np.ndarray:
        return np.abs(np.fft.rfft2(patches, norm="ortho"))


def _dense_lira(pooling: Literal["mirrors", "turns"]) -> Features:
    from partsight.sense.lira.features import DenseLiraFeatures  # Numba is slow to import

    return DenseLiraFeatures(pooling)


FEATURES: dict[str, Callable[[], Features]] = {
    "efficientnet-b0": EfficientNet,
    "dinov2-small": Dinov2,
    "dense-lira": partial(_dense_lira, "mirrors"),
    "dense-lira-any-angle": partial(_dense_lira, "turns"),
    "pixels": Pixels,
    "fft": Fft,
}


@cache
def features_named(names: str) -> tuple[Features, ...]:
    """Return one name, or several joined by `+`."""
    return tuple(FEATURES[name]() for name in names.split("+"))
