"""Staggered fields of view. Neighbours overlap by half, so anything up to half a side is whole in one."""

import numpy as np


def staggered_fields(width: int, height: int, side: int) -> np.ndarray:
    """Return rows of X, Y, W, H that cover an image; the last ones are flush with its edges."""
    if min(width, height) < 1 or side < 2:
        raise ValueError(f"Cannot cover {width} x {height} pixels with fields of side {side}.")
    field_width, field_height = min(side, width), min(side, height)
    lefts = np.append(np.arange(0, width - field_width, side // 2), width - field_width)
    tops = np.append(np.arange(0, height - field_height, side // 2), height - field_height)
    return np.stack(np.meshgrid(lefts, tops, field_width, field_height), axis=-1).reshape(-1, 4)
