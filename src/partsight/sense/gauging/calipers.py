"""A caliper: the two outermost edges along a line. Points are x + iy."""

import math
from typing import NamedTuple

import numpy as np

from partsight.sense.gauging.edges import Polarity, checked_point, signs
from partsight.sense.gauging.profiles import STEP, peak_shape, peaks, sample, slopes
from partsight.sense.grey import noise_level, require_grey

_FAINTEST = 0.25  # of the steepest slope on the line; the border of a shadow is softer
_FAINTEST_SLOPE = 1.0  # grey levels a pixel
_MOST_PROBES = 41
_LONGEST = 16_000  # pixels


class Jaws(NamedTuple):
    """Where a caliper met its two edges."""

    start: complex
    end: complex
    contrast: float  # the height of the lower step in grey levels; above 0 if it is brighter between them


def close_caliper(
    image: np.ndarray,
    start: tuple[float, float],
    end: tuple[float, float],
    thickness: float = 10.0,
    polarity: Polarity = "either",
) -> Jaws | None:
    """Return the first clear edge from each end of a line, or None if there is no such pair.

    The image is averaged over `thickness` pixels across the line, which must be wholly in view.
    `rising` means that it is brighter between the edges.
    """
    require_grey(image)
    first, last = checked_point(start), checked_point(end)
    if not (8 <= abs(last - first) <= _LONGEST and 1 <= thickness < math.inf):
        raise ValueError(f"a caliper must be from 8 to {_LONGEST:,} px long, and at least 1 px thick")
    heading = (last - first) / abs(last - first)
    across = (
        (np.arange(count := min(math.ceil(thickness), _MOST_PROBES)) - (count - 1) / 2) * thickness / count
    )
    points = first + heading * (np.arange(0, abs(last - first), STEP) + 1j * across[:, None])
    height, width = image.shape
    if (
        min(points.real.min(), points.imag.min()) < 0
        or points.real.max() >= width
        or points.imag.max() >= height
    ):
        return None
    strip = sample(image, points)[..., 0]
    slope = slopes(strip.mean(axis=0, keepdims=True), 0.8)
    heights = peaks(abs(slope))[0]
    noise = noise_level(np.ascontiguousarray(strip[:, :: round(1 / STEP)])) * 3 / math.sqrt(count)
    clear = np.flatnonzero(heights > max(_FAINTEST * heights.max(), _FAINTEST_SLOPE, noise))
    if len(clear) < 2:
        return None
    columns = clear[[0, -1]]
    sign, other = np.sign(slope[0, columns])
    if sign == other or sign not in signs(polarity):
        return None
    past, variances = peak_shape(abs(slope), np.zeros(2, int), columns)
    ends = first + heading * (columns * STEP + past)
    return Jaws(ends[0], ends[1], float(sign * min(heights[columns] * np.sqrt(2 * np.pi * variances))))
