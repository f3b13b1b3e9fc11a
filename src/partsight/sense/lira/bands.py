"""Dense LIRA's preprocessing: a pyramid, and what is left of each level without its local means.

All of it is integer arithmetic that fits 16 bits, so it is the same on every CPU. Filters run along
the flattened image, in one long loop that the compiler vectorises; rows wrap only within the border.
"""

import numpy as np
from numba import int32, njit, uint16, uint64

REACH = 2  # how far from its pixel a unit looks
BORDER = REACH + 7  # and half of the wider mean
LEVEL_SCALE = 16  # a pyramid level's steps per grey level
BAND_SCALES = (144.0, 112.5)  # the same for the fine and the coarse band
SLACK = 64  # items after a band, so that its last row can be read in whole vectors


@njit(cache=True, nogil=True)
def first_level(grey: np.ndarray) -> np.ndarray:
    rows, columns = grey.shape
    level = np.empty((rows + 2 * BORDER, columns + 2 * BORDER), np.uint16)
    for row in range(rows):
        line, into = grey[row], level[BORDER + row, BORDER:]
        for column in range(columns):
            into[column] = line[column] * LEVEL_SCALE
    _mirror_border(level)
    return level


@njit(cache=True, nogil=True)
def next_level(level: np.ndarray) -> np.ndarray:
    """Half the size, smoothed by (1, 3, 3, 1) / 8 both ways."""
    stride = level.shape[1]
    rows, columns = (level.shape[0] + 1) // 2 - BORDER, (stride + 1) // 2 - BORDER
    half = np.empty((rows + 2 * BORDER, columns + 2 * BORDER), np.uint16)
    line = np.empty(stride, np.uint16)
    inner = line[BORDER - 1 :]
    for row in range(rows):
        top = BORDER + 2 * row - 1
        a, b, c, d = level[top], level[top + 1], level[top + 2], level[top + 3]
        for i in range(stride):
            line[i] = a[i] + 3 * (b[i] + c[i]) + d[i]
        into = half[BORDER + row, BORDER:]
        for i in range(columns):
            at = uint64(2 * i)
            outer, middle = inner[at] + inner[at + uint64(3)], inner[at + uint64(1)] + inner[at + uint64(2)]
            into[i] = int32(outer + 3 * middle + 32) >> 6
    _mirror_border(half)
    return half


@njit(cache=True, nogil=True)
def _mirror_border(level: np.ndarray) -> None:
    rows, columns = level.shape[0] - 2 * BORDER, level.shape[1] - 2 * BORDER
    for step in range(BORDER):  # from the inside out, so that an image narrower than the border works
        for row in range(BORDER, BORDER + rows):
            line = level[row]
            line[BORDER - 1 - step] = line[BORDER + step]
            line[BORDER + columns + step] = line[BORDER + columns - 1 - step]
    for step in range(BORDER):
        _copy(level[BORDER + step], level[BORDER - 1 - step])
        _copy(level[BORDER + rows - 1 - step], level[BORDER + rows + step])


@njit(inline="always")
def _copy(source: np.ndarray, into: np.ndarray) -> None:
    for i in range(len(source)):  # Numba's slice assignment is several times slower
        into[i] = source[i]


@njit(inline="always")
def _add_taps(source: np.ndarray, taps: int, step: int, shift: int, into: np.ndarray) -> np.ndarray:
    """Return sums of `taps` items `step` apart, each first divided by 2^shift. The result is shorter."""
    size = len(source) - (taps - 1) * step
    for i in range(size):
        total = uint16(0)
        for tap in range(taps):
            total = uint16(total + (uint16(source[uint64(i + tap * step)] + (1 << shift >> 1)) >> shift))
        into[i] = total
    return into[:size]


@njit(cache=True, nogil=True)
def residues(level: np.ndarray) -> np.ndarray:
    """Return two flat int16 bands laid out like `level`: it less its 3×3 mean, and less its 15×15 mean.

    They are valid up to REACH pixels outside the image.
    """
    stride, pixels = level.shape[1], level.ravel()
    bands = np.empty((2, level.size + SLACK), np.int16)
    one, other = np.empty(level.size, np.uint16), np.empty(level.size, np.uint16)

    sums = _add_taps(_add_taps(pixels, 3, 1, 0, one), 3, stride, 0, other)
    centres, fine = pixels[stride + 1 :], bands[0, stride + 1 :]
    for i in range(len(sums)):
        fine[i] = 9 * centres[i] - sums[i]

    sums = _add_taps(_add_taps(sums, 5, 3, 2, one), 5, 3 * stride, 2, other)  # 225 × the mean grey level
    centres, coarse = pixels[7 * stride + 7 :], bands[1, 7 * stride + 7 :]
    for i in range(len(sums)):
        coarse[i] = 7 * centres[i] + (centres[i] >> 5) - (sums[i] >> 1)
    return bands
