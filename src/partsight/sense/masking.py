"""Painting over the parts of an image that are to be ignored."""

import numpy as np

from partsight.errors import ImageError
from partsight.result import Box
from partsight.sense.resampling import box_slices


def paint_over(pixels: np.ndarray, boxes: tuple[Box, ...]) -> np.ndarray:
    """Fill boxes with the colour of the rest, so that nothing in them reaches any feature."""
    return paint_under(pixels, mask_of(boxes, pixels.shape)) if boxes else pixels


def paint_under(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Fill what a mask marks with the colour of the rest."""
    sample = pixels[::4, ::4][mask[::4, ::4] == 0]
    if not sample.size:
        raise ImageError("the ignore-regions cover the whole image")
    painted = pixels.copy()
    painted[mask > 0] = np.median(sample, axis=0)
    return painted


def mask_of(boxes: tuple[Box, ...], shape: tuple[int, ...]) -> np.ndarray:
    """Return a uint8 image that is 255 inside the boxes."""
    mask = np.zeros(shape[:2], np.uint8)
    for box in boxes:
        mask[box_slices(box)] = 255
    return mask
