"""A code reader that learns from examples how and where to look first."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from partsight.result import Box
from partsight.sense.codes.decoding import LINEAR_FORMATS, Symbol
from partsight.sense.codes.preprocessing import Preprocessing, Window, bar_angle, choices, level_of
from partsight.sense.resampling import enclosing_box

# Work is counted in pixels given to the decoder, so that a verdict does not depend on the machine's load.
_FALLBACK_PIXELS = 6e6
_TEACHING_PIXELS = 100e6  # for an example in which the usual search finds nothing
_LEAST_PIXELS = 1e4  # what a call costs, however small its image
_LARGEST_TRIAL = 0.15e6  # pixels round a taught mark; larger copies are tried only if no smaller one reads
_SMALL_FRAME = 0.25e6  # pixels; so few are searched whole, which also shows a further code
_FULL_LEVEL = level_of((2048, 2048))
_MOST_PREFERRED = 4


@dataclass(frozen=True)
class TaughtMark:
    """One code in an example, and the ways in which it can be read."""

    text: str
    format: str
    shape: tuple[int, ...]  # of its image
    corners: np.ndarray
    ways: tuple[tuple[int, str, bool, float], ...]  # each a `Preprocessing`


class CodeReader:
    """Reads `formats`. It tries what read the taught `marks` first, and then a bounded number of others."""

    def __init__(self, formats: Collection[str], marks: Sequence[TaughtMark] = ()) -> None:
        self._formats, self._marks = formats, marks
        self.taught_formats = list(dict.fromkeys(mark.format for mark in marks))
        self.preferred = _preferred(marks)

    def read(self, grey: np.ndarray, count: int, everywhere: bool = False) -> list[Symbol]:
        """Return the codes in a frame. The search ends once it has `count` of them.

        With `everywhere`, it takes no short cut by the taught place or format, and so sees further codes.
        """
        found = _Findings(
            grey, min((len(mark.text) for mark in self._marks if mark.format == "itf"), default=0)
        )
        for way, symbols in self._attempts(grey, everywhere):
            found.add(symbols, way)
            if len(found.symbols) >= count:
                break
        return found.symbols

    def study(self, grey: np.ndarray) -> tuple[TaughtMark, ...]:
        """Return every code that can be found in an example, with the ways that read it."""
        found, marks = _Findings(grey), list[TaughtMark]()
        for pixels in (_FALLBACK_PIXELS, _TEACHING_PIXELS):
            for way, symbols in self._fallbacks(grey, Window(grey), pixels):
                found.add(symbols, way)
                marks += [_studied(symbol, way, grey) for symbol in found.symbols[len(marks) :]]
                if marks and pixels == _TEACHING_PIXELS:
                    break
            if marks:
                break
        return tuple(marks)

    def _attempts(self, grey: np.ndarray, everywhere: bool) -> Iterator[tuple[Preprocessing, list[Symbol]]]:
        whole, formats = Window(grey), self._formats if everywhere else self.taught_formats
        preferred = [way for way in self.preferred if way.zoom(grey.shape) <= 2]
        windows = [whole]
        if preferred and not everywhere and whole.pixel_count(preferred[0]) > _SMALL_FRAME:
            places = [mark.corners * grey.shape[::-1] / mark.shape[::-1] for mark in self._marks]
            windows.insert(0, Window(grey, _box_around(places, grey.shape)))
        for window in windows:
            for way in preferred:
                yield way, window.read(way, formats)
        yield from self._fallbacks(grey, whole, _FALLBACK_PIXELS)

    def _fallbacks(
        self, grey: np.ndarray, whole: Window, pixels: float
    ) -> Iterator[tuple[Preprocessing, list[Symbol]]]:
        formats = self.taught_formats or self._formats
        ways = [way for way in choices(grey.shape, formats) if way not in self.preferred]
        if self.preferred:
            best = self.preferred[0]
            # Smaller copies cost less, so they come sooner than larger ones that are as far from the best.
            ways.sort(key=lambda way: abs(way.level - best.level + 0.7) + 2 * (way.inverted != best.inverted))
        for way in ways:
            if (cost := whole.pixel_count(way) + _LEAST_PIXELS) <= pixels:
                pixels -= cost
                yield way, whole.read(way, formats)
        # Last, all that zxing-cpp does by itself. Taught marks show how far a large frame may shrink for it.
        finest = max((way.level + 2 for way in self.preferred), default=level_of(grey.shape))
        way = Preprocessing(min(level_of(grey.shape), max(finest, _FULL_LEVEL)))
        yield way, whole.read(way, self._formats, thorough=True)


class _Findings:
    """The codes of one frame that can be trusted."""

    def __init__(self, grey: np.ndarray, shortest_itf: int = 0) -> None:
        self.symbols: list[Symbol] = []
        self._grey, self._shortest_itf = grey, shortest_itf
        self._pixels = _FALLBACK_PIXELS + 4 * grey.size  # left for second readings that come to nothing

    def add(self, symbols: Iterable[Symbol], way: Preprocessing) -> None:
        """Keep those that are new, and sure or confirmed."""
        for symbol in filter(self._is_new, symbols):
            sure = symbol if symbol.is_sure else self._confirmed(symbol, way)
            # A piece of an ITF barcode can be a valid one, so it has to be as long as the examples'.
            if sure and self._is_new(sure) and (sure.format != "itf" or len(sure.text) >= self._shortest_itf):
                self.symbols.append(sure)

    def _is_new(self, symbol: Symbol) -> bool:
        return not any(_is_same(symbol, other) for other in self.symbols)

    def _confirmed(self, symbol: Symbol, way: Preprocessing) -> Symbol | None:
        """Return the code here on which two readings agree, since a weak checksum lets misreads through."""
        # A slanted scan may leave a barcode half-way and read only a piece, so it is scanned squarely.
        angle = bar_angle(self._grey, symbol.corners) if symbol.format in LINEAR_FORMATS else 0.0
        window = Window(self._grey, _box_around([symbol.corners], self._grey.shape, 1.5 if angle else 0.3))
        others = dict.fromkeys(
            Preprocessing(way.level + step, name, inverted, angle)
            for inverted in (way.inverted, not way.inverted)
            for step in (0, -1, 1, -2, 2, -4)
            for name in (way.filter, "no filter", "sharpen")
        )
        text, pixels = symbol.text, self._pixels
        for other in others:
            cost = window.pixel_count(other) + _LEAST_PIXELS
            if other == way or other.zoom(self._grey.shape) > 2 or cost > pixels:
                continue
            pixels -= cost
            for again in window.read(other, [symbol.format]):
                if _overlaps(symbol, again):
                    if again.text == text:
                        return again
                    text = again.text  # after a disagreement, the new text needs a second reading too
        self._pixels = pixels
        return None


def _is_same(one: Symbol, other: Symbol) -> bool:
    """Scans of one linear barcode may cross it at different heights, so nearness has to do."""
    distance = math.dist(one.corners.mean(axis=0), other.corners.mean(axis=0))
    return (one.text, one.format) == (other.text, other.format) and distance < 0.6 * _size(one.corners)


def _overlaps(one: Symbol, other: Symbol) -> bool:
    """Return whether the first one's centre lies on the second, or the two are the same."""
    is_inside = cv2.pointPolygonTest(other.corners.astype(np.float32), one.corners.mean(axis=0), False) >= 0
    return is_inside or _is_same(one, other)


