"""Backbone features at every eighth pixel of an image of any size."""

import cv2
import numpy as np

from partsight.sense.backbones.networks import EfficientNet

STRIDE = 8  # the cell in row r and column c is centred on the pixel (STRIDE * c, STRIDE * r)
_STAGES = (1, 2, 3)  # at strides 4, 8 and 16; later ones see so much that touching things merge


def dense_features(pixels: np.ndarray) -> np.ndarray:
    """Return a (rows, columns, channels) array for a uint8 image, grey or RGB."""
    height, width = pixels.shape[:2]
    padded = cv2.copyMakeBorder(pixels, 0, -height % 16, 0, -width % 16, cv2.BORDER_REPLICATE)
    maps = EfficientNet()._maps(padded, padded.shape[0] // 16, padded.shape[1] // 16, _STAGES)
    fine, middle, coarse = (np.ascontiguousarray(channels.transpose(1, 2, 0)) for channels in maps)
    layers = [cv2.pyrDown(fine), middle, cv2.pyrUp(coarse)]
    return np.concatenate(layers, axis=2)[: -(-height // STRIDE), : -(-width // STRIDE)]
