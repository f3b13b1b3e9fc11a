"""Checks and simple statistics of grey images."""

import cv2
import numpy as np

_ROUNDING_NOISE = 0.3


def require_grey(image: np.ndarray, any_depth: bool = False) -> None:
    """Raise a ValueError unless this is a grey image, of uint8 or with `any_depth` of any type."""
    is_array = isinstance(image, np.ndarray)
    if not (is_array and image.ndim == 2 and image.size and (any_depth or image.dtype == np.uint8)):
        got = f"{image.dtype} of shape {image.shape}" if is_array else type(image).__name__
        raise ValueError(
            f"expected a grey image as a 2-D {'array' if any_depth else 'uint8 array'}, got {got}"
        )
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise ValueError("the image has pixels that are not finite")


def noise_level(image: np.ndarray) -> float:
    """Return the deviation of pixel noise in grey levels, by a filter that is blind to upright edges."""
    second = np.array([1, -2, 1], np.float32)
    residue = np.abs(cv2.sepFilter2D(image, cv2.CV_32F, second, second))
    return max(float(np.median(residue)) / (0.6745 * 6), _ROUNDING_NOISE)