def _size(corners: np.ndarray) -> float:
    return max(1.0, float(np.ptp(corners, axis=0).max()))


def _box_around(places: Sequence[np.ndarray], shape: tuple[int, ...], margin: float = 0.5) -> Box:
    """Return a box round these codes, with a margin of a share of their size for their quiet zones."""
    points = [corners + side * margin * _size(corners) for corners in places for side in (-1, 1)]
    return enclosing_box(np.vstack(points), shape)


def _studied(symbol: Symbol, first: Preprocessing, grey: np.ndarray) -> TaughtMark:
    window = Window(grey, _box_around([symbol.corners], grey.shape))
    ways: list[Preprocessing] = []
    for way in choices(grey.shape, [symbol.format]):
        if ways and way.level > ways[0].level + 1 and window.pixel_count(way) > _LARGEST_TRIAL:
            break
        is_possible = not ways or way.inverted == ways[0].inverted
        if is_possible and any(_is_same(symbol, again) for again in window.read(way, [symbol.format])):
            ways.append(way)
    return TaughtMark(symbol.text, symbol.format, grey.shape, symbol.corners, tuple(ways or [first]))


def _preferred(marks: Sequence[TaughtMark]) -> list[Preprocessing]:
    """Return a few ways that between them read all the marks, the most reliable first."""
    readable = [{Preprocessing(*way) for way in mark.ways} for mark in marks]
    reads = Counter(way for ways in readable for way in ways)

    def merit(way: Preprocessing) -> tuple[int, int, int, int]:
        # One that also works at the next scales leaves room for a mark that is a little worse.
        room = sum(reads[way._replace(level=way.level + step)] for step in (-1, 0, 1))
        is_plain = way.filter == Preprocessing(0).filter and not way.angle
        return sum(way in ways for ways in readable), room, -way.level, is_plain

    chosen: list[Preprocessing] = []
    for _ in range(min(_MOST_PREFERRED, len(reads))):
        chosen.append(best := max(sorted(reads.keys() - set(chosen)), key=merit))
        readable = [ways for ways in readable if best not in ways]
    return chosen
