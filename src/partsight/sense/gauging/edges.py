"""Sub-pixel edges along short probes, and the choice of those that lie on one shape. Points are x + iy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from partsight.sense.gauging.profiles import STEP, peak_shape, peaks
from partsight.sense.grey import noise_level

Polarity = Literal["rising", "falling", "either"]
"""Whether the image gets brighter or darker along a probe. Probes run out from a circle's centre."""

LEAST_COVERAGE = 0.6
_SMOOTHING = 0.8
_MARGIN = 5
_FAINTEST_SLOPE = 1.0  # grey levels a pixel
_SLOPE_OVER_NOISE = 0.7
_GUESSES = 96


@dataclass(frozen=True)
class Edges:
    """The steepest edge of each probe that has one."""

    points: np.ndarray
    blur_variances: np.ndarray
    probes: int
    contrasts: np.ndarray  # the height of each step, in grey levels


def signs(polarity: Polarity) -> tuple[int, ...]:
    """Return the signs of the slopes that a polarity allows."""
    choices = {"rising": (1,), "falling": (-1,), "either": (1, -1)}
    if polarity not in choices:
        raise ValueError(f"the polarity must be rising, falling or either, not {polarity!r}")
    return choices[polarity]


def checked_point(point: tuple[float, float]) -> complex:
    """Return a caller's (x, y) as x + iy, or raise a ValueError."""
    if len(point) != 2 or not all(math.isfinite(value) for value in point):
        raise ValueError(f"a point must be two finite numbers, not {point}")
    return complex(*point)


def probe_edges(
    image: np.ndarray, middles: np.ndarray, directions: np.ndarray, reach: float, sign: int
) -> Edges:
    """Return the edges within `reach` pixels of each middle, along its unit direction."""
    from scipy.ndimage import map_coordinates

    steps = np.arange(-math.ceil(reach / STEP) - 2, math.ceil(reach / STEP) + 3) * STEP
    at = middles[:, None] + directions[:, None] * steps
    height, width = image.shape
    in_frame = (at.real >= 2) & (at.imag >= 2) & (at.real <= width - 3) & (at.imag <= height - 3)
    if not in_frame.any():
        return Edges(np.empty(0, complex), np.empty(0), len(middles), np.empty(0))
    seen = at[in_frame]
    left, top = max(int(seen.real.min()) - _MARGIN, 0), max(int(seen.imag.min()) - _MARGIN, 0)
    window = image[top : int(seen.imag.max()) + _MARGIN, left : int(seen.real.max()) + _MARGIN]
    smooth = cv2.GaussianBlur(window.astype(np.float32), (0, 0), _SMOOTHING)
    # Unfiltered, the cubic spline blurs alike at every sub-pixel phase; linear interpolation does not.
    profiles = map_coordinates(
        smooth, [at.imag - top, at.real - left], order=3, prefilter=False, mode="nearest"
    )
    slopes = np.where(in_frame, sign * np.gradient(profiles, STEP, axis=1), np.nan)
    heights = peaks(slopes[:, 1:-1])
    floor = max(_FAINTEST_SLOPE, _SLOPE_OVER_NOISE * noise_level(window))
    probe = np.flatnonzero(heights.max(axis=1) > floor)
    index = heights.argmax(axis=1)[probe] + 1
    past, variances = peak_shape(slopes, probe, index)
    along, contrasts = steps[index] + past, slopes[probe, index] * np.sqrt(2 * np.pi * variances)
    return Edges(middles[probe] + directions[probe] * along, variances, len(middles), contrasts)


def consensus(
    edges: Edges, misfit: Callable[[np.ndarray], np.ndarray], needs: int, slack: float
) -> np.ndarray | None:
    """Return which edges lie on one shape, or None if too few do.

    `misfit` fits the shape to the edges at some indices, and returns every edge's distance from it.
    """
    count = len(edges.points)
    if count < max(LEAST_COVERAGE * edges.probes, 2 * needs):
        return None
    random = np.random.default_rng(0)
    # One point from each stretch of the shape makes a steady guess.
    guesses = (
        (random.random((_GUESSES, 1)) + (np.arange(needs) + 0.5 * random.random((_GUESSES, needs))) / needs)
        % 1
        * count
    ).astype(int)
    best = np.full(count, slack)
    for guess in guesses:
        distances = np.minimum(misfit(guess), slack)
        best = distances if distances.sum() < best.sum() else best
        if (best < slack).mean() > 0.95:
            break
    agree = best < slack
    for _ in range(3):
        if agree.sum() < LEAST_COVERAGE * edges.probes:
            return None
        distances = misfit(np.flatnonzero(agree))
        agree = distances < np.clip(5 * np.median(distances[agree]), 0.3, slack)
    return agree if agree.sum() >= LEAST_COVERAGE * edges.probes else None
