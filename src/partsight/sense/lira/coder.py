"""Published LIRA's coder: from images to their active units.

Up to 64 images are stored pixel by pixel in a tile, so that one vector operation tests a connection
on all of them. A single image and its shifts fit a tile of 16, which is quicker to fill and to read.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from numba import int64, njit, uint8, uint32, uint64

from partsight.sense.lira.codes import Codes
from partsight.sense.lira.distortions import Distortion, distort
from partsight.sense.lira.mask import Mask, check_images
from partsight.sense.simd import (
    aligned_bytes,
    excess,
    least,
    load,
    nonzero_lanes,
    ones,
    prefetch,
    repeat,
)

WIDE, NARROW = 64, 16
_BLOCK = 1024  # units whose results stay in the first-level cache
_UNITS_AHEAD, _PIXELS_AHEAD = 128, 16
_TILES_PER_BATCH = 64


def encode(
    mask: Mask,
    images: np.ndarray,
    copies: Sequence[Distortion] = (Distortion(),),
    background: int | None = None,
    threads: int | None = None,
) -> Codes:
    """Return the code of each copy of each image, an image's copies side by side."""
    return Codes.join(list(encode_tiles(mask, images, copies, background, threads)))


def encode_tiles(
    mask: Mask,
    images: np.ndarray,
    copies: Sequence[Distortion] = (Distortion(),),
    background: int | None = None,
    threads: int | None = None,
) -> Iterator[Codes]:
    """Encode in pieces, so that neither the copies nor their codes need all be in memory."""
    images = check_images(images, mask.shape)
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    samples = len(images) * len(copies)

    def code_tile(first: int) -> Codes:
        count = min(WIDE, samples - first)
        if len(copies) == 1 and not any(copies[0]):
            return _code(mask, images[first : first + count])
        pairs = (divmod(sample, len(copies)) for sample in range(first, first + count))
        return _code(mask, np.stack([distort(images[i], copies[k], background) for i, k in pairs]))

    firsts = range(0, samples, WIDE)
    workers = min(threads or os.cpu_count() or 1, len(firsts))
    if workers <= 1:
        yield from map(code_tile, firsts)
        return
    with ThreadPoolExecutor(workers) as pool:
        for start in range(0, len(firsts), _TILES_PER_BATCH):
            yield from pool.map(code_tile, firsts[start : start + _TILES_PER_BATCH])


def _code(mask: Mask, images: np.ndarray) -> Codes:
    count, rows, columns = images.shape
    lanes = NARROW if count <= NARROW else WIDE
    tile = aligned_bytes(rows * columns * lanes).reshape(-1, lanes)
    cv2.transpose(np.ascontiguousarray(images).reshape(count, -1), tile[:, :count])
    return Codes(*_by_image(_firings(tile, count, mask.pixels, mask.thresholds, mask.on), count))


@njit(inline="always")
def _test_units(
    tile: np.ndarray,
    lanes: int,
    pixels: np.ndarray,
    thresholds: np.ndarray,
    on: int,
    connections: int,
    words: np.ndarray,
) -> None:
    """Set bit i of a unit's word if it fires on image i: if no connection has a margin of 0."""
    for unit in range(len(pixels)):
        prefetch(pixels, (unit + _UNITS_AHEAD) * connections)
        prefetch(thresholds, (unit + _UNITS_AHEAD) * connections)
        prefetch(tile, (pixels[unit, 0] + _PIXELS_AHEAD) * lanes)
        margin = repeat(uint8(1), lanes)
        for k in range(on):
            seen = load(tile, uint64(pixels[unit, uint64(k)]) * uint64(lanes), lanes)
            margin = least(margin, excess(seen, repeat(thresholds[unit, uint64(k)], lanes)))
        for k in range(on, connections):
            seen = load(tile, uint64(pixels[unit, uint64(k)]) * uint64(lanes), lanes)
            margin = least(margin, excess(repeat(thresholds[unit, uint64(k)], lanes), seen))
        words[unit] = nonzero_lanes(margin)


@njit(cache=True, nogil=True)
def _test_block(
    tile: np.ndarray, pixels: np.ndarray, thresholds: np.ndarray, on: int, words: np.ndarray
) -> None:
    connections = pixels.shape[1]
    # Constant counts let the compiler unroll the usual wiring.
    if tile.shape[1] == WIDE and on == 3 and connections == 8:
        _test_units(tile, WIDE, pixels, thresholds, 3, 8, words)
    elif tile.shape[1] == WIDE:
        _test_units(tile, WIDE, pixels, thresholds, on, connections, words)
    elif on == 3 and connections == 8:
        _test_units(tile, NARROW, pixels, thresholds, 3, 8, words)
    else:
        _test_units(tile, NARROW, pixels, thresholds, on, connections, words)


@njit(cache=True, nogil=True)
def _list_firings(words: np.ndarray, used: np.uint64, first: int, firings: np.ndarray) -> int:
    """List the set bits of the words. Which are set is unpredictable, so it hardly branches."""
    one = uint64(1)
    firing_units = np.empty(_BLOCK, np.uint32)
    found = uint64(0)
    for unit in range(len(words)):
        firing_units[found] = unit
        found += uint64(words[unit] & used != 0)
    end = uint64(0)
    for unit in firing_units[:found]:
        word = words[unit] & used
        tag = uint32((first + unit) * WIDE)
        at, end = end, end + ones(word)
        while at < end:
            for _ in range(4):  # may write past `end`, where the next unit overwrites it
                firings[at] = tag + ones(~word & (word - one))
                word &= word - one
                at += one
    return int64(end)


@njit(cache=True, nogil=True)
def _firings(tile: np.ndarray, count: int, pixels: np.ndarray, thresholds: np.ndarray, on: int) -> np.ndarray:
    """Return 64 · unit + image for every firing, in order of unit."""
    used = ~uint64(0) >> uint64(WIDE - count)
    room = _BLOCK * count + 4
    firings: np.ndarray = np.empty(len(pixels) * count // 200 + room, np.uint32)
    words = np.empty(_BLOCK, np.uint64)
    size = 0
    for first in range(0, len(pixels), _BLOCK):
        last = min(first + _BLOCK, len(pixels))
        if size + room > len(firings):
            firings = np.concatenate((firings, firings))
        _test_block(tile, pixels[first:last], thresholds[first:last], on, words)
        size += _list_firings(words[: last - first], used, first, firings[size:])
    return firings[:size]


@njit(cache=True, nogil=True)
def _by_image(firings: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.zeros(count + 1, np.uint64)
    for firing in firings:
        sizes[uint64(firing % WIDE + 1)] += uint64(1)
    cursors = np.cumsum(sizes)
    starts = cursors.astype(np.int64)
    units = np.empty(len(firings), np.uint32)
    for firing in firings:
        image = uint64(firing % WIDE)
        units[cursors[image]] = firing // WIDE
        cursors[image] += uint64(1)
    return starts, units
