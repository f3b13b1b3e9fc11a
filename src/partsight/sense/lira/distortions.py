"""The shifted, skewed and turned copies that LIRA trains and recognises with."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

# Straight before diagonal and near before far, so that the first 4, 8 or 12 are symmetric sets.
_STEPS = (
    *((1, 0), (-1, 0), (0, 1), (0, -1)),
    *((1, 1), (-1, -1), (1, -1), (-1, 1)),
    *((2, 0), (-2, 0), (0, 2), (0, -2)),
)


class Distortion(NamedTuple):
    """A shift in pixels, and a skew and an anticlockwise turn in degrees about the centre."""

    right: int = 0
    down: int = 0
    skew: float = 0.0
    turn: float = 0.0


def distortions(
    shifts: int, skews: Sequence[float] = (), turns: Sequence[float] = ()
) -> tuple[Distortion, ...]:
    """Return the original, then the nearest shifts, then each skew and each turn."""
    if not 0 <= shifts <= len(_STEPS):
        raise ValueError(f"the number of shifts must be from 0 to {len(_STEPS)}, not {shifts}")
    if not all(abs(skew) < 90 for skew in skews) or not all(map(math.isfinite, turns)):
        raise ValueError(f"skews must be within ±90° and turns finite, not {skews} and {turns}")
    return (
        Distortion(),
        *(Distortion(*step) for step in _STEPS[:shifts]),
        *(Distortion(skew=skew) for skew in skews),
        *(Distortion(turn=turn) for turn in turns),
    )


def distort(image: np.ndarray, distortion: Distortion, background: int | None = None) -> np.ndarray:
    """Return a distorted copy. What comes into view is `background`, or else the nearest edge pixel."""
    right, down, skew, turn = distortion
    rows, columns = image.shape
    border = cv2.BORDER_REPLICATE if background is None else cv2.BORDER_CONSTANT
    fill = (background or 0,)
    if skew or turn:
        middle = (rows - 1) / 2
        slope = math.tan(math.radians(skew))
        lean = np.array([[1, -slope, slope * middle], [0, 1, 0], [0, 0, 1]])
        matrix = cv2.getRotationMatrix2D(((columns - 1) / 2, middle), turn, 1) @ lean
        image = cv2.warpAffine(image, matrix, (columns, rows), borderMode=border, borderValue=fill)
    if right or down:
        pad = max(abs(right), abs(down))
        padded = cv2.copyMakeBorder(image, pad, pad, pad, pad, border | cv2.BORDER_ISOLATED, value=fill)
        image = padded[pad - down : pad - down + rows, pad - right : pad - right + columns]
    return image


def binarise(images: np.ndarray) -> np.ndarray:
    """Return 1 where a pixel is above twice its image's mean, as for bright strokes on a dark ground.

    Where twice the mean is out of range the image is not of that kind, and the cut stays just under
    its brightest pixel, so that an image that is already binary is unchanged.
    """
    pixels = images.shape[1] * images.shape[2]
    twice_mean = 2 * images.sum(axis=(1, 2), dtype=np.int64) // pixels
    cut = np.minimum(twice_mean, np.maximum(images.max(axis=(1, 2)), 1) - 1).astype(np.uint8)
    return (images > cut[:, None, None]).view(np.uint8)
