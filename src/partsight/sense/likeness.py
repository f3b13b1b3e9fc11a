"""Whether two images are shots of the very same surface, and what shade it has."""

from itertools import product

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.sense.resampling import resize

_BLOCKS, _BLOCK_SIDE = 6, 16
_SLIPS = tuple(product((-2, 0, 2), repeat=2))  # pixels by which a block may lie elsewhere in another shot
_STANDS_OUT = 0.2  # above the likeness that nearly all pairs of images stay under
NEAR_COPIES = (0.8, 0.95, 0.98)
_EXACT_COPIES = 0.9999


def grain(pixels: np.ndarray) -> np.ndarray:
    """Return the fine detail of an image, in 36 blocks."""
    side = _BLOCKS * _BLOCK_SIDE
    small = cv2.GaussianBlur(resize(to_grey(pixels), (side, side)).astype(np.float32), (0, 0), 0.8)
    return _as_blocks(small - cv2.blur(small, (7, 7)))


def tint(pixels: np.ndarray) -> np.ndarray:
    """Return how far the mean colour is from grey, whatever the brightness."""
    means = np.array(cv2.mean(pixels)[:3] if pixels.ndim == 3 else (0, 0, 0), np.float32)
    return (means - means.mean()) / (means.mean() + 20)


def likeness(blocks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return, for each grain in `others`, the correlation with this one that nearly all blocks reach.

    Parts of one design agree along their edges. Only shots of one part also agree in between.
    """
    detail = (
        blocks.reshape(_BLOCKS, _BLOCKS, _BLOCK_SIDE, -1)
        .transpose(0, 2, 1, 3)
        .reshape(_BLOCKS * _BLOCK_SIDE, -1)
    )
    slipped = np.stack([_as_blocks(np.roll(detail, slip, (0, 1))) for slip in _SLIPS], axis=2)
    own, theirs = np.square(slipped).sum(axis=1), np.vecdot(others, others)
    products = (others.transpose(1, 0, 2) @ slipped).transpose(1, 0, 2)
    correlations = (products / np.sqrt(own * theirs[..., None] + 1e-6)).max(axis=2)
    blank = np.vecdot(blocks, blocks) + theirs < 1e-3
    ordered = np.sort(np.where(blank, 1, correlations), axis=1)
    return ordered[np.arange(len(others)), (0.15 * (~blank).sum(axis=1)).astype(int)]


def likeness_table(grains: np.ndarray) -> np.ndarray:
    """Return a square table of each grain's likeness with the earlier ones. The rest of it is 0."""
    table = np.zeros((len(grains),) * 2, np.float32)
    for index in range(1, len(grains)):
        table[index, :index] = likeness(grains[index], grains[:index])
    return table


def same_part_threshold(table: np.ndarray, least_parts: int, trusted: bool) -> float:
    """Return the likeness above which two images show one part: the lowest that leaves `least_parts`.

    Finely made parts all look alike, so among them only much closer images count as one part. If even
    near copies would be too few, a `trusted` sample is taken to show different parts all the same.
    """
    usual = np.quantile(table[np.tril_indices(len(table), -1)], 0.85) if len(table) > 1 else 1
    # Another exposure or crop of a part is far less alike than a copy, but far more than another part.
    loosest = min(float(usual) + _STANDS_OUT, NEAR_COPIES[1])
    for threshold in (loosest, *(level for level in NEAR_COPIES if level > loosest)):
        if (~np.tril(table > threshold, -1).any(axis=1)).sum() >= least_parts:
            return threshold
    return _EXACT_COPIES if trusted else NEAR_COPIES[-1]


def _as_blocks(detail: np.ndarray) -> np.ndarray:
    return detail.reshape(_BLOCKS, _BLOCK_SIDE, _BLOCKS, -1).transpose(0, 2, 1, 3).reshape(_BLOCKS**2, -1)
