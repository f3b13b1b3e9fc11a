"""The scales and filters under which a poor mark becomes readable."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.codes.decoding import LINEAR_FORMATS, Symbol, decode
from partsight.sense.resampling import (
    box_slices,
    corners,
    enclosing_box,
    resize,
    shift,
    stretch,
    transform,
    turn,
    warp,
)

_SMALLEST_SIDE = 12  # pixels; no code fits in less
_SMALLEST_LEVEL = 12  # a long side of 64 pixels
_SQUARE = np.ones((3, 3), np.uint8)


def _blur(grey: np.ndarray, sigma: float = 1.0) -> np.ndarray:
    return cv2.GaussianBlur(grey, (0, 0), sigma)


def _flatten(grey: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(_blur(grey, 0.7), 4, cv2.blur(grey, (31, 31)), -4, 128)


FILTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "no filter": lambda grey: grey,
    "blur": _blur,
    "sharpen": lambda grey: cv2.addWeighted(grey, 2.5, _blur(grey, 1.5), -1.5, 0),
    "join dots": lambda grey: cv2.morphologyEx(_blur(grey, 0.7), cv2.MORPH_OPEN, _SQUARE),
    "raise contrast": _flatten,
    "thicken": lambda grey: cv2.erode(_blur(grey, 0.7), _SQUARE),
}
# zxing-cpp scans a linear barcode along rows and columns only.
_TURNS = (45.0, 22.5, 67.5)


class Preprocessing(NamedTuple):
    """How an image is prepared for the decoder."""

    level: int  # the whole frame is resized until `level_of` gives this
    filter: str = "no filter"
    inverted: bool = False
    angle: float = 0.0

    def zoom(self, shape: tuple[int, ...]) -> float:
        """Return the factor by which a frame of this shape is resized."""
        return 2 ** ((self.level - level_of(shape)) / 2)


def level_of(shape: tuple[int, ...]) -> int:
    """Return a frame's size as a whole number that rises by 2 when its sides double."""
    return round(2 * math.log2(max(shape[:2])))


def choices(shape: tuple[int, ...], formats: Collection[str]) -> list[Preprocessing]:
    """Return all the ways to prepare a frame, from a thumbnail up to twice its size."""
    angles = _TURNS if LINEAR_FORMATS.keys() & set(formats) else ()
    return [
        choice
        for level in range(min(_SMALLEST_LEVEL, level_of(shape)), level_of(shape) + 3)
        for inverted in (False, True)
        for choice in (
            *(Preprocessing(level, name, inverted) for name in FILTERS),
            *(Preprocessing(level, inverted=inverted, angle=angle) for angle in angles),
        )
    ]


def bar_angle(grey: np.ndarray, points: np.ndarray) -> float:
    """Return the `angle` that squares up the barcode at these points, or 0 if it is nearly square."""
    margin = np.array([[-8], [8]])
    box = enclosing_box(np.array([points.min(axis=0), points.max(axis=0)]) + margin, grey.shape)
    across, down = (
        gradient.astype(np.float32) for gradient in cv2.spatialGradient(_blur(grey[box_slices(box)]))
    )
    # Squaring a gradient doubles its angle, so that rising and falling edges agree.
    angle = np.degrees(np.angle(np.sum((across + 1j * down) ** 2))) / 2
    return float(angle % 90) if 2 < angle % 90 < 88 else 0.0


class Window:
    """A box of a grey frame, by default all of it, that can be decoded in many ways."""

    def __init__(self, grey: np.ndarray, box: Box | None = None) -> None:
        self._frame_shape, self._origin = grey.shape, shift(*box[:2]) if box else np.eye(3)
        self._grey = grey[box_slices(box)] if box else grey
        self._resized: dict[int, np.ndarray] = {}

    def pixel_count(self, way: Preprocessing) -> float:
        """Return about how many pixels the decoder would be given."""
        return self._grey.size * way.zoom(self._frame_shape) ** 2 * (2 if way.angle else 1)

    def read(self, way: Preprocessing, formats: Collection[str], thorough: bool = False) -> list[Symbol]:
        """Return the codes that this preprocessing shows, in the frame's pixels."""
        width, height = (round(side * way.zoom(self._frame_shape)) for side in self._grey.shape[::-1])
        formats = [name for name in formats if name in LINEAR_FORMATS or not way.angle]
        if min(width, height) < _SMALLEST_SIDE or not formats:
            return []
        if way.level not in self._resized:
            # A larger copy that is at hand is quicker to shrink than the frame.
            larger = (
                copy for copy in self._resized.values() if 2 * width <= copy.shape[1] < self._grey.shape[1]
            )
            self._resized[way.level] = resize(min(larger, key=np.size, default=self._grey), (width, height))
        grey = self._resized[way.level]
        to_frame = self._origin @ stretch(grey.shape, self._grey.shape)
        if way.angle:
            turned = transform(turn(-math.radians(way.angle)), corners((0, 0, width, height)))
            to_upright = turn(math.radians(way.angle)) @ shift(*turned.min(axis=0))
            width, height = np.ptp(turned, axis=0).astype(int).tolist()
            grey, to_frame = warp(grey, to_upright, (width, height)), to_frame @ to_upright
        symbols = decode(FILTERS[way.filter](~grey if way.inverted else grey), formats, thorough)
        return [symbol._replace(corners=transform(to_frame, symbol.corners)) for symbol in symbols]
