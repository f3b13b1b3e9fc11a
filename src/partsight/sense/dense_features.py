"""Backbone features at every eighth pixel of an image of any size."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from partsight.sense.backbones.networks import EfficientNet

STRIDE = 8  # the cell in row r and column c is centred on the pixel (STRIDE * c, STRIDE * r)
_STAGES = (1, 2, 3)  # at strides 4, 8 and 16; later ones see so much that touching things merge
_TILE, _MARGIN = 768, 48  # pixels; a whole large image would take a gigabyte in the network


def dense_features(pixels: np.ndarray) -> np.ndarray:
    """Return a (rows, columns, channels) array for a uint8 image, grey or RGB."""
    return np.vstack(
        [
            np.hstack(
                [_of_tile(pixels[rows, columns])[down, across] for columns, across in _spans(pixels.shape[1])]
            )
            for rows, down in _spans(pixels.shape[0])
        ]
    )


def _spans(length: int) -> Iterator[tuple[slice, slice]]:
    """Yield each tile's pixels along one axis with their margin, and its cells without it."""
    side = 16 * math.ceil(length / math.ceil(length / _TILE) / 16)
    for start in range(0, length, side):
        before = min(start, _MARGIN)
        yield (
            slice(start - before, start + side + _MARGIN),
            slice(before // STRIDE, (before + side) // STRIDE),
        )


def _of_tile(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    padded = cv2.copyMakeBorder(pixels, 0, -height % 16, 0, -width % 16, cv2.BORDER_REPLICATE)
    maps = EfficientNet().maps(padded, padded.shape[0] // 16, padded.shape[1] // 16, _STAGES)
    fine, middle, coarse = (np.ascontiguousarray(channels.transpose(1, 2, 0)) for channels in maps)
    layers = [cv2.pyrDown(fine), middle, cv2.pyrUp(coarse)]
    return np.concatenate(layers, axis=2)[: -(-height // STRIDE), : -(-width // STRIDE)]
