"""Dense LIRA's counting: bit planes of a region, and units slid over them.

A region is cut into eight strips of rows, and bit s of a byte belongs to strip s. A neighbouring
pixel is then a neighbouring byte, so a unit needs no bit shifts: it is three loads, an AND and a
popcount for 512 positions.
"""

import numpy as np
from numba import float32, int32, njit, uint8, uint64

from partsight.sense.lira.bands import BORDER, REACH
from partsight.sense.simd import (
    CACHE_LINE,
    above,
    accumulate,
    both,
    either,
    excess,
    load,
    ones_per_word,
    repeat,
    store,
    total,
)

TYPICAL = 24  # what a band's gain should make of a typical value
CUTS = (-96, -40, -16, -4, 4, 16, 40, 96)
BANDS = 2
PLANES = BANDS * len(CUTS) * 2  # plane 2·(8·band + cut) is "above the cut", and the next its opposite

_LANES = 64
_STRIPS = 8
_SLAB_PIXELS = 1 << 16  # as many as keep their planes in the second-level cache

Region = tuple[int, int, int, int]  # top, left, rows, columns


@njit(cache=True, nogil=True)
def firing_rates(
    bands: np.ndarray, stride: int, region: Region, gains: np.ndarray, tests: np.ndarray, rates: np.ndarray
) -> None:
    """Store the share of the region's pixels on which each unit fires, averaged over its copies.

    `tests` is (units, copies, 3, 3): each test's plane, row offset and column offset. The first
    test of a unit is on the pixel itself.
    """
    top, left, rows, columns = region
    counts = np.zeros(len(tests), np.int64)
    slab = max(_SLAB_PIXELS // columns // _STRIPS, 4) * _STRIPS
    for first in range(0, rows, slab):
        _count(bands, stride, (top + first, left, min(slab, rows - first), columns), gains, tests, counts)
    for unit in range(len(tests)):
        rates[unit] = counts[unit] / (rows * columns * tests.shape[1])


@njit(inline="always")
def _whole_vectors(size: int) -> int:
    return -(-size // _LANES) * _LANES


@njit(cache=True, nogil=True)
def _count(
    bands: np.ndarray, stride: int, region: Region, gains: np.ndarray, tests: np.ndarray, counts: np.ndarray
) -> None:
    top, left, rows, columns = region
    strip_rows, width = -(-rows // _STRIPS), columns + 2 * REACH
    centre = REACH * width + REACH
    span = _whole_vectors(strip_rows * width)
    size = _whole_vectors(span + 2 * centre)

    spare = np.empty(PLANES * (size + span) + span + CACHE_LINE, np.uint8)
    bits = spare[CACHE_LINE - np.int64(spare.ctypes.data) % CACHE_LINE :]
    scaled = np.empty(_STRIPS * strip_rows * width + size + _LANES, np.uint8)
    for band in range(BANDS):
        for row in range(rows + 2 * REACH):
            start = (BORDER - REACH + top + row) * stride + BORDER - REACH + left
            _scale(bands[band, start : start + _whole_vectors(width)], gains[band], scaled[row * width :])
        _pack(scaled, strip_rows * width, size, bits[band * (PLANES // BANDS) * size :])

    # A unit's first test reads an aligned copy of its plane that is 0 outside the region.
    anchors = PLANES * size
    inside = bits[anchors + PLANES * span :][:span]
    inside[:] = 0
    for row in range(strip_rows):
        strips_reached = -(-(rows - row) // strip_rows)
        inside[row * width : row * width + columns] = (1 << strips_reached) - 1
    for plane in range(PLANES):
        for at in range(0, span, _LANES):
            passed = both(load(bits, plane * size + centre + at, _LANES), load(inside, at, _LANES))
            store(bits, anchors + plane * span + at, passed)

    for unit in range(tests.shape[0]):
        sums = repeat(uint64(0), 8)
        for copy in range(tests.shape[1]):
            test = tests[unit, copy]
            first = anchors + test[0, 0] * span
            second = centre + test[1, 0] * size + test[1, 1] * width + test[1, 2]
            third = centre + test[2, 0] * size + test[2, 1] * width + test[2, 2]
            for at in range(0, span, _LANES):
                fired = both(load(bits, second + at, _LANES), load(bits, third + at, _LANES))
                sums = accumulate(sums, ones_per_word(both(fired, load(bits, first + at, _LANES))))
        counts[unit] += total(sums)


@njit(inline="always")
def _scale(values: np.ndarray, gain: np.float32, into: np.ndarray) -> None:
    """Scale a band to bytes around 128, so that a byte is at least 128 + cut where the band reaches it."""
    for i in range(len(values)):
        into[i] = int32(min(max(float32(values[i]) * gain + float32(128), float32(0)), float32(255)))


@njit(inline="always")
def _pack(scaled: np.ndarray, strip_step: int, size: int, bits: np.ndarray) -> None:
    for at in range(0, size, _LANES):
        for index in range(len(CUTS)):
            cut = repeat(uint8(127 + CUTS[index]), _LANES)
            packed = repeat(uint8(0), _LANES)
            for strip in range(_STRIPS):
                passed = above(load(scaled, strip * strip_step + at, _LANES), cut)
                packed = either(packed, both(passed, repeat(uint8(1 << strip), _LANES)))
            store(bits, 2 * index * size + at, packed)
            store(bits, (2 * index + 1) * size + at, excess(repeat(uint8(255), _LANES), packed))
