"""Whether two images are shots of the very same surface, and whether an image shows anything."""

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.sense.resampling import resize

_BLOCKS, _BLOCK_SIDE = 6, 16


def grain(pixels: np.ndarray) -> np.ndarray:
    """The fine detail of each of 36 blocks."""
    side = _BLOCKS * _BLOCK_SIDE
    small = cv2.GaussianBlur(resize(to_grey(pixels), (side, side)).astype(np.float32), (0, 0), 0.8)
    detail = (small - cv2.blur(small, (7, 7))).reshape(_BLOCKS, _BLOCK_SIDE, _BLOCKS, _BLOCK_SIDE)
    return detail.transpose(0, 2, 1, 3).reshape(_BLOCKS**2, -1)


def tint(pixels: np.ndarray) -> np.ndarray:
    """How far the mean colour is from grey, whatever the brightness."""
    means = np.array(cv2.mean(pixels)[:3] if pixels.ndim == 3 else (0, 0, 0), np.float32)
    return (means - means.mean()) / (means.mean() + 20)


def contrast(blocks: np.ndarray) -> float:
    """How much detail the busiest blocks hold, in grey levels."""
    return float(np.sort(blocks.std(axis=1))[-2])


def likeness(blocks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The correlation with each of `others` that nearly all blocks reach.

    Parts of one design agree along their edges. Only shots of one part also agree in between.
    """
    own, theirs = np.vecdot(blocks, blocks), np.vecdot(others, others)
    correlations = np.vecdot(others, blocks) / np.sqrt(own * theirs + 1e-6)
    blank = own + theirs < 1e-3
    ordered = np.sort(np.where(blank, 1, correlations), axis=1)
    return ordered[np.arange(len(others)), (0.15 * (~blank).sum(axis=1)).astype(int)]
