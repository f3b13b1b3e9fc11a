"""Dense LIRA: LIRA's random local tests, slid over the image and counted. It needs no weights."""

import math
from typing import Literal

import cv2
import numpy as np
from numba import int32, njit, uint32

from partsight.images import to_grey
from partsight.sense.lira.bands import (
    BAND_SCALES,
    BORDER,
    LEVEL_SCALE,
    REACH,
    SLACK,
    first_level,
    next_level,
    residues,
)
from partsight.sense.lira.planes import BANDS, CUTS, TYPICAL, Region, firing_rates
from partsight.sense.simd import read_only

Pooling = Literal["none", "mirrors", "turns"]

LEVELS = 3
_LEVEL_STARTS = (0, 3, 8, 16)  # sixteenths of the units: coarse levels are cheaper and tell more
ZOOMS = (0.6, 1.7)
_COLOUR_UNITS = 40
_COLOUR_SHRINK = 4  # cameras and JPEG give colour less resolution than brightness
_COLOUR_SCALE = 4096  # steps of a colour band per unit of saturation
_COLOUR_GAIN = 200 / _COLOUR_SCALE  # puts the cuts at saturations of 2, 8, 20 and 48%
_NOISE = 0.1  # grey levels of contrast that are not worth amplifying
_DARK = 4.0  # keeps ratios to the brightness steady near black
# A learner that standardises gives each feature one vote, so the few summaries are repeated,
# at a spread like that of the rates.
_VOTES = 8
_SUMMARY_SCALE = 0.03
_COLOUR_RATE_SCALE = 0.1  # colour units tend to fire everywhere or nowhere
_GREY_SUMMARIES = LEVELS * BANDS + 1
_COLOUR_SIZE = _COLOUR_UNITS + BANDS * _VOTES


