"""Turning a part to one pose and cropping it, where the examples show that this helps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from partsight.images import to_grey
from partsight.sense.outline import Outline, find_outlines
from partsight.sense.resampling import resize, shift, transform, turn, warp

Mode = Literal["auto", "on", "off"]

NO_PART = "no part in view"
CUT_OFF = "the part is cut off by the edge of the image"
_ANGLES, _RADII = 120, 16
_IDENTITY = np.eye(3)
_HAS_AXIS = 1.3  # elongation
_MARGIN = 0.025  # of the part's length, on every side
_MOST = 0.8  # of the examples must be framed without a problem


@dataclass(frozen=True)
class Sighting:
    """What framing needs to know of an image."""

    part: Outline | None
    others: tuple[Outline, ...] = ()  # whole ones; a neighbour at the edge has its own turn
    rings: np.ndarray | None = None  # brightness around the centre, (angles, radii), of unit length


@dataclass(frozen=True)
class Placement:
    """Where the window lies in one frame, or why it could not be placed."""

    to_image: np.ndarray
    size: tuple[int, int]
    problem: str = ""

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        whole = self.to_image is _IDENTITY and self.size == pixels.shape[1::-1]
        return pixels if whole else warp(pixels, self.to_image, self.size)


@dataclass(frozen=True)
class Framing:
    """A window that follows a part's outline, so that the part is cropped alike wherever it lies."""

    window: tuple[int, int, int, int] | None = None  # left, top, width, height from the part's centre
    references: np.ndarray | None = None  # rings in the canonical pose, if parts are turned
    least_area: float = 0  # share of the image that an unframed part fills, if all examples show one

    def place(self, pixels: np.ndarray) -> Placement:
        whole = (_IDENTITY, (pixels.shape[1], pixels.shape[0]))
        if self.window is None:
            missing = self.least_area and _filled(find_outlines(pixels)) < self.least_area
            return Placement(*whole, NO_PART if missing else "")
        sighting = sight(pixels)
        return self.place_sighting(sighting) if sighting.part else Placement(*whole, NO_PART)

    def place_sighting(self, sighting: Sighting) -> Placement:
        assert self.window and sighting.part
        part, (left, top, width, height) = sighting.part, self.window
        to_image = _pose(sighting, self.references) @ shift(left, top)

        def inside(outline: Outline) -> bool:
            points = transform(np.linalg.inv(to_image), outline.points)
            return bool((points >= 0).all() and (points < (width, height)).all())

        problem = ""
        if part.cut_off:
            problem = CUT_OFF
        elif not inside(part):
            problem = "the part is larger than the examples, or touches something"
        elif any(other.area > 0.05 * part.area and not inside(other) for other in sighting.others):
            problem = "something else is in view beside the part"
        return Placement(to_image, (width, height), problem)

    def describe(self) -> str:
        if self.window is None:
            return "framing is off: the whole image is judged"
        action = "found and cropped" if self.references is None else "found, turned and cropped"
        return f"framing is on: the part is {action} to {self.window[2]}×{self.window[3]} px"


def sight(pixels: np.ndarray) -> Sighting:
    """Return the part's outline in an image, the other outlines, and its looks at each angle."""
    outlines = find_outlines(pixels)
    if not outlines:
        return Sighting(None)
    whole = [outline for outline in outlines if not outline.cut_off and outline.area > 0.5 * outlines[0].area]
    part = (whole or outlines)[0]
    others = tuple(outline for outline in outlines if outline is not part and not outline.cut_off)
    return Sighting(part, others, _rings(pixels, part))


def choose_framing(
    sightings: Sequence[Sighting], labels: Sequence[str], mode: Mode = "auto", may_turn: bool = True
) -> Framing:
    """Frame parts that move or turn between examples. Cropping a still scene would only hide some of it."""
    if mode == "off" or not sightings:
        return Framing()
    kinds: dict[str, list[Sighting]] = {}
    for sighting, label in zip(sightings, labels, strict=True):
        if sighting.part and not sighting.part.cut_off:
            kinds.setdefault(label, []).append(sighting)
    usual = [_of_usual_size(group) for group in kinds.values()]
    found = [sighting for group in usual for sighting in group]
    if found and (mode == "on" or len(found) >= _MOST * len(sightings)):
        references = np.stack([_upright_rings(group[0]) for group in usual])
        turned = references if may_turn and _turning_helps(usual, references) else None
        if mode == "on" or turned is not None or _moves(found):
            framing = Framing(_window(found, turned), turned)
            if mode == "on" or sum(
                not framing.place_sighting(sighting).problem for sighting in found
            ) >= _MOST * len(sightings):
                return framing
    shares = [sighting.part.share if sighting.part else 0 for sighting in sightings]
    # Blotches on a surface come and go; only a real part is there at one size every time.
    steady = len(shares) >= 4 and min(shares) > 0.6 * max(shares)
    return Framing(least_area=round(0.25 * min(shares), 3) if steady else 0)


