"""How sharp a frame is, and how well exposed. Both take about the same time for a frame of any size."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.pipeline.statistics import WHITE
from partsight.result import Box

_LONGEST_FOCUS_SIDE = 640
_MOST_COUNTED = 250_000  # pixels
_BINS = 64
_DARK = 16  # grey levels below this hold little but noise


def focus_window(box: Box) -> Box:
    """Return the middle of a box, as much of it as the focus meter reads."""
    x, y, width, height = box
    across, down = min(width, _LONGEST_FOCUS_SIDE), min(height, _LONGEST_FOCUS_SIDE)
    return x + (width - across) // 2, y + (height - down) // 2, across, down


def sharpness(pixels: np.ndarray) -> float:
    """Return the fine detail in a uint8 image, in thousandths of its brightness."""
    smooth = cv2.GaussianBlur(to_grey(pixels).astype(np.float32), (0, 0), 1.0)  # or noise would count
    detail = cv2.norm(cv2.Laplacian(smooth, cv2.CV_32F)) / smooth.size**0.5
    return 1000 * detail / (float(smooth.mean()) + 5)


@dataclass(frozen=True)
class Exposure:
    """The brightness of an image's pixels, each by its brightest colour, which is the first to clip."""

    histogram: tuple[float, ...]  # shares of the pixels, the darkest first
    clipped: float
    dark: float

    @classmethod
    def of(cls, pixels: np.ndarray) -> Self:
        """Measure a uint8 image."""
        step = math.ceil((pixels.shape[0] * pixels.shape[1] / _MOST_COUNTED) ** 0.5)
        peaks = np.atleast_3d(pixels[::step, ::step]).max(axis=2)
        shares = np.bincount(peaks.ravel(), minlength=256) / peaks.size
        histogram = tuple(shares.reshape(_BINS, -1).sum(axis=1).tolist())
        return cls(histogram, float(shares[WHITE:].sum()), float(shares[:_DARK].sum()))
