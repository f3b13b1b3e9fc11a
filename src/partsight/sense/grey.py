"""Checks and simple statistics of the 8-bit grey images that locating and gauging take."""

import cv2
import numpy as np

_ROUNDING_NOISE = 0.3


def require_grey(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray) or image.ndim != 2 or image.dtype != np.uint8 or not image.size:
        got = (
            f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        )
        raise ValueError(f"expected a grey image as a 2-D uint8 array, got {got}")


def noise_level(image: np.ndarray) -> float:
    """The deviation of pixel noise in grey levels, from a filter that is blind to edges along the axes."""
    second = np.array([1, -2, 1], np.float32)
    residue = np.abs(cv2.sepFilter2D(image, cv2.CV_32F, second, second))
    return max(float(np.median(residue)) / (0.6745 * 6), _ROUNDING_NOISE)