def _filled(outlines: list[Outline]) -> float:
    return sum(outline.share for outline in outlines)


def _of_usual_size(group: list[Sighting]) -> list[Sighting]:
    areas = [sighting.part.area for sighting in group if sighting.part]
    usual = sorted(areas)[len(areas) // 2]
    return [sighting for sighting, area in zip(group, areas, strict=True) if usual / 1.6 < area < usual * 1.6]


def _moves(sightings: list[Sighting]) -> bool:
    parts = [sighting.part for sighting in sightings if sighting.part]
    spread = np.linalg.norm(np.std([part.centre for part in parts], axis=0))
    return bool(spread > 0.1 * np.median([part.area for part in parts]) ** 0.5)


def _rings(pixels: np.ndarray, part: Outline) -> np.ndarray:
    radius = float(np.linalg.norm(part.points - part.centre, axis=1).max())
    around = cv2.getRectSubPix(pixels, (int(2 * radius) + 1,) * 2, part.centre.tolist())
    small = cv2.blur(to_grey(resize(around, (64, 64))).astype(np.float32), (3, 3))
    rings: np.ndarray = cv2.warpPolar(
        small, (_RADII, _ANGLES), (31.5, 31.5), 31, cv2.INTER_LINEAR + cv2.WARP_FILL_OUTLIERS
    )
    rings -= rings.mean()
    return rings / (np.linalg.norm(rings) + 1e-6)


def _upright_rings(sighting: Sighting) -> np.ndarray:
    assert sighting.part and sighting.rings is not None
    angle = sighting.part.axis if sighting.part.elongation > _HAS_AXIS else 0
    return np.roll(sighting.rings, -_step(angle), axis=0)


def _step(angle: float) -> int:
    return round(angle * _ANGLES / (2 * np.pi)) % _ANGLES


def _best_turn(sighting: Sighting, references: np.ndarray) -> tuple[float, float]:
    """Return the angle at which the part looks most like a reference, and their correlation there."""
    assert sighting.part and sighting.rings is not None
    spectrum = (np.fft.rfft(sighting.rings, axis=0) * np.fft.rfft(references, axis=1).conj()).sum(axis=2)
    by_step = np.fft.irfft(spectrum, _ANGLES).max(axis=0)
    if sighting.part.elongation > _HAS_AXIS:
        angles = np.array([0, np.pi]) + sighting.part.axis
    else:
        angles = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
    angle = max(angles, key=lambda option: by_step[_step(option)])
    return float(angle), float(by_step[_step(angle)])


def _turning_helps(kinds: list[list[Sighting]], references: np.ndarray) -> bool:
    pairs = [(group[0], sighting) for group in kinds for sighting in group[1:]]
    if not pairs:
        return False
    unturned = np.mean(
        [1 - np.vdot(np.asarray(first.rings), np.asarray(sighting.rings)) for first, sighting in pairs]
    )
    turned = np.mean([1 - _best_turn(sighting, references)[1] for _, sighting in pairs])
    return bool(turned < 0.6 * unturned - 0.02)


def _pose(sighting: Sighting, references: np.ndarray | None) -> np.ndarray:
    assert sighting.part
    angle = 0 if references is None else _best_turn(sighting, references)[0]
    return shift(*sighting.part.centre) @ turn(angle)


def _window(sightings: list[Sighting], references: np.ndarray | None) -> tuple[int, int, int, int]:
    outlines = [
        transform(np.linalg.inv(_pose(sighting, references)), sighting.part.points)
        for sighting in sightings
        if sighting.part
    ]
    lows, highs = (
        np.array([outline.min(axis=0) for outline in outlines]),
        np.array([outline.max(axis=0) for outline in outlines]),
    )
    margin = _MARGIN * (highs.max(axis=0) - lows.min(axis=0)).max() + 2
    # Parts that differ in size, as grown or cast ones do, get room for the next larger one.
    middle = np.median([lows, highs], axis=1)
    room = 5 * np.median(np.abs([lows - middle[0], highs - middle[1]]), axis=1)
    low, high = (
        np.minimum(lows.min(axis=0), middle[0] - room[0]),
        np.maximum(highs.max(axis=0), middle[1] + room[1]),
    )
    # In coarse steps, so that one more example seldom changes the crop and with it all features.
    step = 2 ** int(np.log2(margin) - 1)
    low, high = np.floor((low - margin) / step) * step, np.ceil((high + margin) / step) * step
    return int(low[0]), int(low[1]), int(high[0] - low[0]), int(high[1] - low[1])
