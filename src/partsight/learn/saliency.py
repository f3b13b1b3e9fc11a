"""Learned attention: where an image is unlike the surfaces seen so far. It needs no labels.

At each of four scales, CCIPCA learns filters that all staggered fields share. A field is described by its
brightness, by its energy in three bands of filters, and by the energy they fail to reconstruct. Each is
taken against the field's surround, which cancels uneven light. Saliency is how unusual that description is.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from partsight.learn.amnesic import amnesic_mean
from partsight.learn.ccipca import CCIPCA
from partsight.sense.fields import field_pixels, scales
from partsight.sense.grey import require_grey

SIDE = 8
CELL = SIDE // 2  # image pixels per cell of a saliency map
SCALES = 4
BAND_OF_FILTER = np.repeat([0, 1, 2], [2, 6, 8])
RESIDUE, BRIGHTNESS, CHANNELS = 3, 4, 5
POOL, SURROUND, NEIGHBOUR = (3, 3), (15, 15), 3  # in fields
SMALLEST_SIDE = 2 * SIDE
FIELDS_PER_LESSON = 3000


class Layer(NamedTuple):
    filters: CCIPCA
    moments: np.ndarray  # of the descriptions, whose mean is zero
    usual: float  # the 99th percentile of their Mahalanobis lengths
    images: int

    @classmethod
    def untaught(cls) -> "Layer":
        return cls(CCIPCA.untaught(SIDE**2, len(BAND_OF_FILTER)), np.zeros((CHANNELS, CHANNELS)), 0.0, 0)

    def learn(self, level: np.ndarray) -> "Layer":
        fields, images = field_pixels(level, SIDE), self.images + 1
        rows, columns = (
            np.random.default_rng(images).integers(fields.shape[:2], size=(FIELDS_PER_LESSON, 2)).T
        )
        samples = fields[rows, columns].reshape(FIELDS_PER_LESSON, -1)
        filters = self.filters.learn(samples - samples.mean(axis=1, keepdims=True))
        described = _describe(level, filters).astype(np.float64)
        flat = described.reshape(CHANNELS, -1)
        moments = amnesic_mean(self.moments, flat @ flat.T / flat.shape[1], images)
        usual = amnesic_mean(np.array(self.usual), np.quantile(_lengths(described, moments), 0.99), images)
        return Layer(filters, moments, float(usual), images)

    def saliency(self, level: np.ndarray) -> np.ndarray:
        return _lengths(_describe(level, self.filters), self.moments * max(self.usual, 1) ** 2)


class Saliency(NamedTuple):
    """`Saliency()` is untaught, and `learn` returns a new one."""

    layers: tuple[Layer, ...] = ()

    def learn(self, grey: np.ndarray) -> "Saliency":
        levels = _levels(grey, SCALES)
        layers = [*self.layers, *[Layer.untaught()] * (len(levels) - len(self.layers))]
        return Saliency((*map(Layer.learn, layers, levels), *layers[len(levels) :]))

    def map(self, grey: np.ndarray) -> np.ndarray:
        """A value for every CELL x CELL pixels: the highest of any scale, with 1 as its 99th percentile."""
        if not self.layers:
            raise ValueError("Attention has not been shown any image yet.")
        *finer, combined = map(Layer.saliency, self.layers, _levels(grey, len(self.layers)))
        for layer in reversed(finer):
            combined = np.maximum(layer, _doubled(combined, layer.shape))
        return combined

    def to_arrays(self) -> dict[str, np.ndarray]:
        rows = [(*layer.filters, *layer[1:]) for layer in self.layers]
        return {name: np.array([row[index] for row in rows]) for index, name in enumerate(_SAVED)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Saliency":
        blank = Layer.untaught()
        shapes = [np.shape(value) for value in (*blank.filters, *blank[1:])]
        for name, shape in zip(_SAVED, shapes, strict=True):
            if name not in arrays or any(np.shape(value) != shape for value in arrays[name]):
                raise ValueError(f"These arrays are not a saved Saliency: '{name}' is missing or damaged.")
        return cls(
            tuple(
                Layer(CCIPCA(mean, vectors, int(seen)), moments, float(usual), int(images))
                for mean, vectors, seen, moments, usual, images in zip(
                    *(arrays[n] for n in _SAVED), strict=True
                )
            )
        )


_SAVED = (*CCIPCA._fields, *Layer._fields[1:])


def _levels(grey: np.ndarray, count: int) -> list[np.ndarray]:
    require_grey(grey, any_depth=True)
    if min(grey.shape) < SMALLEST_SIDE:
        raise ValueError(f"Attention needs an image of at least {SMALLEST_SIDE} pixels a side.")
    return scales(np.ascontiguousarray(grey, np.float32), count, SMALLEST_SIDE)


def _doubled(coarse: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """On the next finer grid, where the centre of coarse field i is that of field 2i + 1."""
    to_fine = np.array([[2.0, 0, 1], [0, 2.0, 1]])
    return cv2.warpAffine(coarse, to_fine, shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def _lengths(described: np.ndarray, moments: np.ndarray) -> np.ndarray:
    ridge = np.diag(1e-4 * moments.diagonal() + 1e-12)
    whitening = np.linalg.inv(np.linalg.cholesky(moments + ridge)).astype(described.dtype)
    whitened = np.einsum("ij,jkl->ikl", whitening, described)
    return np.sqrt(np.einsum("ijk,ijk->jk", whitened, whitened))


def _describe(level: np.ndarray, filters: CCIPCA) -> np.ndarray:
    channels = np.zeros((CHANNELS, *field_pixels(level, SIDE).shape[:2]), np.float32)
    _measure_fields(level, np.ascontiguousarray(filters.axes(), np.float32), channels)
    # Energies far below the weakest filter's are noise, which the logarithm would magnify.
    variances = np.linalg.norm(filters.vectors, axis=1)
    floor = float(0.1 * variances.min() + 1e-5 * variances.max() + 1e-12)
    for energy in channels[:BRIGHTNESS]:
        np.log(cv2.blur(energy, POOL) + floor, out=energy)
        energy -= cv2.blur(energy, SURROUND)
    channels[BRIGHTNESS] = _unexpected_brightness(channels[BRIGHTNESS])
    return channels


def _unexpected_brightness(brightness: np.ndarray) -> np.ndarray:
    """What a field's neighbours fail to predict, trusting most those that lie along the tool marks."""
    # An odd reflection continues a slope of light past the edge, where a mirror would make a ridge of it.
    padded = np.pad(brightness, NEIGHBOUR, mode="reflect", reflect_type="odd")
    shifted = sliding_window_view(padded, brightness.shape)[::NEIGHBOUR, ::NEIGHBOUR]
    opposites = [((1, 0), (1, 2)), ((0, 1), (2, 1)), ((0, 0), (2, 2)), ((0, 2), (2, 0))]
    errors = np.array([2 * brightness - shifted[one] - shifted[other] for one, other in opposites])
    sample = errors[:, ::2, ::2].reshape(len(errors), -1).astype(np.float64)
    moments = np.einsum("ik,jk->ij", sample, sample)
    weights = np.linalg.inv(moments + (1e-3 * moments.trace() + 1e-12) * np.eye(len(errors))).sum(axis=1)
    return np.einsum("i,ijk->jk", (weights / weights.sum()).astype(np.float32), errors)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _measure_fields(level: np.ndarray, axes: np.ndarray, channels: np.ndarray) -> None:
    """Inner loops run along a row of fields, so that they vectorise."""
    _, rows, columns = channels.shape
    pixels, response = np.empty((SIDE**2, columns), np.float32), np.empty(columns, np.float32)
    for row in range(rows):
        mean, residue = channels[BRIGHTNESS, row], channels[RESIDUE, row]
        for pixel in range(SIDE**2):
            line, values = level[row * CELL + pixel // SIDE, pixel % SIDE :], pixels[pixel]
            for column in range(columns):
                values[column] = line[column * CELL]
                mean[column] += values[column] * np.float32(1 / SIDE**2)
        for pixel in range(SIDE**2):
            values = pixels[pixel]
            for column in range(columns):
                values[column] -= mean[column]
                residue[column] += values[column] * values[column]
        for axis in range(len(axes)):
            response[:] = 0
            for first in range(0, SIDE**2, SIDE):
                weights, block = axes[axis, first : first + SIDE], pixels[first : first + SIDE]
                for column in range(columns):
                    total = response[column]
                    for pixel in range(SIDE):
                        total += weights[pixel] * block[pixel, column]
                    response[column] = total
            band = channels[BAND_OF_FILTER[axis], row]
            for column in range(columns):
                band[column] += response[column] * response[column]
                residue[column] = max(residue[column] - response[column] * response[column], np.float32(0))
