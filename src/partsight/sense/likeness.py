"""Whether two images are shots of the very same surface, and what shade it has."""

from itertools import product

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.sense.resampling import resize

_BLOCKS, _BLOCK_SIDE = 6, 16
_SLIPS = tuple(product((-2, 0, 2), repeat=2))  # pixels by which a block may lie elsewhere in another shot


def grain(pixels: np.ndarray) -> np.ndarray:
    """The fine detail of each of 36 blocks."""
    side = _BLOCKS * _BLOCK_SIDE
    small = cv2.GaussianBlur(resize(to_grey(pixels), (side, side)).astype(np.float32), (0, 0), 0.8)
    return _as_blocks(small - cv2.blur(small, (7, 7)))


def tint(pixels: np.ndarray) -> np.ndarray:
    """Return how far the mean colour is from grey, whatever the brightness."""
    means = np.array(cv2.mean(pixels)[:3] if pixels.ndim == 3 else (0, 0, 0), np.float32)
    return (means - means.mean()) / (means.mean() + 20)


def likeness(blocks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The correlation with each of `others` that nearly all blocks reach.

    Parts of one design agree along their edges. Only shots of one part also agree in between.
    """
    detail = (
        blocks.reshape(_BLOCKS, _BLOCKS, _BLOCK_SIDE, -1)
        .transpose(0, 2, 1, 3)
        .reshape(_BLOCKS * _BLOCK_SIDE, -1)
    )
    slipped = np.stack([_as_blocks(np.roll(detail, each, (0, 1))) for each in _SLIPS], axis=2)
    own, theirs = np.square(slipped).sum(axis=1), np.vecdot(others, others)
    products = (others.transpose(1, 0, 2) @ slipped).transpose(1, 0, 2)
    correlations = (products / np.sqrt(own * theirs[..., None] + 1e-6)).max(axis=2)
    blank = np.vecdot(blocks, blocks) + theirs < 1e-3
    ordered = np.sort(np.where(blank, 1, correlations), axis=1)
    return ordered[np.arange(len(others)), (0.15 * (~blank).sum(axis=1)).astype(int)]


def _as_blocks(detail: np.ndarray) -> np.ndarray:
    return detail.reshape(_BLOCKS, _BLOCK_SIDE, _BLOCKS, -1).transpose(0, 2, 1, 3).reshape(_BLOCKS**2, -1)
