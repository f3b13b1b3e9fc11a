"""Staggered fields of view. Neighbours overlap by half, so anything up to half a side is whole in one."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def staggered_fields(width: int, height: int, side: int) -> np.ndarray:
    """Rows of X, Y, W, H that cover an image; the last of each row and column is flush with its edge."""
    if min(width, height) < 1 or side < 2:
        raise ValueError(f"Cannot cover {width} x {height} pixels with fields of side {side}.")
    field_width, field_height = min(side, width), min(side, height)
    lefts = np.append(np.arange(0, width - field_width, side // 2), width - field_width)
    tops = np.append(np.arange(0, height - field_height, side // 2), height - field_height)
    return np.stack(np.meshgrid(lefts, tops, field_width, field_height), axis=-1).reshape(-1, 4)


def field_pixels(grey: np.ndarray, side: int) -> np.ndarray:
    """A view of every staggered field that fits, shaped (rows, columns, side, side)."""
    return sliding_window_view(grey, (side, side))[:: side // 2, :: side // 2]


def scales(grey: np.ndarray, count: int, smallest_side: int) -> list[np.ndarray]:
    """The image and its halvings, so that a field of one size sees twice as far at each."""
    levels = [grey]
    while len(levels) < count and min(levels[-1].shape) >= 2 * smallest_side:
        height, width = (size // 2 for size in levels[-1].shape)
        even = levels[-1][: 2 * height, : 2 * width]
        levels.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
    return levels