class DenseLira:
    """From a uint8 image of any size, grey or RGB, to `size` float32 features.

    `pooling` counts a unit together with its mirror images, or with those and their turns, which
    makes the features blind to that change.
    """

    def __init__(self, units: int = 512, pooling: Pooling = "mirrors", seed: int = 0) -> None:
        if units < 1:
            raise ValueError(f"units must be at least 1, not {units}")
        random = np.random.RandomState(seed)  # its stream is frozen, so saved features stay valid
        self._colour_tests = _with_copies(_draw_colour_units(random), pooling)
        self._tests = _with_copies(_draw_units(units, random), pooling)
        self.size = units + _GREY_SUMMARIES * _VOTES + _COLOUR_SIZE
        self._no_colour = np.empty((1, _COLOUR_SIZE), np.float32)
        self._describe_colour(np.zeros((1, 1, 3), np.uint8), np.array([[0, 0, 1, 1]]), self._no_colour)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = _checked(image)
        return self._describe(image, np.array([[0, 0, *image.shape[:2]]]))[0]

    def fields(self, image: np.ndarray, size: int = 32, step: int | None = None) -> np.ndarray:
        """Return (rows, columns, features) for fields of `size` pixels, about `step` or `size` apart.

        The grid's cells divide the image evenly, and each field is centred on its cell as far as the
        image allows. A field's features are close to those of the same pixels cut out as an image.
        """
        image = _checked(image)
        step = size if step is None else step
        if size < 1 or step < 1:
            raise ValueError(f"a field's size and step must be at least 1, not {size} and {step}")
        (tops, rows), (lefts, columns) = (_field_starts(length, size, step) for length in image.shape[:2])
        regions = np.stack(np.broadcast_arrays(tops[:, None], lefts, rows, columns), axis=-1)
        return self._describe(image, regions.reshape(-1, 4)).reshape(len(tops), len(lefts), -1)

    def zoomed(self, image: np.ndarray) -> np.ndarray:
        """Return the features of a smaller and a larger copy, as examples where the distance varies."""
        image = _checked(image)
        vectors = []
        for zoom in ZOOMS:
            size = [math.ceil(length * zoom) for length in image.shape[1::-1]]
            method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
            vectors.append(self(cv2.resize(image, size, interpolation=method)))
        return np.stack(vectors)

    def _describe(self, image: np.ndarray, regions: np.ndarray) -> np.ndarray:
        features = np.empty((len(regions), self.size), np.float32)
        _describe_grey(read_only(to_grey(image)), regions, self._tests, features)
        if image.ndim == 3 and _has_colour(read_only(image).ravel()):
            self._describe_colour(image, regions, features)
        else:
            features[:, -_COLOUR_SIZE:] = self._no_colour
        return features

    def _describe_colour(self, image: np.ndarray, regions: np.ndarray, features: np.ndarray) -> None:
        size = [-(-length // _COLOUR_SHRINK) for length in image.shape[1::-1]]
        small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        padded = cv2.copyMakeBorder(small, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REFLECT)
        _describe_colour(padded, regions, self._colour_tests, features)


def _checked(image: np.ndarray) -> np.ndarray:
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
        raise ValueError(
            f"expected a uint8 image of shape (H, W) or (H, W, 3), got {image.dtype} of {image.shape}"
        )
    return np.ascontiguousarray(image)


def _field_starts(length: int, size: int, step: int) -> tuple[np.ndarray, int]:
    size, cells = min(size, length), max(round(length / step), 1)
    starts = np.rint((np.arange(cells) + 0.5) * length / cells - size / 2)
    return starts.clip(0, length - size).astype(np.int64), size


def _draw_units(count: int, random: np.random.RandomState) -> np.ndarray:
    """Return (count, 3, 3): the plane, row offset and column offset of three tests on different pixels."""
    square = np.argwhere(np.ones((2 * REACH + 1,) * 2)) - REACH
    distances = np.hypot(*square.T)
    disc = square[(distances > 0) & (distances < REACH + 0.5)]  # stays within reach at any turn
    units = np.zeros((count, 3, 3), np.int64)
    units[:, 1:, 1:] = disc[random.rand(count, len(disc)).argsort(axis=1)[:, :2]]
    band, cut = random.randint(BANDS, size=(count, 3)), random.randint(len(CUTS), size=(count, 3))
    # Most tests ask for a value beyond their cut, seen from 0: those are the rare, telling ones.
    below = (np.take(CUTS, cut) < 0) ^ (random.rand(count, 3) < 0.25)
    units[:, :, 0] = 2 * (band * len(CUTS) + cut) + below
    return units


def _draw_colour_units(random: np.random.RandomState) -> np.ndarray:
    """Colour varies slowly, so three free tests would contradict each other. These test each band once."""
    units = _draw_units(_COLOUR_UNITS, random)
    planes = units[:, :, 0] % (2 * len(CUTS))
    units[:, 0, 0] = units[:, 2, 0] = planes[:, 0]
    units[:, 1, 0] = (planes[:, 1] ^ random.randint(2, size=_COLOUR_UNITS)) + 2 * len(CUTS)
    units[::2, :, 0] ^= 2 * len(CUTS)  # half of them lead with the other band
    return units


def _with_copies(units: np.ndarray, pooling: Pooling) -> np.ndarray:
    if pooling not in ("none", "mirrors", "turns"):
        raise ValueError(f"pooling must be 'none', 'mirrors' or 'turns', not {pooling!r}")
    angles = np.radians(np.arange(0, 180, 22.5) if pooling == "turns" else [0])
    turns = [np.array([[math.cos(a), -math.sin(a)], [math.sin(a), math.cos(a)]]) for a in angles]
    mirrors = [(1, 1)] if pooling == "none" else [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    offsets = [np.rint(units[..., 1:] @ turn) * mirror for turn in turns for mirror in mirrors]
    return np.stack([np.dstack([units[..., 0], moved]) for moved in offsets], axis=1).astype(np.int8)


@njit(inline="always")
def _shrunk(region: np.ndarray, factor: int) -> Region:
    top, left = region[0] // factor, region[1] // factor
    return (
        top,
        left,
        -(-(region[0] + region[2]) // factor) - top,
        -(-(region[1] + region[3]) // factor) - left,
    )


@njit(cache=True, nogil=True)
def _mean_magnitude(values: np.ndarray, stride: int, region: Region) -> float:
    top, left, rows, columns = region
    total = 0
    for row in range(rows):
        line = values[(BORDER + top + row) * stride + BORDER + left :]
        for first in range(0, columns, 1 << 15):  # as many as a 32-bit sum can take
            part, part_total = line[first : min(first + (1 << 15), columns)], int32(0)
            for i in range(len(part)):
                part_total = int32(part_total + abs(part[i]))
            total += part_total
    return total / (rows * columns)


@njit(cache=True, nogil=True)
def _describe_grey(grey: np.ndarray, regions: np.ndarray, tests: np.ndarray, features: np.ndarray) -> None:
    units = len(tests)
    level = first_level(grey)
    gains = np.empty(BANDS, np.float32)
    summaries = np.empty((len(regions), _GREY_SUMMARIES))
    for depth in range(LEVELS):
        if depth:
            level = next_level(level)
        bands, stride = residues(level), level.shape[1]
        first, last = units * _LEVEL_STARTS[depth] // 16, units * _LEVEL_STARTS[depth + 1] // 16
        for index in range(len(regions)):
            region = _shrunk(regions[index], 1 << depth)
            for band in range(BANDS):
                contrast = _mean_magnitude(bands[band], stride, region) / BAND_SCALES[band] + _NOISE
                gains[band] = TYPICAL / (contrast * BAND_SCALES[band])
                summaries[index, depth * BANDS + band] = contrast
            if depth == LEVELS - 1:
                brightness = _mean_magnitude(level.ravel().view(np.int16), stride, region) / LEVEL_SCALE
                summaries[index, -1] = brightness + _DARK
            firing_rates(bands, stride, region, gains, tests[first:last], features[index, first:])
    for index in range(len(regions)):
        vector, brightness = features[index], summaries[index, -1]
        for unit in range(units):
            vector[unit] = math.sqrt(vector[unit])
        for k in range(_GREY_SUMMARIES):
            ratio = summaries[index, k] / (brightness if k < _GREY_SUMMARIES - 1 else 128.0)
            vector[units + k * _VOTES :][:_VOTES] = _SUMMARY_SCALE * math.log(ratio)


@njit(cache=True, nogil=True)
def _has_colour(rgb: np.ndarray) -> bool:
    differences = uint32(0)
    for pixel in range(len(rgb) // 3):
        green = rgb[3 * pixel + 1]
        differences = uint32(differences | (rgb[3 * pixel] ^ green) | (rgb[3 * pixel + 2] ^ green))
    return differences != 0


@njit(cache=True, nogil=True)
def _describe_colour(
    padded: np.ndarray, regions: np.ndarray, tests: np.ndarray, features: np.ndarray
) -> None:
    """Units on red against green and yellow against blue, both relative to the brightness."""
    stride, rgb = padded.shape[1], padded.reshape(-1, 3)
    bands = np.zeros((BANDS, len(rgb) + SLACK), np.int16)
    for i in range(len(rgb)):
        red, green, blue = float(rgb[i, 0]), float(rgb[i, 1]), float(rgb[i, 2])
        scale = _COLOUR_SCALE / (max(red, green, blue) + 4 * _DARK)
        bands[0, i], bands[1, i] = (red - green) * scale, ((red + green) / 2 - blue) * scale
    gains = np.full(BANDS, _COLOUR_GAIN, np.float32)
    for index in range(len(regions)):
        top, left, rows, columns = region = _shrunk(regions[index], _COLOUR_SHRINK)
        vector = features[index, -_COLOUR_SIZE:]
        firing_rates(bands, stride, region, gains, tests, vector)
        for unit in range(_COLOUR_UNITS):
            vector[unit] *= _COLOUR_RATE_SCALE
        for band in range(BANDS):
            plane = bands[band, : len(rgb)].reshape(-1, stride)[BORDER + top :, BORDER + left :]
            mean = plane[:rows, :columns].sum() / (rows * columns * _COLOUR_SCALE)
            vector[_COLOUR_UNITS + band * _VOTES :][:_VOTES] = _COLOUR_RATE_SCALE * mean
