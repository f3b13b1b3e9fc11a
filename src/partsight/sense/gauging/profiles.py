"""Brightness profiles along short probes, and the sub-pixel place of a step in each. Points are x + iy."""

import cv2
import numpy as np

STEP = 0.5  # pixels between the samples of a profile


def sample(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the float32 (rows, columns, channels) values at a 2-D array of points."""
    x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
    values = cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.astype(np.float32).reshape(*points.shape, -1)


def slopes(profiles: np.ndarray, smoothing: float) -> np.ndarray:
    """Return the slope along each row in grey levels a pixel, after a Gaussian of `smoothing` pixels."""
    gaussian: np.ndarray = cv2.getGaussianKernel(2 * int(4 * smoothing / STEP) + 1, smoothing / STEP).ravel()
    kernel = np.convolve(gaussian, [-0.5 / STEP, 0, 0.5 / STEP])
    filtered = cv2.sepFilter2D(profiles, -1, kernel, np.ones(1), borderType=cv2.BORDER_REPLICATE)
    return filtered.reshape(profiles.shape)


def peaks(heights: np.ndarray) -> np.ndarray:
    """Return the heights along each row at their local maxima, and 0 elsewhere."""
    before, here, after = heights[..., :-2], heights[..., 1:-1], heights[..., 2:]
    found = np.zeros_like(heights)
    found[..., 1:-1] = np.where((here > before) & (here >= after) & (np.minimum(before, after) > 0), here, 0)
    return found


def peak_shape(heights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how many pixels past its column each peak's top lies, and the peak's variance."""
    # The slope across a blurred step is a Gaussian, whose logarithm is a parabola.
    low, top, high = (np.log(heights[rows, columns + side].astype(float)) for side in (-1, 0, 1))
    bend = np.maximum(2 * top - low - high, 1e-6)
    return STEP * (high - low) / (2 * bend), STEP**2 / bend


def as_pairs(points: np.ndarray) -> np.ndarray:
    """Return points x + iy as (n, 2) rows."""
    return np.column_stack([points.real, points.imag])


def as_complex(pairs: np.ndarray) -> np.ndarray:
    """Return (n, 2) rows as points x + iy."""
    return pairs @ np.array([1, 1j])
