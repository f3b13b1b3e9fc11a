"""Learned attention: where an image is unlike the surfaces seen so far. It needs no labels.

Each of four layers has CCIPCA filters that all its staggered fields share. The first reads the pixels, and
each further one reads the brightness and the filter energy of the layer below. A field is described by its
energy in two bands of filters, the energy that they fail to reconstruct, and its brightness. Each is taken
against the field's surround, which cancels uneven light. Saliency is how rare that description was in the
lessons, so the edges that every part has are not salient.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from partsight.learn.amnesic import amnesic_mean
from partsight.learn.ccipca import CCIPCA
from partsight.sense.grey import require_grey

CELL = 4  # image pixels per cell of a saliency map
SMALLEST_SIDE = 4 * CELL
_STRIDES = (CELL, 2, 2, 2)  # a field is two strides wide
_FILTERS, _COARSE_FILTERS = 6, 2
_BINS = 16  # for each of the four values of a description; they widen away from zero
_TICKS, _REACH = 4, 256  # of the tables that give the bin
_GRID = (np.arange(2 * _REACH + 1) - _REACH + 0.5) / _TICKS
_CONTRAST_BINS = np.digitize(_GRID, [-40, -20, -11, -7, -4.5, -3, -1.5, 0, 1.5, 3, 4.5, 7, 11, 20, 40])
_ENERGY_BINS = np.digitize(
    _GRID / 10, [-2.5, -1.5, -1, -0.6, -0.3, 0, 0.3, 0.6, 0.9, 1.2, 1.6, 2.1, 2.8, 3.8, 5]
)
_NOISE = 0.25  # the energy of one grey level; the logarithm would magnify anything below it
_DECAY = 2.5  # of the logarithm of a description's likelihood, for each bin away from a seen one
_FIELDS_PER_LESSON = 3000
_POOL, _SURROUND = (3, 3), 15  # in fields


class Layer(NamedTuple):
    """One layer of filters that are learned by incremental PCA."""

    filters: CCIPCA
    shares: np.ndarray  # of the fields, by description
    rarity: np.ndarray  # by description: 0 for the median field, 1 for the 99th percentile
    usual_contrast: float  # the median size of a field's brightness against its surround
    images: int

    @classmethod
    def untaught(cls, depth: int) -> "Layer":
        size = (2 * _STRIDES[depth]) ** 2 * (2 if depth else 1)
        return cls(CCIPCA.untaught(size, _FILTERS), np.zeros(_BINS**4), np.zeros(_BINS**4, np.float32), 0, 0)

    def learn(self, below: np.ndarray, stride: int) -> tuple["Layer", np.ndarray]:
        """Return the layer after one more lesson, and its output for the layer above."""
        images = self.images + 1
        fields = sliding_window_view(below, (len(below), 2 * stride, 2 * stride))[0, ::stride, ::stride]
        rows, columns = (
            np.random.default_rng(images).integers(fields.shape[:2], size=(_FIELDS_PER_LESSON, 2)).T
        )
        samples = fields[rows, columns].astype(np.float64)
        samples -= samples.mean(axis=(2, 3), keepdims=True)
        filters = self.filters.learn(samples.reshape(_FIELDS_PER_LESSON, -1))
        energies, contrast, output = _describe(below, stride, filters)
        usual = max(
            float(amnesic_mean(np.array(self.usual_contrast), np.median(np.abs(contrast)), images)), _NOISE
        )
        counts = np.bincount(_to_bins(energies, contrast, usual).ravel(), minlength=_BINS**4)
        shares = amnesic_mean(self.shares, counts / counts.sum(), images)
        return Layer(filters, shares, _rarity(shares), usual, images), output


class Saliency(NamedTuple):
    """`Saliency()` is untaught, and `learn` returns a new one."""

    layers: tuple[Layer, ...] = ()

    def learn(self, grey: np.ndarray) -> "Saliency":
        below, layers = _first_input(grey), []
        for depth, stride in enumerate(_STRIDES):
            if min(below.shape[1:]) < 2 * stride:
                break
            layer = self.layers[depth] if depth < len(self.layers) else Layer.untaught(depth)
            layer, below = layer.learn(below, stride)
            layers.append(layer)
        return Saliency((*layers, *self.layers[len(layers) :]))

    def map(self, grey: np.ndarray) -> np.ndarray:
        """Return the highest rarity of any layer for every CELL x CELL pixels; few good ones exceed 1."""
        if not self.layers:
            raise ValueError("Attention has not been shown any image yet.")
        below, maps = _first_input(grey), []
        for layer, stride in zip(self.layers, _STRIDES, strict=False):
            if min(below.shape[1:]) < 2 * stride:
                break
            energies, contrast, below = _describe(below, stride, layer.filters)
            maps.append(
                cv2.blur(layer.rarity.take(_to_bins(energies, contrast, layer.usual_contrast)), _POOL)
            )
        *finer, combined = maps
        for rarity in reversed(finer):
            combined = np.maximum(rarity, _doubled(combined, rarity.shape))
        return combined

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{name}{depth}": np.asarray(value)
            for depth, layer in enumerate(self.layers)
            for name, value in zip(_SAVED, (*layer.filters, *layer[1:]), strict=True)
        } | {"layers": np.array(len(self.layers))}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Saliency":
        try:
            rows = [[arrays[f"{name}{depth}"] for name in _SAVED] for depth in range(arrays["layers"].item())]
        except KeyError as error:
            raise ValueError(f"These arrays are not a saved Saliency: {error} is missing.") from error
        return cls(
            tuple(
                Layer(CCIPCA(mean, vectors, seen.item()), shares, rarity, usual.item(), images.item())
                for mean, vectors, seen, shares, rarity, usual, images in rows
            )
        )


_SAVED = (*CCIPCA._fields, *Layer._fields[1:])


def _first_input(grey: np.ndarray) -> np.ndarray:
    require_grey(grey, any_depth=True)
    if min(grey.shape) < SMALLEST_SIDE:
        raise ValueError(f"Attention needs an image of at least {SMALLEST_SIDE} pixels a side.")
    if grey.dtype != np.uint8:
        grey = grey.astype(np.float32) / np.float32(257 if grey.dtype == np.uint16 else 1)
    return np.ascontiguousarray(grey[None])


def _doubled(coarse: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the map on the grid below, where the centre of coarse field i lies at 2i + 1.5."""
    to_fine = np.array([[2.0, 0, 1.5], [0, 2.0, 1.5]])
    return cv2.warpAffine(coarse, to_fine, shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def _rarity(shares: np.ndarray) -> np.ndarray:
    # The heavy tail ranks descriptions that were never seen by how far they are from those that were.
    kernel = np.exp(-_DECAY * np.abs(np.subtract.outer(np.arange(_BINS), np.arange(_BINS))))
    likelihood = shares.reshape((_BINS,) * 4)
    for _ in range(4):
        likelihood = np.tensordot(likelihood, kernel, axes=(0, 0))
    surprise = -np.log(likelihood.ravel())
    usual, rare = np.quantile(surprise, [0.5, 0.99], weights=shares, method="inverted_cdf")
    return ((surprise - usual) / max(rare - usual, _DECAY)).astype(np.float32)


def _describe(below: np.ndarray, stride: int, filters: CCIPCA) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each field's log energies and its brightness, all against its surround, and the output."""
    channels, area = len(below), (2 * stride) ** 2
    means = np.kron(np.eye(channels), np.ones(area))
    axes = np.linalg.qr(np.vstack([means, filters.vectors]).T)[0].T / area**0.5
    axes[0] = np.abs(axes[0])
    shape = tuple(side // stride - 1 for side in below.shape[1:])
    output, energies = np.empty((2, *shape), np.float32), np.zeros((3, *shape), np.float32)
    _measure_fields(below, stride, np.ascontiguousarray(axes, np.float32), output, energies)
    for energy in energies:
        cv2.log(np.maximum(cv2.blur(energy, _POOL), 0) + np.float32(_NOISE), dst=energy)
        energy -= cv2.blur(energy, (_SURROUND,) * 2)
    # An odd reflection continues a slope of light past the edge, where a mirror would make a ridge of it.
    rim = _SURROUND // 2
    surround = cv2.blur(np.pad(output[0], rim, "reflect", reflect_type="odd"), (_SURROUND,) * 2)
    return energies, output[0] - surround[rim:-rim, rim:-rim], output


@njit(cache=True, nogil=True)
def _to_bins(energies: np.ndarray, contrast: np.ndarray, usual_contrast: float) -> np.ndarray:
    """Return the number of the bin that each field's description falls in."""
    bins, gain = np.empty(contrast.shape, np.uint16), _TICKS / usual_contrast
    for row in range(len(contrast)):
        for column in range(contrast.shape[1]):
            number = _CONTRAST_BINS[int(min(max(contrast[row, column] * gain + _REACH, 0), 2 * _REACH))]
            for band in range(3):
                tick = int(min(max(energies[band, row, column] * 10 * _TICKS + _REACH, 0), 2 * _REACH))
                number = number * _BINS + _ENERGY_BINS[tick]
            bins[row, column] = number
    return bins


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _measure_fields(
    below: np.ndarray, stride: int, axes: np.ndarray, output: np.ndarray, energies: np.ndarray
) -> None:
    """The first axes take each channel's mean. Inner loops run along a row of fields, so they vectorise."""
    channels, side, columns = len(below), 2 * stride, output.shape[2]
    phases = np.empty((channels * side, stride, columns + 1), np.float32)
    response, total = np.empty(columns, np.float32), np.empty(columns + 1, np.float32)
    for row in range(output.shape[1]):
        total[:] = 0
        for line in range(channels * side):
            source = below[line // side, row * stride + line % side]
            for phase in range(stride):
                values = phases[line, phase]
                for column in range(columns + 1):
                    value = np.float32(source[column * stride + phase])
                    values[column] = value
                    total[column] += value * value
        coarse, fine, residue = energies[0, row], energies[1, row], energies[2, row]
        for column in range(columns):
            residue[column] = (total[column] + total[column + 1]) * np.float32(1 / side**2)
        for axis in range(len(axes)):
            response[:] = 0
            for line in range(channels * side):
                for phase in range(0, stride, 2):
                    even, odd, at = phases[line, phase], phases[line, phase + 1], line * side + phase
                    a, b = axes[axis, at], axes[axis, at + 1]
                    c, d = axes[axis, at + stride], axes[axis, at + stride + 1]
                    for column in range(columns):
                        response[column] += (
                            a * even[column] + b * odd[column] + c * even[column + 1] + d * odd[column + 1]
                        )
            if axis == 0:
                output[0, row] = response
            for column in range(columns):
                residue[column] -= response[column] * response[column]
            if axis >= channels:
                band = coarse if axis < channels + _COARSE_FILTERS else fine
                for column in range(columns):
                    band[column] += response[column] * response[column]
        for column in range(columns):
            output[1, row, column] = np.sqrt(coarse[column] + fine[column])
