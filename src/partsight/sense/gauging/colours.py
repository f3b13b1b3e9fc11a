"""The colour of an area in CIELAB, and the CIEDE2000 difference between two colours."""

import cmath
import math

import cv2
import numpy as np

Lab = tuple[float, float, float]

_RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def mean_colour(pixels: np.ndarray, polygon: np.ndarray) -> Lab | None:
    """Return the colour inside the (n, 2) corners of a polygon, or None unless it is wholly in view."""
    low, high = np.ceil(polygon.min(axis=0)).astype(int), np.floor(polygon.max(axis=0)).astype(int) + 1
    if (low < 0).any() or (high > pixels.shape[1::-1]).any() or (high <= low).any():
        return None
    mask = np.zeros((high - low)[::-1], np.uint8)
    cv2.fillPoly(mask, [(16 * (polygon - low)).round().astype(np.int32)], 255, shift=4)
    mean = cv2.mean(pixels[low[1] : high[1], low[0] : high[0]], mask)
    return to_lab(np.array(mean[:3] if pixels.ndim == 3 else mean[:1] * 3))


def to_lab(rgb: np.ndarray) -> Lab:
    """Return the L*, a* and b* of sRGB values from 0 to 255. OpenCV's own conversion is coarser."""
    shares = rgb / 255
    linear = np.where(shares > 0.04045, ((shares + 0.055) / 1.055) ** 2.4, shares / 12.92)
    xyz = _RGB_TO_XYZ @ linear / _RGB_TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (29 / 6) ** 2 / 3 + 4 / 29).tolist()
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def delta_e(first: Lab, second: Lab) -> float:
    """Return the CIEDE2000 colour difference. About 1 is the least that a person sees."""
    stretch = 1.5 - _saturation((math.hypot(*first[1:]) + math.hypot(*second[1:])) / 2) / 2
    one, other = (complex(stretch * a, b) for _, a, b in (first, second))
    turn = cmath.phase(other * one.conjugate())
    hue, chroma = math.degrees(cmath.phase(one) + turn / 2) % 360, (abs(one) + abs(other)) / 2
    terms = (-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63)
    weight = 1 + sum(size * math.cos(math.radians(times * hue + phase)) for size, times, phase in terms)
    from_grey = ((first[0] + second[0]) / 2 - 50) ** 2
    in_lightness = (second[0] - first[0]) / (1 + 0.015 * from_grey / math.sqrt(20 + from_grey))
    in_chroma = (abs(other) - abs(one)) / (1 + 0.045 * chroma)
    in_hue = 2 * math.sqrt(abs(one) * abs(other)) * math.sin(turn / 2) / (1 + 0.015 * chroma * weight)
    in_blue = -2 * _saturation(chroma) * math.sin(math.radians(60 * math.exp(-(((hue - 275) / 25) ** 2))))
    return math.sqrt(in_lightness**2 + in_chroma**2 + in_hue**2 + in_blue * in_chroma * in_hue)


def _saturation(chroma: float) -> float:
    return math.sqrt(chroma**7 / (chroma**7 + 25**7))
